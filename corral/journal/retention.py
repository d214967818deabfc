"""Which runs are kept, and in what order they count."""

import calendar
import os
from contextlib import suppress

from corral.errors import StateError
from corral.journal.journal import Journal
from corral.journal.sealed_log import read_seal
from corral.journal.state_folder import StateFolder
from corral.workspace.tree import remove_tree

RUNS_KEPT = 50
BYTES_KEPT = 2_000_000_000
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


def prune(journal: Journal) -> None:
    """At the end of a run: keep the latest runs that changed something, within a size, and as many of the others."""
    state = journal.state
    with suppress(OSError, StateError):
        if journal.made:
            with os.scandir(journal.folder / "objects") as objects:
                journal.log.commit(bytes=sum(entry.stat().st_size for entry in objects))
    if not journal.made and len(state.run_ids()) <= RUNS_KEPT:
        return
    changing = idle = size = 0
    for run_id in latest_first(state):
        with suppress(StateError):  # A later release's run is for that release to drop.
            seal = read_seal(state.run_folder(run_id))
            if seal.get("changed", not seal):
                changing, size = changing + 1, size + seal.get("bytes", 0)
                is_old = changing > RUNS_KEPT or (changing > 1 and size > BYTES_KEPT)
            else:
                is_old = (idle := idle + 1) > RUNS_KEPT
            if is_old:
                state.run_folder(run_id).rename(dropped := state.folder / "runs" / f"dropped-{run_id}")
                remove_tree(dropped)
