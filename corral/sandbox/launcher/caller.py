"""A system call that seccomp has stopped, and the process that waits in it."""

from __future__ import annotations

import errno
import fcntl
import os
import struct

from corral.sandbox.launcher import kernel

PATH_MAX = 4096
NOTIFICATION = struct.Struct("QIIiIQ6Q")
OWN_PROC = {"/proc/self/": "", "/proc/thread-self/": "", "/dev/fd/": "fd/", "/dev/stdin": "fd/0"}


class Caller:
    def __init__(self, listener: int) -> None:
        """Waits for the next one."""
        fcntl.ioctl(listener, kernel.SECCOMP_IOCTL_NOTIF_RECV, notification := bytearray(NOTIFICATION.size))
        self._listener = listener
        self._id, self.pid, _, self.number, _, _, *self.arguments = NOTIFICATION.unpack(notification)

    def read(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            raise OSError(errno.EFAULT, "bad address") from None
        finally:
            os.close(memory)

    def path(self, at: int, address: int) -> str:
        """A path that leads here to where the given one leads there."""
        return self.from_here(at, os.fsdecode(self.read(address, PATH_MAX).partition(b"\0")[0]) if address else "")

    def from_here(self, at: int, given: str) -> str:
        if not given.startswith("/"):
            at = as_int(at)
            start = f"/proc/{self.pid}/cwd" if at == kernel.AT_FDCWD else f"/proc/{self.pid}/fd/{at}"
            return f"{start}/{given}" if given else start
        for theirs, ours in OWN_PROC.items():
            if given.startswith(theirs):
                return f"/proc/{self.pid}/{ours}{given[len(theirs) :]}"
        return given

    def octal(self, file: str, label: str) -> int:
        with open(f"/proc/{self.pid}/{file}", "rb") as lines:
            return int(lines.read().partition(f"\n{label}:".encode())[2].split()[0], 8)

    def give(self, descriptor: int, flags: int, as_number: int | None = None) -> int:
        """Move a descriptor of ours into the process. Returns its number there."""
        how = 0 if as_number is None else kernel.SECCOMP_ADDFD_FLAG_SETFD
        request = struct.pack("QIIII", self._id, how, descriptor, as_number or 0, flags & os.O_CLOEXEC)
        try:
            return int(fcntl.ioctl(self._listener, kernel.SECCOMP_IOCTL_NOTIF_ADDFD, bytearray(request)))
        finally:
            os.close(descriptor)

    def answer(self, value: int | None, error: int = 0) -> None:
        """With no value and no error, the call goes on into the kernel."""
        flags = kernel.SECCOMP_USER_NOTIF_FLAG_CONTINUE if value is None and not error else 0
        fcntl.ioctl(
            self._listener, kernel.SECCOMP_IOCTL_NOTIF_SEND, struct.pack("QqiI", self._id, value or 0, -error, flags)
        )


def as_int(argument: int) -> int:
    """The kernel reads only the low half of an int argument."""
    return (argument & 0x7FFFFFFF) - (argument & 0x80000000)
