"""Do what the options ask: look at past runs, run one command, or work on a task."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from corral.engine.events import Sink
from corral.task import past_runs
from corral.task.attachments import read_attachments, read_prompt
from corral.task.ending import Ending
from corral.task.result import Result
from corral.task.settings import Settings
from corral.task.signals import interruptible, time_limit
from corral.task.single_command import run_single_command

if TYPE_CHECKING:
    from corral.task.run import Run


def perform(settings: Settings, emit: Sink, held: ExitStack, converse: Callable[["Run"], None] | None = None) -> Result:
    """`converse` takes the prompts from a person. The workspace stays locked for as long as `held` is open."""
    options = settings.options
    run = None
    ending = Ending()
    try:
        with interruptible():
            if options.runs:
                return past_runs.list_runs(settings.workspace, emit)
            if options.diff:
                return past_runs.diff_run(settings.workspace, options.diff, emit)
            if options.undo:
                return past_runs.undo_run(settings.workspace, options.undo, options.force, emit)
            if options.redo:
                return past_runs.redo_run(settings.workspace, options.redo, options.force, emit)
            if options.exec:
                return run_single_command(options.exec, settings, emit, held)

            from corral.task.run import Run  # Only a task needs the model, the briefing and the verdict.

            with time_limit(None if converse else options.time_limit):
                prompt = read_prompt(options.prompt)
                run = Run(settings, emit, held)
                if options.verbose or options.json:
                    run.announce(prompt)
                if converse:
                    converse(run)
                else:
                    run.work(prompt, read_attachments(options.attach, options.prompt != "-", emit))
    except BaseException as error:
        if run is None:
            raise
        ending = Ending.of(error)
    return run.conclude(ending)
