"""What stands at a path: its mode, and what identifies its content."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from corral.journal.stamp import Stamp
from corral.text.reading import read_bytes


class Content(str):
    """Each subclass is one way to identify content. Its text is what the records hold."""

    __slots__ = ()


class Digest(Content):
    """The SHA-256 of a file. A store holds a copy under this key."""

    __slots__ = ()


class InodeKey(Content):
    """A file's inode, size and mtime. A store holds a hard link under this key.

    A write in place reaches that link too. It changes the size or the mtime, so it is noticed.
    """

    __slots__ = ()

    @classmethod
    def of(cls, stamp: Stamp) -> "InodeKey":
        return cls(f"{stamp.inode}_{stamp.size}_{stamp.mtime}")

    @staticmethod
    def matches(stored_key: str) -> bool:
        return "_" in stored_key

    @property
    def stamp(self) -> Stamp:
        return Stamp(stat.S_IFREG, *map(int, self.split("_")))


class LinkTarget(Content):
    """Where a symbolic link leads."""


class Unknown(Content):
    """What a killed command left in a file that has been changed again since."""


UNKNOWN = Unknown("unknown")


class Version(NamedTuple):
    mode: int
    """All of st_mode: the file's type and its permissions."""
    content: Content = Content()
    """Empty, except for a regular file or a symbolic link."""

    @classmethod
    def from_json(cls, stored: Any) -> "Version":
        if not stored:
            return ABSENT
        mode, text = stored
        if stat.S_ISLNK(mode):
            return cls(mode, LinkTarget(text))
        if not stat.S_ISREG(mode):
            return cls(mode)
        if text == UNKNOWN:
            return cls(mode, UNKNOWN)
        return cls(mode, InodeKey(text) if InodeKey.matches(text) else Digest(text))

    def __bool__(self) -> bool:
        return self.mode != 0

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_unknown(self) -> bool:
        return isinstance(self.content, Unknown)

    @property
    def is_hard_linked(self) -> bool:
        return isinstance(self.content, InodeKey)


ABSENT = Version(0)
"""Nothing is at the path. It is the only version that is false."""


def digest_of(blocks: Iterable[bytes]) -> Digest:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return Digest(digest.hexdigest())


def digest_of_file(path: str) -> Digest:
    return digest_of(read_bytes(path))


def inode_key_of_file(path: str) -> InodeKey:
    status = os.lstat(path)
    return InodeKey.of(Stamp(status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns))


def version_at(path: str, key_of: Callable[[str], Content] = digest_of_file) -> Version:
    """`key_of` is asked about a regular file, and may also store it."""
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return Version(mode, LinkTarget(os.readlink(path)))
        if stat.S_ISREG(mode):
            return Version(mode, key_of(path))
        return Version(mode)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
