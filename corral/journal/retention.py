"""Which runs are kept, and in what order they count."""

import time
from collections.abc import Iterable
from contextlib import suppress

from corral.errors import StateError
from corral.files.kinds import Kind
from corral.files.tree import remove_tree
from corral.journal.changes import Change, net
from corral.journal.journal import SET_ASIDE, Journal
from corral.journal.seal import Seal
from corral.journal.state_folder import DAY, StateFolder, started_at

RUNS_KEPT = 50
"""Of those that changed something, and as many again of those that did not."""
BYTES_KEPT = 2_000_000_000
DAYS_OF_NOTICE = 7


def latest_first(state: StateFolder) -> list[str]:
    """By when each was last at work, so a run that was resumed is the latest."""

    def last_active(run_id: str) -> int:
        active = 0
        with suppress(StateError):
            active = Seal.read(state.run_folder(run_id)).active
        return active or started_at(run_id)

    return sorted(state.run_ids(), key=last_active, reverse=True)


def prune(journal: Journal) -> list[str]:
    """At the end of a run: drop the runs that have expired. Returns what the user must be told."""
    state = journal.state
    if journal.made:
        with suppress(OSError, StateError):
            _note_size(journal)
    elif len(state.run_ids()) <= RUNS_KEPT:
        return []
    notices = []
    runs_with_changes = 0
    runs_without = 0
    room = BYTES_KEPT
    for run_id in latest_first(state):
        folder = state.run_folder(run_id)
        with suppress(OSError, StateError):  # A later release's run is for that release to drop.
            seal = Seal.read(folder)
            if seal.length and not seal.changed and not (folder / SET_ASIDE).exists():
                runs_without += 1
                if runs_without > RUNS_KEPT:
                    _drop(state, run_id)
                continue
            runs_with_changes += 1
            is_too_large = runs_with_changes > 1 and seal.bytes > room
            notice_has_run_out = seal.expires and seal.expires < time.time()
            if runs_with_changes > RUNS_KEPT or (is_too_large and notice_has_run_out):
                _drop(state, run_id)
                notices.append(f"The record of run {run_id} has expired, so that can no longer be undone.")
                continue
            if is_too_large and not seal.expires:
                large = Journal(state, run_id)
                notices += _shrink_or_give_notice(large, room)
                seal = large.log.seal
            if seal.bytes <= room:  # One that does not fit is on its way out, and takes no older run along.
                room -= seal.bytes
                if seal.expires:
                    Journal(state, run_id).log.append(expires=0)
    return notices


def _shrink_or_give_notice(journal: Journal, room: int) -> list[str]:
    """What the run overwrote in build folders goes at once. For anything else the user is given notice."""
    changes = journal.changes_of(journal.all_parts)
    built = {change.path for change in net(changes) if change.kind is Kind.BUILD and change.after}
    needed = _contents(change for change in journal.made if change.path not in built)
    of_build = _contents(change for change in changes if change.path in built)
    expendable = (journal.store.keys & of_build) - needed
    notices = []
    if expendable:
        notices.append(f"To make room, what run {journal.run_id} overwrote in build folders is no longer kept.")
        journal.store.discard(expendable)
    size = _note_size(journal)
    if size > room:
        journal.log.append(expires=time.time() + DAYS_OF_NOTICE * DAY)
        notices.append(
            f"The record of run {journal.run_id} holds {size / 1e9:.1f} GB that may exist nowhere else. It expires in "
            f"{DAYS_OF_NOTICE} days. Until then, --undo {journal.run_id} brings back what that run replaced."
        )
    return notices


def _contents(changes: Iterable[Change]) -> set[str]:
    return {version.content for change in changes for version in (change.before, change.after)}


def _note_size(journal: Journal) -> int:
    size = sum(map(journal.store.size, journal.store.keys))
    journal.log.append(bytes=size)
    return size


def _drop(state: StateFolder, run_id: str) -> None:
    """It is renamed first, so that a kill leaves no half of a run."""
    dropped = state.run_folder("dropped")
    remove_tree(dropped)
    state.run_folder(run_id).rename(dropped)
    remove_tree(dropped)
