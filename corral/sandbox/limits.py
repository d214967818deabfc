"""How much of the machine one command may use. The launcher's watchdog holds it to that."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

MEMORY_SHARE = 0.85
DISK_SHARE = 0.9
MOST_DISK = 50_000_000_000


def most_memory() -> int:
    """A share of what is free on the machine, or in the container."""
    free = []
    with suppress(OSError, IndexError):
        free.append(1024 * int(re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0]))
    with suppress(OSError, ValueError):
        free.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(MEMORY_SHARE * min(free, default=0))


def most_disk(folders: Iterable[str]) -> dict[str, int]:
    by_device = {os.stat(folder).st_dev: folder for folder in folders}
    return {folder: min(MOST_DISK, int(DISK_SHARE * shutil.disk_usage(folder).free)) for folder in by_device.values()}
