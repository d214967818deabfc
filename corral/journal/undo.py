"""Undo and redo. Each is planned and verified in full, put on record, and only then done."""

import os
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from corral.files.atomic import write_atomically
from corral.files.jsonl import saving
from corral.files.kinds import Kinds
from corral.files.paths import parents
from corral.journal.journal import SET_ASIDE, Journal, Reversal
from corral.journal.plan import Plan, Reasons
from corral.journal.planning import plan_reversal
from corral.journal.restore import restore
from corral.journal.state_folder import started_at
from corral.journal.store import Store
from corral.text.reading import read_bytes

SPARE_SPACE = 50_000_000
"""With less free space than this, a large file that the run made is not kept for a redo."""
LARGE = 1_000_000


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    was_carried_out: bool
    dropped: Sequence[str] = ()
    """The run's own files that were removed with no copy, to make room."""
    failed: Reasons = field(default_factory=dict)


def undo(journal: Journal, kinds: Kinds, parts: Sequence[int], force: bool = False) -> Outcome:
    """Take back those of the parts that stand. An undo of them that was cut short is completed first."""
    unfinished = journal.unfinished
    if unfinished:
        is_wanted = not unfinished.is_redo and set(unfinished.undone_parts) <= set(parts)
        outcome = _end_unfinished(journal, kinds, force, complete=is_wanted)
        if not outcome.was_carried_out or set(parts).isdisjoint(journal.standing):
            return outcome
    parts = [part for part in parts if part in journal.standing]
    plan = plan_reversal(journal.store, kinds, journal.changes_of(parts), force, may_be_midway=False)
    if plan.conflicts:
        return Outcome(plan, was_carried_out=False)
    if plan.unrecoverable and not force:
        if not plan.steps:  # If this were logged, a redo would take it back, and not the undo before it.
            return Outcome(plan, was_carried_out=True)
        parts = []  # They still stand, so that the undo can be tried again.
    return _log_and_carry_out(journal, kinds, plan, is_redo=False, undone_parts=parts)


def redo(journal: Journal, kinds: Kinds, force: bool = False) -> Outcome:
    """Reverse the steps of the latest undo."""
    if journal.unfinished:
        return _end_unfinished(journal, kinds, force, complete=journal.unfinished.is_redo)
    plan = plan_reversal(journal.store, kinds, journal.undos[-1].steps, force, may_be_midway=False)
    if plan.conflicts:
        return Outcome(plan, was_carried_out=False)
    _set_later_work_aside(journal, plan)
    return _log_and_carry_out(journal, kinds, plan, is_redo=True)


def set_aside(journal: Journal, name: str, content: Iterable[bytes]) -> None:
    """Put a copy where the user can find it. It replaces no earlier one."""
    place = f"{SET_ASIDE}/{name}"
    if any(os.path.isfile(journal.folder / folder) for folder in parents(place)):
        place = f"{SET_ASIDE}/{name.replace('/', '%')[-200:]}"
    for folder in reversed(list(parents(place))):
        (journal.folder / folder).mkdir(exist_ok=True)
    if os.path.lexists(journal.folder / place):
        place += f".~{os.urandom(4).hex()}"
    write_atomically(journal.folder / place, content)


def _log_and_carry_out(
    journal: Journal, kinds: Kinds, plan: Plan, is_redo: bool, undone_parts: Sequence[int] = ()
) -> Outcome:
    journal.begin_reversal(Reversal(is_redo, undone_parts, list(plan.steps.values()), time.time_ns()))
    outcome = _carry_out(journal, plan, may_drop_output=not is_redo)
    if outcome.was_carried_out:
        journal.end_reversal(done=True)
    elif not outcome.dropped:  # What was dropped cannot come back, so then it stays half done.
        _end_unfinished(journal, kinds, force=False, complete=False)
    return outcome


def _end_unfinished(journal: Journal, kinds: Kinds, force: bool, complete: bool) -> Outcome:
    """Complete the reversal that is half done, or else take back that half."""
    unfinished = journal.unfinished
    assert unfinished
    # The planner reverses what it is given. So to complete the steps, it gets their inverses.
    to_take_back = [step.inverse for step in unfinished.steps] if complete else unfinished.steps
    plan = plan_reversal(journal.store, kinds, to_take_back, force, may_be_midway=True)
    if plan.conflicts:
        return Outcome(plan, was_carried_out=False)
    _set_later_work_aside(journal, plan)
    outcome = _carry_out(journal, plan, may_drop_output=complete and not unfinished.is_redo)
    if outcome.was_carried_out:
        journal.end_reversal(done=complete)
    return outcome


def _set_later_work_aside(journal: Journal, plan: Plan) -> None:
    """For where no redo could bring it back."""
    with saving():
        for name, step in plan.steps.items():
            if name in plan.later_work and step.before.is_file:
                set_aside(journal, name, read_bytes(journal.state.root / name))


def _carry_out(journal: Journal, plan: Plan, may_drop_output: bool) -> Outcome:
    dropped = _drop_own_output(journal, plan) if may_drop_output else []
    failed = restore(journal.state.root, plan.steps.values(), journal.store, plan.caches + dropped)
    return Outcome(plan, not failed, dropped, failed)


def _drop_own_output(journal: Journal, plan: Plan) -> list[str]:
    """On a full disk, discard the copies of large files that the run wrote, but not of any that it moved or copied."""
    root = journal.state.root
    free = min(shutil.disk_usage(folder).free for folder in (root, journal.folder))
    if free >= SPARE_SPACE:
        return []
    users_contents = {change.before.content for change in journal.changes}
    users_contents |= {step.after.content for step in plan.steps.values()}
    written = {change.after for change in journal.changes if change.after.is_file}
    dropped = []
    for name, step in plan.steps.items():
        now = step.before
        if now in written and now.content not in users_contents and name not in plan.later_work:
            status = os.lstat(root / name)
            if status.st_size > max(free, LARGE) and status.st_mtime_ns > started_at(journal.run_id):
                dropped.append(name)
                journal.store.discard([now.content])
                Store(journal.state.objects).discard([now.content])
    return dropped
