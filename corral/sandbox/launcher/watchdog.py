"""Stop a command that starts too many processes. The kernel's own limit does not bind root."""

import os
from contextlib import suppress

MOST_PROCESSES = 1024


class Watchdog:
    def __init__(self) -> None:
        self._forks_at_last_count = _forks_since_boot()
        with suppress(PermissionError):  # Stay ahead of a fork bomb, where that is allowed.
            os.setpriority(os.PRIO_PROCESS, 0, -20)

    def complaint(self) -> str | None:
        """Counting is slow, so it waits until the machine has forked often enough to matter."""
        if _forks_since_boot() - self._forks_at_last_count < MOST_PROCESSES // 4:
            return None
        self._forks_at_last_count = _forks_since_boot()
        return f"Stopped for starting over {MOST_PROCESSES} processes." if len(_ours()) > MOST_PROCESSES else None


def _forks_since_boot() -> int:
    with open("/proc/stat") as file:
        return int(file.read().partition("\nprocesses ")[2].split()[0])


def _ours() -> set[int]:
    """This process, its group and all their descendants."""
    parent_and_group = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            parent_and_group[int(pid)] = {int(field) for field in file.read().rpartition(b")")[2].split()[1:3]}
    ours = {os.getpid()}
    while more := {pid for pid, related in parent_and_group.items() if pid not in ours and related & ours}:
        ours |= more
    return ours
