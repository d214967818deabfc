"""System V shared memory at the basic level, where a command must get at no segment but its own.

The supervisor makes each segment, attaches it and marks it as removed. So the kernel frees it however the command ends.
"""

import errno

from corral.sandbox.launcher import kernel
from corral.sandbox.launcher.caller import Caller, as_int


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
