"""The end of any run, with a model or without: commit it or take it back if asked, and say what it changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from corral.errors import Refusal, StateError
from corral.journal.changes import net
from corral.journal.retention import prune
from corral.task.changed import Changed
from corral.task.commit import commit
from corral.task.ending import Ending
from corral.task.past_runs import patch_of, take_back
from corral.task.result import RunResult
from corral.task.settings import Settings
from corral.task.signals import Interrupted, interruptible
from corral.task.transcript import Transcript
from corral.verdict.runner_changes import runner_changes
from corral.workspace.workspace import Workspace

R = TypeVar("R", bound=RunResult)


def conclude(
    result: R, settings: Settings, workspace: Workspace, transcript: Transcript, parts: Sequence[int], commit_text: str
) -> R:
    """`parts` are those of the journal that this invocation made."""
    options = settings.options
    journal = workspace.journal
    result = replace(result, refused_hosts=list(workspace.shell.sandbox.refused_hosts))
    try:
        workspace.recover()
        if options.commit and not result.ending.exit_code:
            result = _committed(result, workspace, commit_text)
        if options.atomic and result.ending.exit_code and net(journal.changes_of(parts)):
            result = _taken_back(result, workspace, parts)
        runner_files = [change.path for change in runner_changes(journal, workspace.shell.check)]
        result = replace(result, changed=Changed.of(journal.changes), runner_changes=runner_files)
        try:
            with interruptible():
                result = replace(result, changed=Changed.of(journal.changes, journal.store))
        except Interrupted as interruption:  # Only the lines go uncounted.
            if not (options.commit or options.atomic):  # These have acted on the ending, so it must stand.
                result = replace(result, ending=Ending.of(interruption))
        transcript.write({"status": result.ending.status})
    except StateError as error:
        result = replace(result, ending=Ending.of(error))
    if options.dry_run:
        return replace(result, patch=patch_of(journal, journal.changes, settings.workspace))
    result = _with_remarks(result, *prune(journal))
    return replace(result, run_id=journal.run_id, is_undoable=bool(net(journal.changes)))


def _committed(result: R, workspace: Workspace, text: str) -> R:
    assert workspace.kinds.repository
    try:
        made = commit(workspace.journal, workspace.kinds, workspace.kinds.repository, workspace.mask(text))
    except Refusal as refusal:
        return replace(result, ending=Ending.failure(f"The work is done, but nothing was committed: {refusal}"))
    if not made:
        return _with_remarks(result, "There is nothing to commit.")
    workspace.journal.log.append(commit=made)
    return replace(result, commit=made, remark=f"Committed {made[:12]}.")


def _taken_back(result: R, workspace: Workspace, parts: Sequence[int]) -> R:
    undone = take_back(workspace.journal, workspace.kinds, parts)
    result = _with_remarks(result, undone.remark, undone.ending.error)
    if undone.ending.exit_code:
        return result
    if parts[0] == 0:
        return replace(result, taken_back=undone.run_id)
    return replace(result, taken_back=f"{undone.run_id}.{parts[0] + 1}")


def _with_remarks(result: R, *remarks: str | None) -> R:
    return replace(result, remark="\n".join(filter(None, [result.remark, *remarks])))
