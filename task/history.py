"""--runs, --diff and --undo: look at a workspace's past runs, and take one back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agent.events import Event, Sink
from task.record import Past
from task.result import Ending, FileChange, Result
from workspace.errors import Refusal
from workspace.journal.log import net
from workspace.journal.patch import file_changes
from workspace.journal.runs import Journal
from workspace.opening import hold, look_at
from workspace.state import State


@dataclass(frozen=True)
class Listed(Event):
    type = "run"
    run_id: str
    status: str
    files_changed: int
    undone: bool
    prompt: str | None


def list_runs(root: Path, emit: Sink) -> Result:
    """Newest first."""
    state = look_at(root)
    for run_id in reversed(state.run_ids()):
        past, log = Past.read(state.run_folder(run_id)), Journal(state, run_id).log
        undone = bool(log.undone and not log.changes)
        emit(Listed(run_id, past.status, len(file_changes(log.shown)), undone, past.prompt))
    return Result(remark=None if state.run_ids() else f"There are no runs in {root} yet.")


def diff_run(root: Path, wanted: str | Literal[True]) -> Result:
    journal = _journal(look_at(root), wanted)
    changes = [FileChange.of(change) for change in file_changes(journal.log.shown)]
    return Result(run_id=journal.run_id, changes=changes, patch=b"".join(journal.patch(root)))


def undo_run(root: Path, wanted: str | Literal[True]) -> Result:
    with hold(root) as state:
        return take_back(_journal(state, wanted))


def take_back(journal: Journal, start: int = 0) -> Result:
    changed = file_changes(journal.log.changes[start:])
    if not journal.log.changes[start:]:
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


def _journal(state: State, wanted: str | Literal[True]) -> Journal:
    """With no ID: the latest run whose changes still stand."""
    if wanted is not True:
        return Journal(state, state.find_run(wanted))
    for run_id in reversed(state.run_ids()):
        if net((journal := Journal(state, run_id)).log.changes):
            return journal
    raise Refusal(f"No run in {state.root} has changes that still stand. --runs lists them; -C picks the workspace.")
