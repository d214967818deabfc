"""Shared memory at the basic level, where a command must get at none but its own, and must leave none behind.

The supervisor makes each System V segment, attaches it and marks it as removed. So the kernel frees it however the
command ends. POSIX segments are files: the supervisor lists the new ones, and the launcher removes them.
"""

import errno
import os
from contextlib import suppress

from corral.sandbox.launcher import kernel
from corral.sandbox.launcher.caller import Caller, as_int

FOLDER = "/dev/shm"


def remove_listed_files(listing: int) -> None:
    for path in os.pread(listing, os.fstat(listing).st_size, 0).split(b"\0"):
        with suppress(OSError):
            os.unlink(path)


class SharedMemory:
    def __init__(self) -> None:
        self._by_key: dict[int, int] = {}
        self._addresses: dict[int, int] = {}
        """Where the supervisor has attached each segment."""

    def get(self, caller: Caller, key: int, size: int, flags: int) -> int:
        if key != kernel.IPC_PRIVATE and self._by_key.get(key) in self._addresses:
            if flags & kernel.IPC_EXCL:
                raise OSError(errno.EEXIST, "the key is taken")
            return self._by_key[key]
        if key != kernel.IPC_PRIVATE and not flags & kernel.IPC_CREAT:
            raise OSError(errno.ENOENT, "no such key")
        segment = kernel.call("shmget", kernel.IPC_PRIVATE, size, 0o600)
        try:
            self._addresses[segment] = kernel.call("shmat", segment, None, 0)
        finally:
            kernel.call("shmctl", segment, kernel.IPC_RMID, None)
        self._by_key[key] = segment
        return segment

    def use(self, caller: Caller, segment: int, request: int | None = None) -> int | None:
        segment = as_int(segment)
        if segment not in self._addresses:
            raise OSError(errno.EINVAL, "not the command's own")
        if request == kernel.IPC_RMID:
            return kernel.call("shmdt", self._addresses.pop(segment))
        return None
