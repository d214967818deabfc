"""--runs, --diff and --undo: look at a workspace's past runs, and take one back."""

from pathlib import Path
from typing import Literal

from corral.engine.events import Sink
from corral.errors import Refusal
from corral.journal.changes import net
from corral.journal.journal import Journal
from corral.journal.patch import file_changes
from corral.journal.state_folder import StateFolder
from corral.task.events import Listed
from corral.task.result import Ending, FileChange, Result
from corral.task.transcript import SavedTranscript
from corral.workspace.opening import hold, look_at


def list_runs(root: Path, emit: Sink) -> Result:
    """Newest first."""
    state = look_at(root)
    for run_id in reversed(state.run_ids()):
        saved, journal = SavedTranscript.read(state.run_folder(run_id)), Journal(state, run_id)
        undone = bool(journal.undone and not journal.changes)
        emit(Listed(run_id, saved.status, len(file_changes(journal.shown)), undone, saved.prompt))
    return Result(remark=None if state.run_ids() else f"There are no runs in {root} yet.")


def diff_run(root: Path, wanted: str | Literal[True]) -> Result:
    journal = _journal(look_at(root), wanted)
    changes = [FileChange.of(change) for change in file_changes(journal.shown)]
    return Result(run_id=journal.run_id, changes=changes, patch=b"".join(journal.patch(root)))


def undo_run(root: Path, wanted: str | Literal[True]) -> Result:
    with hold(root) as state:
        return take_back(_journal(state, wanted))


def take_back(journal: Journal, start: int = 0) -> Result:
    changed = file_changes(journal.changes[start:])
    if not journal.changes[start:]:
        return Result(remark=f"Run {journal.run_id} has no changes left to undo.", run_id=journal.run_id)
    left = journal.undo(start)
    restored = [FileChange.of(c._replace(before=c.after, after=c.before)) for c in changed if c.path not in left]
    lines = "".join(f"\n  {name}: {reason}" for name, reason in sorted(left.items()))
    return Result(
        Ending("error", 1, f"Not everything was undone. These are left as they are:{lines}") if left else Ending(),
        remark=f"Run {journal.run_id}: {len(restored)} of {len(changed)} changed files taken back.",
        run_id=journal.run_id,
        changes=restored,
    )


def _journal(state: StateFolder, wanted: str | Literal[True]) -> Journal:
    """With no ID: the latest run whose changes still stand."""
    if wanted is not True:
        return Journal(state, state.find_run(wanted))
    for run_id in reversed(state.run_ids()):
        if net((journal := Journal(state, run_id)).changes):
            return journal
    raise Refusal(f"No run in {state.root} has changes that still stand. --runs lists them; -C picks the workspace.")
