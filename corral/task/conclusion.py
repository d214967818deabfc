"""The end of any run, with a model or without: commit it or take it back if asked, and say what it changed."""

from collections.abc import Sequence
from dataclasses import replace

from corral.errors import Refusal, StateError
from corral.journal.changes import net
from corral.journal.retention import prune
from corral.task.changed import Changed
from corral.task.commit import commit
from corral.task.past_runs import patch_of, take_back
from corral.task.result import Ending, Result
from corral.task.settings import Settings, Task
from corral.task.signals import Interrupted, interruptible
from corral.task.transcript import Transcript
from corral.verdict.runner_changes import runner_changes
from corral.workspace.workspace import Workspace


def conclude(
    result: Result,
    settings: Settings,
    task: Task,
    workspace: Workspace,
    transcript: Transcript,
    parts: Sequence[int],
    about: str,
) -> Result:
    """`parts` are those of the journal that this invocation made, and `about` is the text for a commit."""
    journal = workspace.journal
    try:
        workspace.recover()
        if settings.commit and not result.ending.exit_code:
            result = _committed(result, workspace, about)
        if settings.atomic and result.ending.exit_code and net(journal.changes_of(parts)):
            undone = take_back(journal, workspace.kinds, parts)
            said = [result.remark, undone.remark, undone.ending.error]
            result = replace(result, remark="\n".join(filter(None, said)))
            if not undone.ending.exit_code:
                result = replace(result, taken_back=f"{journal.run_id}.{parts[0] + 1}" if parts[0] else journal.run_id)
        runner_files = [change.path for change in runner_changes(journal, task.check)]
        result = replace(result, changed=Changed.of(journal.changes), runner_changes=runner_files)
        try:
            with interruptible():
                result = replace(result, changed=Changed.of(journal.changes, journal.store))
        except Interrupted as interruption:  # The work stands as it ended. Only the lines go uncounted.
            result = result if settings.commit or settings.atomic else replace(result, ending=Ending.of(interruption))
        transcript.write({"status": result.ending.status})
    except StateError as error:
        result = replace(result, ending=Ending.of(error))
    if settings.dry_run:
        return replace(result, is_of_a_run=True, patch=patch_of(journal, journal.changes, settings.workspace))
    return replace(
        result,
        is_of_a_run=True,
        remark="\n".join(filter(None, [result.remark, *prune(journal)])),
        run_id=journal.run_id,
        undoable=bool(net(journal.changes)),
        resumable=bool(result.endpoint) and result.ending.status not in ("done", "usage"),
    )


def _committed(result: Result, workspace: Workspace, about: str) -> Result:
    assert workspace.kinds.repository
    try:
        made = commit(workspace.journal, workspace.kinds, workspace.kinds.repository, workspace.mask(about))
    except Refusal as refusal:
        return replace(result, ending=Ending("error", 1, f"The work is done, but nothing was committed: {refusal}"))
    if made:
        workspace.journal.add((), commit=made)
    return replace(result, commit=made, remark=f"Committed {made[:12]}." if made else "There is nothing to commit.")
