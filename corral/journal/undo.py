"""Undo and redo. Each is planned and verified in full, put on record with all that it replaces, and only then done."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from corral.journal.changes import Change
from corral.journal.journal import Journal
from corral.journal.planning import Plan, Planner
from corral.journal.restore import restore
from corral.journal.store import Store
from corral.workspace.atomic import write_atomically
from corral.workspace.kinds import Kinds
from corral.workspace.tree import Access

SPARE_SPACE = 50_000_000
"""With less free space than this, a large file that the run made is not kept for a redo."""


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    done: bool
    not_kept: list[str] = field(default_factory=list)


def undo(journal: Journal, kinds: Kinds, parts: Sequence[int], force: bool = False) -> Outcome:
    if unfinished := journal.unfinished:
        outcome = _finish(journal, kinds, force)
        if unfinished.parts is not None or not outcome.done:
            return outcome
    return _reverse(journal, kinds, journal.changes_of(parts), parts, force)


def redo(journal: Journal, kinds: Kinds, force: bool = False) -> Outcome:
    if unfinished := journal.unfinished:
        outcome = _finish(journal, kinds, force)
        if unfinished.parts is None or not outcome.done:
            return outcome
    return _reverse(journal, kinds, journal.undos[-1].plan, None, force)


def set_aside(journal: Journal, store: Store, changes: Iterable[Change]) -> None:
    """Put copies of what these changes made where the user can find them. It may have been the user's work."""
    for name, _, after, *_ in changes:
        if after and after.is_file:
            with suppress(OSError):
                copy = journal.folder / "set-aside" / name
                copy.parent.mkdir(parents=True, exist_ok=True)
                if copy.exists():
                    copy = copy.with_name(f"{copy.name}.{after.content[:8]}")
                write_atomically(copy, store.read(after.content))


def _reverse(
    journal: Journal, kinds: Kinds, changes: Sequence[Change], parts: Sequence[int] | None, force: bool
) -> Outcome:
    kinds.refresh()
    with Access() as access:
        plan = Planner(kinds, journal.store, access, force).plan(changes)
        if plan.conflicts:
            return Outcome(plan, done=False)
        not_kept = keep_what_is_replaced(journal, plan)
    if parts is None:  # Nothing takes a redo back, so what a forced one replaces is put where it can be found.
        _set_later_work_aside(journal, plan)
    is_partial = parts is not None and plan.lost and not force
    journal.begin_reversal([] if is_partial else parts, list(plan.steps.values()))
    return _carry_out(journal, plan, not_kept)


def _finish(journal: Journal, kinds: Kinds, force: bool) -> Outcome:
    """Complete a reversal that a kill cut short."""
    assert journal.unfinished
    with Access() as access:
        planner = Planner(kinds, journal.store, access, force, half_done=True)
        plan = planner.plan(step.inverse for step in journal.unfinished.plan)
        if plan.conflicts:
            return Outcome(plan, done=False)
        not_kept = keep_what_is_replaced(journal, plan)
    _set_later_work_aside(journal, plan)
    return _carry_out(journal, plan, not_kept)


def _set_later_work_aside(journal: Journal, plan: Plan) -> None:
    set_aside(journal, journal.store, (plan.steps[name].inverse for name in plan.later_work & plan.steps.keys()))


def _carry_out(journal: Journal, plan: Plan, not_kept: list[str]) -> Outcome:
    root, steps = journal.state.root, plan.steps.values()
    targets = {step.path: step.after for step in steps}
    plan.conflicts = restore(root, targets, journal.store, [*plan.disposable, *not_kept])
    if not plan.conflicts:
        journal.end_reversal(done=True)
    elif not restore(root, {step.path: step.before for step in steps}, journal.store).keys() - plan.conflicts.keys():
        journal.end_reversal(done=False)
    return Outcome(plan, not plan.conflicts, not_kept)


def keep_what_is_replaced(journal: Journal, plan: Plan) -> list[str]:
    """Returns the files that there is no room to keep. The user's own work is never among them."""
    root, store, not_kept = journal.state.root, journal.store, []
    free = min(shutil.disk_usage(folder).free for folder in (root, journal.folder))
    for name, now, target, *_ in plan.steps.values():
        if not (now and now.is_file):
            continue
        is_needed = name in plan.later_work or (target and target.content == now.content)
        if not is_needed and free < SPARE_SPACE and os.lstat(root / name).st_size > free:
            for holder in (store, Store(journal.state.objects)):
                holder.discard([now.content])
            not_kept.append(name)
        elif not store.is_intact(now.content):
            store.discard([now.content])
            store.link(str(root / name), now.content) if now.is_hard_linked else store.add_file(str(root / name))
    return not_kept
