"""Undo and redo. Each is planned and verified in full, put on record, and only then done."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from corral.files.atomic import write_atomically
from corral.files.jsonl import saving
from corral.files.kinds import Kinds
from corral.files.paths import parents
from corral.files.tree import Access
from corral.journal.changes import Change
from corral.journal.journal import Journal
from corral.journal.planning import Plan, Planner
from corral.journal.restore import Failures, restore
from corral.journal.retention import started_at
from corral.journal.store import Store
from corral.text.reading import read_bytes

SPARE_SPACE = 50_000_000
"""With less free space than this, a large file that the run made is not kept for a redo."""
LARGE = 1_000_000


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    done: bool
    not_kept: list[str] = field(default_factory=list)
    failed: Failures = field(default_factory=dict)


def undo(journal: Journal, kinds: Kinds, parts: Sequence[int], force: bool = False) -> Outcome:
    """Take back those of the parts that stand. What a kill cut short is completed if it leads there, else reversed."""
    if unfinished := journal.unfinished:
        leads_there = unfinished.parts is not None and set(unfinished.parts) <= set(parts)
        outcome = _finish_or_roll_back(journal, kinds, force, complete=leads_there)
        if not outcome.done or set(parts).isdisjoint(journal.standing):
            return outcome
    parts = [part for part in parts if part in journal.standing]
    return _reverse(journal, kinds, journal.changes_of(parts), parts, force)


def redo(journal: Journal, kinds: Kinds, force: bool = False) -> Outcome:
    if journal.unfinished:
        return _finish_or_roll_back(journal, kinds, force, complete=journal.unfinished.parts is None)
    return _reverse(journal, kinds, journal.undos[-1].plan, None, force)


def plan_reversal(journal: Journal, kinds: Kinds, changes: Iterable[Change], force: bool, half_done: bool) -> Plan:
    kinds.refresh()
    with saving(), Access() as access:
        return Planner(kinds, journal.store, access, force, half_done).plan(changes)


def set_aside(journal: Journal, name: str, content: Iterable[bytes]) -> None:
    """Put a copy where the user can find it. It replaces no earlier one."""
    place = f"set-aside/{name}"
    if any(os.path.isfile(journal.folder / folder) for folder in parents(place)):
        place = f"set-aside/{name.replace('/', '%')[-200:]}"
    for folder in reversed(list(parents(place))):
        (journal.folder / folder).mkdir(exist_ok=True)
    while os.path.lexists(journal.folder / place):
        place = f"{place.partition('.~')[0]}.~{os.urandom(3).hex()}"
    write_atomically(journal.folder / place, content)


def _reverse(
    journal: Journal, kinds: Kinds, changes: Sequence[Change], parts: Sequence[int] | None, force: bool
) -> Outcome:
    """With `parts` None it is a redo."""
    plan = plan_reversal(journal, kinds, changes, force, half_done=False)
    if plan.conflicts:
        return Outcome(plan, done=False)
    if parts is None:
        _set_later_work_aside(journal, plan)
    is_partial = parts is not None and plan.lost and not force
    if is_partial and not plan.steps:  # On record, it would be what a redo takes back.
        return Outcome(plan, done=True)
    journal.begin_reversal([] if is_partial else parts, list(plan.steps.values()))
    outcome = _carry_out(journal, plan, is_undo=parts is not None)
    if outcome.done:
        journal.end_reversal(done=True)
    elif not outcome.not_kept:  # What was dropped cannot come back, so then the only way is on.
        _finish_or_roll_back(journal, kinds, force=False, complete=False)
    return outcome


def _finish_or_roll_back(journal: Journal, kinds: Kinds, force: bool, complete: bool) -> Outcome:
    """Complete the reversal that is half done, or else take back that half."""
    unfinished = journal.unfinished
    assert unfinished
    changes = [step.inverse for step in unfinished.plan] if complete else unfinished.plan
    plan = plan_reversal(journal, kinds, changes, force, half_done=True)
    if plan.conflicts:
        return Outcome(plan, done=False)
    _set_later_work_aside(journal, plan)
    outcome = _carry_out(journal, plan, is_undo=complete and unfinished.parts is not None)
    if outcome.done:
        journal.end_reversal(done=complete)
    return outcome


def _set_later_work_aside(journal: Journal, plan: Plan) -> None:
    """For where no redo could bring it back."""
    with saving():
        for name in plan.later_work & plan.steps.keys():
            if (version := plan.steps[name].before) and version.is_file:
                set_aside(journal, name, read_bytes(journal.state.root / name))


def _carry_out(journal: Journal, plan: Plan, is_undo: bool) -> Outcome:
    not_kept = _give_up_own_output(journal, plan) if is_undo else []
    failed = restore(journal.state.root, plan.steps.values(), journal.store, [*plan.caches, *not_kept])
    return Outcome(plan, not failed, not_kept, failed)


def _give_up_own_output(journal: Journal, plan: Plan) -> list[str]:
    """On a full disk: the large files that the run itself wrote. What it only moved or copied is not among them."""
    root = journal.state.root
    free = min(shutil.disk_usage(folder).free for folder in (root, journal.folder))
    if free >= SPARE_SPACE:
        return []
    replaced = (change.before for change in journal.changes)
    users_own = {version.content for version in (*replaced, *(step.after for step in plan.steps.values())) if version}
    made = {change.after for change in journal.changes}
    given_up = []
    for name, now, *_ in plan.steps.values():
        if now and now.is_file and now in made and now.content not in users_own and name not in plan.later_work:
            status = os.lstat(root / name)
            if status.st_size > max(free, LARGE) and status.st_mtime_ns > started_at(journal.run_id):
                given_up.append(name)
                journal.store.discard([now.content])
                Store(journal.state.objects).discard([now.content])
    return given_up
