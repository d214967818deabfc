"""Put a private copy in the place of something that is shared, just before a command changes it.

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
    from collections.abc import Iterator, Sequence

LARGEST_FILE = 1 << 30


def within(path: str, folders: Sequence[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def through(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


@contextmanager
def opened(real: str, flags: int = os.O_PATH) -> Iterator[int]:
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
        if unnamed is not None:
            kernel.call("linkat", kernel.AT_FDCWD, through(unnamed), kernel.AT_FDCWD, draft, kernel.AT_SYMLINK_FOLLOW)
        copy = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600) if unnamed is None else unnamed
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


def unlink_from_caches(path: str, home: str, caches: Sequence[str], to_the_end: bool) -> None:
    """In the private home a cache is a folder of links to the real one's entries.

    Each link on the way to `path` becomes such a folder in turn. With `to_the_end` so does the last, or a copy.
    """
    place = home
    parts = path[len(home) + 1 :].split("/")
    for number, part in enumerate(parts, 1):
        place = f"{place}/{part}"
        if not os.path.islink(place):
            continue
        if not within(real := os.path.realpath(place), caches):
            return
        if os.path.isdir(real):
            if number < len(parts) or to_the_end:
                _expand(place, real)
        elif to_the_end and os.path.isfile(real):
            with opened(real, os.O_RDONLY) as source:
                copy_over(place, source)


def _expand(place: str, real: str) -> None:
    with opened(os.path.dirname(place)) as folder:
        draft = f".corral-{os.urandom(4).hex()}"
        os.mkdir(draft, dir_fd=folder)
        with opened(f"{os.path.dirname(place)}/{draft}") as new:
            for name in os.listdir(real):
                os.symlink(f"{real}/{name}", name, dir_fd=new)
        kernel.call("renameat2", folder, draft, folder, os.path.basename(place), kernel.RENAME_EXCHANGE)
        os.unlink(draft, dir_fd=folder)
