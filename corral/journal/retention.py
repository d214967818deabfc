"""Which runs are kept, and in what order they count."""

import calendar
import math
import time
from collections.abc import Iterable
from contextlib import suppress

from corral.errors import StateError
from corral.files.kinds import Kind
from corral.files.tree import remove_tree
from corral.journal.changes import Change, net
from corral.journal.journal import Journal
from corral.journal.sealed_log import read_seal
from corral.journal.state_folder import StateFolder

RUNS_KEPT = 50
BYTES_KEPT = 2_000_000_000
DAYS_OF_NOTICE = 7
ID_FIELDS = ((0, 4), (4, 6), (6, 8), (9, 11), (11, 13), (13, 15))


def latest_first(state: StateFolder) -> list[str]:
    """By when each was last at work, so a run that was resumed is the latest."""

    def last_active(run_id: str) -> int:
        with suppress(KeyError, StateError):
            return int(read_seal(state.run_folder(run_id))["active"])
        return started_at(run_id)

    return sorted(state.run_ids(), key=last_active, reverse=True)


def started_at(run_id: str) -> int:
    seconds = calendar.timegm(tuple(int(run_id[i:j]) for i, j in ID_FIELDS))
    return seconds * 10**9 + int(run_id[-4:], 16) * 10**9 // 0x10000


def prune(journal: Journal) -> list[str]:
    """At the end of a run: drop the runs that have expired. Returns what the user must be told."""
    state = journal.state
    if journal.made:
        with suppress(OSError, StateError):
            _note_size(journal)
    elif len(state.run_ids()) <= RUNS_KEPT:
        return []
    notices = []
    changing = idle = size = 0
    for run_id in latest_first(state):
        with suppress(OSError, StateError):  # A later release's run is for that release to drop.
            seal = read_seal(state.run_folder(run_id))
            if seal and not (seal.get("changed") or (state.run_folder(run_id) / "set-aside").exists()):
                idle += 1
                if idle > RUNS_KEPT:
                    _drop(state, run_id)
                continue
            changing += 1
            is_over_size = changing > 1 and size + seal.get("bytes", 0) > BYTES_KEPT
            if changing > RUNS_KEPT or (is_over_size and time.time() > seal.get("expires", math.inf)):
                _drop(state, run_id)
                notices.append(f"The record of run {run_id} has expired, so that can no longer be undone.")
            elif is_over_size and "expires" not in seal:
                notices += _make_room(Journal(state, run_id), BYTES_KEPT - size)
            size += read_seal(state.run_folder(run_id)).get("bytes", 0)
    return notices


def _make_room(journal: Journal, room: int) -> list[str]:
    """What the run overwrote in build folders goes at once. For anything else the user is given notice."""
    changes = journal.changes_of(range(len(journal.parts)))
    paths = {change.path for change in net(changes) if change.kind is Kind.BUILD and change.after}
    needed = _contents(change for change in journal.made if change.path not in paths)
    notices = []
    if built := journal.store.keys & _contents(change for change in changes if change.path in paths) - needed:
        notices.append(f"To make room, what run {journal.run_id} overwrote in build folders is no longer kept.")
        journal.store.discard(built)
    if (size := _note_size(journal)) <= room:
        return notices
    journal.log.commit(expires=time.time() + DAYS_OF_NOTICE * 86400)
    return [
        *notices,
        f"The record of run {journal.run_id} holds {size / 1e9:.1f} GB that may exist nowhere else. It expires in "
        f"{DAYS_OF_NOTICE} days. Until then, --undo {journal.run_id} brings back what that run replaced.",
    ]


def _contents(changes: Iterable[Change]) -> set[str]:
    return {version.content for change in changes for version in (change.before, change.after) if version}


def _note_size(journal: Journal) -> int:
    size = sum(journal.store.size(key) or 0 for key in journal.store.keys)
    journal.log.commit(bytes=size)
    return size


def _drop(state: StateFolder, run_id: str) -> None:
    """It is renamed first, so that a kill leaves no half of a run."""
    dropped = state.folder / "runs" / "dropped"
    remove_tree(dropped)
    state.run_folder(run_id).rename(dropped)
    remove_tree(dropped)
