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
from corral.journal.planning import Plan
from corral.journal.restore import restore
from corral.journal.store import is_folder
from corral.journal.undo import plan_reversal, set_aside
from corral.text.excerpt import first_few

CLOCK_TICK = 0.01
"""Seconds. A build tool overlooks a file that is written in the same tick as its own output."""


class WorkSetAside(StateError):
    """The swap is over, but the user's edit has kept some of the work from coming back."""


def swap_in(journal: Journal, kinds: Kinds, changes: Sequence[Change]) -> None:
    """Take these changes out, with the folders that the run made or removed for them."""
    above = {folder for change in changes for folder in parents(change.path)}
    folders = [change for change in net(journal.changes) if change.path in above]
    plan = plan_reversal(journal, kinds, [*folders, *changes], force=True, half_done=False)
    with saving():
        write_lines(journal.state.swap, [{"run_id": journal.run_id}])
    journal.begin_swap(list(plan.steps.values()))
    if failed := plan.lost or _carry_out(journal, plan):
        raise StateError(f"Cannot try the check without the changes to {min(failed)}: {failed[min(failed)]}.")


def swap_back(journal: Journal, kinds: Kinds) -> str:
    """Undo the swap and what the check wrote during it. Returns what to tell the user, whose edits are never forced."""
    if journal.swapped is None:
        return ""
    checks_own = {change.path for change in journal.made if change.author is Author.CHECK}
    staying = [change for change in journal.swapped if _is_data_in_use(change)]
    changes = [
        change for change in journal.swapped if not (_is_the_users(change, checks_own) or _is_data_in_use(change))
    ]
    plan = plan_reversal(journal, kinds, changes, force=False, half_done=True)
    left = [change.inverse for change in net(changes) if change.path in plan.conflicts]
    written = [
        change for change in changes if change.author is Author.CHECK and change.kind in (Kind.WORK, Kind.IGNORED)
    ]
    for name, _, after, *_ in [*left, *written]:
        if after and after.is_file:
            with suppress(OSError):  # It is in the store all the same, or else `restore` will not remove it.
                set_aside(journal, name, journal.store.read(after.content))
    if failed := _carry_out(journal, plan):
        raise StateError(
            f"The work is not all back after a trial of the check: {min(failed)}: {failed[min(failed)]}. "
            "Nothing is lost. Mend that, and the next command puts it back."
        )
    journal.end_swap(staying)
    journal.state.swap.unlink(missing_ok=True)
    if plan.conflicts:
        raise WorkSetAside(_remark(journal, plan, written))
    return _remark(journal, plan, written)


def _is_data_in_use(change: Change) -> bool:
    """An ignored file that was written to may be a running server's. That stays, as a change of the run's."""
    return change.author is Author.CHECK and change.kind is Kind.IGNORED and bool(change.before and change.after)


def _is_the_users(change: Change, checks_own: set[str]) -> bool:
    """An edit during the check looks like the check's. But a check seldom edits source that it has never written."""
    if change.author is not Author.CHECK or not (change.before and change.after):
        return False
    is_source = change.kind is Kind.WORK and not belongs_to_tests(change.path)
    return change.after.is_unknown or (is_source and change.path not in checks_own)


def _carry_out(journal: Journal, plan: Plan) -> dict[str, str]:
    time.sleep(max(CLOCK_TICK - (time.monotonic() - journal.command_ended_at), 0))
    return restore(journal.state.root, plan.steps.values(), journal.store, plan.caches)


def _remark(journal: Journal, plan: Plan, written: Sequence[Change]) -> str:
    folder = journal.folder / "set-aside"
    lines = []
    if plan.merged:
        lines.append(f"Your edits during the trial were kept in {first_few(sorted(set(plan.merged)), 10)}.")
    if plan.conflicts:
        names = first_few(sorted(plan.conflicts), 10)
        lines.append(f"You edited {names} during the trial, so that is left. The run's version is in {folder}.")
    if left := sorted(plan.left | plan.lost):
        lines.append(f"What the trial did to {first_few(left, 10)} could not be taken back.")
    if files := sorted({change.path for change in written if change.after and not is_folder(change.after)}):
        lines.append(f"What was written to {first_few(files, 10)} during the trial was taken back, and is in {folder}.")
    return "\n".join(lines)
