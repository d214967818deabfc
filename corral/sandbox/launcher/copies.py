"""Put a private copy in the place of a file that is shared.

The supervisor is not confined, and the command can swap a name for a link at any moment. So all of this works
through descriptors, and checks where each has really led.
"""

from __future__ import annotations

import errno
import os
import stat
from contextlib import contextmanager, suppress

from corral.sandbox.launcher import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

LARGEST_FILE = 1 << 30


class Folders:
    """`path in folders` says whether a path is one of them, or lies inside one."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._prefixes = tuple(f"{path}/" for path in paths)

    def __contains__(self, path: str) -> bool:
        return f"{path}/".startswith(self._prefixes)


def through(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


@contextmanager
def opened(real: str, flags: int = os.O_PATH) -> Iterator[int]:
    """Fails unless the path is free of links."""
    descriptor = os.open(real, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        if os.readlink(through(descriptor)) != real:
            raise OSError(errno.EACCES, "the path has changed")
        yield descriptor
    finally:
        os.close(descriptor)


def copy_over(real: str, source: int, unnamed: int | None = None) -> None:
    """Replace a file by a copy of `source`, made in a new file or in the `unnamed` one."""
    status = os.fstat(source)
    if status.st_size > LARGEST_FILE:
        raise OSError(errno.EFBIG, "too large to copy")
    with opened(os.path.dirname(real)) as folder:
        draft = f"{through(folder)}/.corral-copy.tmp"
        with suppress(FileNotFoundError):
            os.unlink(draft)
        if unnamed is None:
            copy = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        else:
            kernel.call("linkat", kernel.AT_FDCWD, through(unnamed), kernel.AT_FDCWD, draft, kernel.AT_SYMLINK_FOLLOW)
            copy = unnamed
        try:
            while os.sendfile(copy, source, None, LARGEST_FILE):
                pass
            with suppress(OSError):
                os.fchown(copy, status.st_uid, status.st_gid)
            os.fchmod(copy, stat.S_IMODE(status.st_mode))
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            os.rename(draft, f"{through(folder)}/{os.path.basename(real)}")
        except OSError:
            os.unlink(draft)
            raise
        finally:
            os.close(copy)
