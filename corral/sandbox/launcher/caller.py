"""A system call that seccomp has stopped, and the process that waits in it."""

from __future__ import annotations

import errno
import fcntl
import os
import struct

from corral.sandbox.launcher import kernel

PATH_MAX = 4096
NOTIFICATION = struct.Struct("QIIiIQ6Q")
RESPONSE = struct.Struct("QqiI")
OWN_PROC = {
    "/proc/self/": "",
    "/proc/thread-self/": "",
    "/dev/fd/": "fd/",
    "/dev/stdin": "fd/0",
    "/dev/stdout": "fd/1",
    "/dev/stderr": "fd/2",
}
"""Paths that mean something else to each process, and what they are in its folder of /proc."""


class Caller:
    def __init__(self, listener: int) -> None:
        """Waits for the next call."""
        notification = bytearray(NOTIFICATION.size)
        fcntl.ioctl(listener, kernel.SECCOMP_IOCTL_NOTIF_RECV, notification)
        self._listener = listener
        self._id, pid, _, self.number, _, _, *self.arguments = NOTIFICATION.unpack(notification)
        self._proc = f"/proc/{pid}"

    def read(self, address: int, size: int) -> bytes:
        memory = os.open(f"{self._proc}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            raise OSError(errno.EFAULT, "bad address") from None
        finally:
            os.close(memory)

    def write(self, address: int, data: bytes) -> None:
        with open(f"{self._proc}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, address)

    def path(self, at: int, address: int) -> str:
        """The path at this address, as the supervisor must spell it. `at` is the folder that it starts from."""
        given = self.read(address, PATH_MAX).partition(b"\0")[0] if address else b""
        return self.absolute(at, given.decode(errors="surrogateescape"))

    def absolute(self, at: int, given: str) -> str:
        if not given.startswith("/"):
            start = f"{self._proc}/cwd" if as_int(at) == kernel.AT_FDCWD else self.descriptor(at)
            return f"{os.readlink(start)}/{given}" if given else start
        if given.startswith(("/proc/", "/dev/")):
            for theirs, ours in OWN_PROC.items():
                if given.startswith(theirs):
                    return f"{self._proc}/{ours}{given.removeprefix(theirs)}"
        return given

    def descriptor(self, number: int) -> str:
        """A path that leads to what the process has open under this number."""
        return f"{self._proc}/fd/{as_int(number)}"

    def flags_of(self, number: int) -> int:
        return self._octal(f"fdinfo/{as_int(number)}", "flags")

    def umask(self) -> int:
        return self._octal("status", "Umask")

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
        fcntl.ioctl(self._listener, kernel.SECCOMP_IOCTL_NOTIF_SEND, RESPONSE.pack(self._id, value or 0, -error, flags))

    def _octal(self, file: str, label: str) -> int:
        with open(f"{self._proc}/{file}", "rb") as lines:
            _, _, after_label = lines.read().partition(f"\n{label}:".encode())
        return int(after_label.split()[0], 8)


def as_int(argument: int) -> int:
    """The kernel reads only the low half of an int argument."""
    return (argument & 0x7FFFFFFF) - (argument & 0x80000000)
