"""--exec: one command, run as the model's would be, with no model."""

from contextlib import ExitStack
from dataclasses import asdict

from corral.engine.events import Sink
from corral.task.conclusion import conclude
from corral.task.events import Started
from corral.task.own_source import stop_importing_from
from corral.task.result import Ending, Result
from corral.task.settings import Settings
from corral.task.signals import Interrupted, OutOfTime, interruptible, time_limit
from corral.task.transcript import SavedTranscript, Transcript
from corral.workspace.opening import hold, open_workspace

TIMED_OUT = 124
"""As `timeout` has it."""


def run_single_command(command: str, settings: Settings, emit: Sink, held: ExitStack) -> Result:
    state = held.enter_context(hold(settings.workspace, emit))
    task = settings.task
    stop_importing_from(state.root)
    opening = open_workspace(
        state, settings.policy_for(task), settings.mask(), settings.limits, task.protect, dry_run=settings.dry_run
    )
    workspace = held.enter_context(opening)
    journal = workspace.journal
    transcript = Transcript(journal.folder, SavedTranscript(), workspace.seen, workspace.mask)
    transcript.write({"task": asdict(task), "prompt": command})
    run_id = None if settings.dry_run else journal.run_id
    emit(Started(run_id, str(settings.workspace), None, workspace.shell.sandbox.level, command))
    try:
        with interruptible(), time_limit(settings.time_limit):
            done = workspace.shell.run(command, settings.limits.longest_timeout)
        ending = Ending("error", done.exit_code) if done.exit_code else Ending()
        ending = Ending("limit", TIMED_OUT, f"{done.ending}.") if done.exit_code is None else ending
        notes = "\n".join(f"[sandbox] {note}" for note in done.notes)
        result = Result(ending, answer=done.whole_output, remark=notes)
    except (Interrupted, OutOfTime) as error:
        result = Result(Ending.of(error))
    return conclude(result, settings, task, workspace, transcript, [0], command)
