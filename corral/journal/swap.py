"""Take some of a run's changes out for a while, and bring them back, if need be after a kill.

The swap is on record before it is made, with all that it replaces. Swapping back is planned from what is there, so it
can be begun any number of times.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

from corral.errors import StateError
from corral.files.jsonl import saving, write_lines
from corral.files.kinds import Kind, Kinds, belongs_to_tests
from corral.files.paths import parents
from corral.journal.changes import Author, Change, net
from corral.journal.journal import Journal
from corral.journal.plan import Plan, Reasons
from corral.journal.planning import plan_reversal
from corral.journal.restore import restore
from corral.journal.undo import set_aside
from corral.text.excerpt import first_few

CLOCK_TICK = 0.01
"""Seconds. A build tool overlooks a file that is written in the same tick as its own output."""


class WorkSetAside(StateError):
    """The swap is over, but the user's edit has kept some of the work from coming back."""


def swap_in(journal: Journal, kinds: Kinds, changes: Sequence[Change]) -> None:
    """Take these changes out, with the folders that the run made or removed for them."""
    above = {folder for change in changes for folder in parents(change.path)}
    folders = [change for change in net(journal.changes) if change.path in above]
    plan = plan_reversal(journal.store, kinds, [*folders, *changes], force=True, may_be_midway=False)
    with saving():
        write_lines(journal.state.swap, [{"run_id": journal.run_id}])
    journal.begin_swap(plan.steps.values())
    failed = plan.unrecoverable or _carry_out(journal, plan)
    if failed:
        name, reason = min(failed.items())
        raise StateError(f"Cannot try the check without the changes to {name}: {reason}.")


def swap_back(journal: Journal, kinds: Kinds) -> str:
    """Undo the swap and what the check wrote during it. Returns what to tell the user, whose edits are never forced."""
    if journal.swapped is None:
        return ""
    written_by_earlier_checks = {change.path for change in journal.made if change.author is Author.CHECK}
    staying = []
    to_take_back = []
    for change in journal.swapped:
        was_modified_in_check = change.author is Author.CHECK and change.is_modification
        if was_modified_in_check and change.kind is Kind.IGNORED:  # A running server may have it open.
            staying.append(change)
        elif was_modified_in_check and _is_users_edit(change, written_by_earlier_checks):
            continue  # It stays too, but is no change of the run's.
        else:
            to_take_back.append(change)
    plan = plan_reversal(journal.store, kinds, to_take_back, force=False, may_be_midway=True)

    blocked_work = [change.inverse for change in net(to_take_back) if change.path in plan.conflicts]
    written = [one for one in to_take_back if one.author is Author.CHECK and one.kind in (Kind.WORK, Kind.IGNORED)]
    for change in blocked_work + written:
        if change.after.is_file:
            with suppress(OSError):  # It is in the store all the same, or else `restore` will not remove it.
                set_aside(journal, change.path, journal.store.read(change.after.content))
    failed = _carry_out(journal, plan)
    if failed:
        name, reason = min(failed.items())
        raise StateError(
            f"The work is not all back after a trial of the check: {name}: {reason}. "
            "Nothing is lost. Mend that, and the next command puts it back."
        )
    journal.end_swap(staying)
    journal.state.swap.unlink(missing_ok=True)
    remark = _remark(journal, plan, written)
    if plan.conflicts:
        raise WorkSetAside(remark)
    return remark


def _is_users_edit(change: Change, written_by_earlier_checks: set[str]) -> bool:
    """An edit during the check is logged as the check's. But a check seldom edits source that it has never written."""
    is_source = change.kind is Kind.WORK and not belongs_to_tests(change.path)
    return change.after.is_unknown or (is_source and change.path not in written_by_earlier_checks)


def _carry_out(journal: Journal, plan: Plan) -> Reasons:
    time.sleep(CLOCK_TICK)
    return restore(journal.state.root, plan.steps.values(), journal.store, plan.caches)


def _remark(journal: Journal, plan: Plan, written: Sequence[Change]) -> str:
    folder = journal.set_aside_folder
    not_taken_back = sorted(plan.skipped | plan.unrecoverable)
    files = sorted({change.path for change in written if change.after and not change.after.is_folder})
    lines = []
    if plan.merged:
        lines.append(f"Your edits during the trial were kept in {first_few(sorted(plan.merged), 10)}.")
    if plan.conflicts:
        names = first_few(sorted(plan.conflicts), 10)
        lines.append(f"You edited {names} during the trial, so that is left. The run's version is in {folder}.")
    if not_taken_back:
        lines.append(f"What the trial did to {first_few(not_taken_back, 10)} could not be taken back.")
    if files:
        lines.append(f"What was written to {first_few(files, 10)} during the trial was taken back, and is in {folder}.")
    return "\n".join(lines)
