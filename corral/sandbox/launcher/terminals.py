"""Pseudo-terminals at the basic level. The user's own are in /dev/pts too, so Landlock keeps that folder closed."""

import fcntl
import os
import struct

from corral.sandbox.launcher import kernel
from corral.sandbox.launcher.copies import through

MULTIPLEXERS = ("/dev/ptmx", "/dev/pts/ptmx")


class Terminals:
    def __init__(self) -> None:
        self._own: dict[str, int] = {}
        """By path, a handle on each that the command has made. It stops working before its number is used again."""

    def open(self, real: str, flags: int) -> int | None:
        """Returns a descriptor if the path is a new terminal or one of the command's."""
        flags = flags & (os.O_ACCMODE | os.O_NONBLOCK) | os.O_NOCTTY
        if real in self._own:
            return os.open(through(self._own[real]), flags)
        if real not in MULTIPLEXERS:
            return None
        master = os.open(real, flags)
        (number,) = struct.unpack("I", fcntl.ioctl(master, kernel.TIOCGPTN, bytes(4)))
        path = f"/dev/pts/{number}"
        if path in self._own:
            os.close(self._own[path])
        self._own[path] = os.open(path, os.O_PATH)
        return master
