"""--exec: one command, run as the model's would be, with no model."""

from contextlib import ExitStack
from dataclasses import asdict

from corral.engine.events import Sink
from corral.sandbox.result import CommandResult
from corral.task.conclusion import conclude
from corral.task.ending import Ending
from corral.task.events import Started
from corral.task.own_source import stop_importing_from
from corral.task.result import RunResult
from corral.task.settings import Settings
from corral.task.signals import Interrupted, OutOfTime, interruptible, time_limit
from corral.task.transcript import SavedTranscript, Transcript
from corral.workspace.opening import hold, open_workspace

TIMED_OUT = 124
"""The exit code that `timeout` gives."""


def run_single_command(command: str, settings: Settings, emit: Sink, held: ExitStack) -> RunResult:
    task = settings.task
    dry_run = settings.options.dry_run
    grants = settings.grants_for(task)
    state = held.enter_context(hold(settings.workspace, emit))
    stop_importing_from(state.root)
    workspace = held.enter_context(
        open_workspace(
            state,
            grants,
            settings.mask(),
            settings.limits,
            task.protect,
            None,
            dry_run,
            task.check,
            settings.typed_globs,
        )
    )
    transcript = Transcript(workspace, SavedTranscript())
    transcript.write({"task": asdict(task), "prompt": command})
    run_id = None if dry_run else workspace.journal.run_id
    emit(Started(run_id, str(settings.workspace), None, workspace.shell.sandbox.level, command))
    try:
        with interruptible(), time_limit(settings.options.time_limit):
            done = workspace.shell.run(command, settings.limits.longest_timeout)
        notes = "\n".join(f"[sandbox] {note}" for note in done.notes)
        result = RunResult(_ending(done), notes, answer=done.whole_output)
    except (Interrupted, OutOfTime) as error:
        result = RunResult(Ending.of(error))
    return conclude(result, settings, workspace, transcript, [0], command)


def _ending(done: CommandResult) -> Ending:
    if done.exit_code is None:
        return Ending("limit", TIMED_OUT, f"{done.ending}.")
    return Ending("error", done.exit_code) if done.exit_code else Ending()
