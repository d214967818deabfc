"""The end of any run, with a model or without: complete its records, and say what it changed."""

from dataclasses import replace

from corral.errors import StateError
from corral.journal.changes import net
from corral.task.changed import Changed
from corral.task.past_runs import patch_of
from corral.task.result import Ending, Result
from corral.task.settings import Settings
from corral.task.signals import Interrupted, interruptible
from corral.task.transcript import Transcript
from corral.workspace.workspace import Workspace


def conclude(result: Result, settings: Settings, workspace: Workspace, transcript: Transcript) -> Result:
    journal, ending = workspace.journal, result.ending
    try:
        workspace.shell.recover()
        result = replace(result, changed=Changed.of(journal.changes))
        try:
            with interruptible():
                result = replace(result, changed=Changed.of(journal.changes, journal.store))
        except Interrupted as interruption:
            ending = Ending.of(interruption)
        transcript.write({"status": ending.status})
    except StateError as error:
        ending = Ending.of(error)
    if settings.dry_run:
        return replace(
            result, ending=ending, is_of_a_run=True, patch=patch_of(journal, journal.changes, settings.workspace)
        )
    return replace(
        result,
        ending=ending,
        is_of_a_run=True,
        run_id=journal.run_id,
        undoable=bool(net(journal.changes)),
        resumable=bool(result.endpoint) and ending.status not in ("done", "usage"),
    )
