"""Stop a command that would take the machine down, and end all that a command has started."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corral.sandbox.plan import Plan

MOST_PROCESSES = 1024


class Watchdog:
    """Counting what the command uses is slow, so each count waits until the whole machine's figure gives cause."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._forks = _figure("/proc/stat", "processes")
        self._memory = _available_memory()
        self._disks = {folder: _available_disk(folder) for folder in plan.most_disk}
        with suppress(PermissionError):  # Stay ahead of a fork bomb, where that is allowed.
            os.setpriority(os.PRIO_PROCESS, 0, -20)

    def complaint(self) -> str | None:
        forks = _figure("/proc/stat", "processes")
        if forks - self._forks > MOST_PROCESSES // 4:
            self._forks = forks
            if len(descendants()) > MOST_PROCESSES:  # The kernel's own limit does not bind root.
                return f"Stopped for starting over {MOST_PROCESSES} processes."
        most = self._plan.most_memory
        if most and self._memory - _available_memory() > most // 2 and sum(map(_memory_of, descendants())) > most:
            return f"Stopped for using over {most / 1e9:.1f} GB of memory, which is nearly all that was free."
        for folder, most in self._plan.most_disk.items():
            if self._disks[folder] - _available_disk(folder) > most:
                return f"Stopped because the disk has filled by over {most / 1e9:.1f} GB since the command started."
        return None


def end_descendants() -> None:
    """This process is their subreaper, so not even one that has detached gets away."""
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in descendants():
                    with suppress(OSError):
                        os.kill(pid, signal.SIGKILL)
                os.wait()


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            _, _, after_name = file.read().rpartition(b")")
            parent = int(after_name.split()[1])
            children.setdefault(parent, []).append(int(pid))
    found = children.pop(os.getpid(), [])
    for descendant in found:  # The list grows by each generation.
        found += children.pop(descendant, [])
    return found


def _figure(path: str, label: str) -> int:
    with open(path) as file:
        return int(file.read().partition(f"\n{label}")[2].split()[0])


def _available_memory() -> int:
    return 1024 * _figure("/proc/meminfo", "MemAvailable:")


def _memory_of(pid: int) -> int:
    """With pages that processes share divided among them."""
    with suppress(OSError, IndexError):
        return 1024 * _figure(f"/proc/{pid}/smaps_rollup", "Pss:")
    return 0


def _available_disk(folder: str) -> int:
    with suppress(OSError):
        status = os.statvfs(folder)
        return status.f_bavail * status.f_frsize
    return 1 << 62
