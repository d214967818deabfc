"""The part of a file's stat that tells, without reading it, whether it has changed."""

from typing import NamedTuple

SECOND = 10**9
UNSETTLED = -1
"""In place of a ctime that is too recent to trust. It matches no scan, so the path is read again."""


class Stamp(NamedTuple):
    """A folder's has only the mode. Times are in nanoseconds."""

    mode: int = 0
    inode: int = 0
    size: int = 0
    mtime: int = 0
    ctime: int = 0


class Stamps(dict[str, tuple[int, ...]]):
    """By path. They are held as plain tuples, which the garbage collector skips: a large scan is a fifth quicker."""

    def of(self, name: str) -> Stamp:
        """All zeros for a path that is not here."""
        return Stamp(*self.get(name, ()))


def is_settled(changed_at: int, scanned_at: int) -> bool:
    """A file can change again within one tick of the file system's clock, and keep its stamp."""
    has_whole_seconds = changed_at % SECOND == 0
    tick = 2 * SECOND if has_whole_seconds else SECOND // 50
    return changed_at < scanned_at - tick
