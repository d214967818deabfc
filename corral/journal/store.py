"""File contents, each kept once: as a copy under its digest, or as a hard link under its inode, size and time."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from corral.errors import Refusal
from corral.files.atomic import copy_into_place, link_into_place, write_atomically
from corral.text.reading import read_bytes

LARGEST_COPIED = 100_000_000
UNKNOWN = "unknown"
"""In place of a key: what a killed command left in a file that has been changed again since."""


class Version(NamedTuple):
    """What stands at a path. Where nothing does, its version is None."""

    mode: int
    """All of st_mode: the kind and the permissions."""
    content: str = ""
    """A file's key in a store, or a link's target."""

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_unknown(self) -> bool:
        return self.is_file and self.content == UNKNOWN

    @property
    def is_hard_linked(self) -> bool:
        return self.is_file and "_" in self.content


def is_folder(version: Version | None) -> bool:
    return version is not None and stat.S_ISDIR(version.mode)


def link_key(inode: int, size: int, mtime: int) -> str:
    """A write in place reaches the stored link too. It moves the size or the time, and so shows."""
    return f"{inode}_{size}_{mtime}"


def link_key_of(path: str) -> str:
    status = os.lstat(path)
    return link_key(status.st_ino, status.st_size, status.st_mtime_ns)


def digest_of(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


def digest_of_file(path: str) -> str:
    return digest_of(read_bytes(path))


def version_at(path: str, key: Callable[[str], str] = digest_of_file) -> Version | None:
    """`key` gives a file's key, and may store the file on the way."""
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return Version(mode, os.readlink(path))
        return Version(mode, key(path) if stat.S_ISREG(mode) else "")
    except (FileNotFoundError, NotADirectoryError):
        return None


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = str(folder)
        self.in_memory: dict[str, bytes] = {}
        """Secrets, which are never written among the records."""
        self.has_copied = False
        """Whether it had to copy something that it was asked to link."""

    @cached_property
    def keys(self) -> set[str]:
        with suppress(FileExistsError):
            os.mkdir(self.folder, 0o700)
        return set(os.listdir(self.folder))

    def add(self, data: bytes) -> str:
        digest = digest_of([data])
        if digest not in self.keys:
            write_atomically(self._path(digest), [data])
            self.keys.add(digest)
        return digest

    def add_file(self, path: str) -> str:
        blocks = read_bytes(path)
        first = next(blocks, b"")
        second = next(blocks, b"")
        if not second:
            return self.add(first)
        digest = digest_of_file(path)
        if digest not in self.keys:
            # The copy is measured again, because the file may be changing as we read it.
            write_atomically(self._path("incoming"), read_bytes(path))
            digest = digest_of_file(self._path("incoming"))
            os.replace(self._path("incoming"), self._path(digest))
            self.keys.add(digest)
        return digest

    def add_secret(self, path: str) -> str:
        data = b"".join(read_bytes(path))
        self.in_memory[digest := digest_of([data])] = data
        return digest

    def link(self, path: str, key: str, or_copy: bool = True) -> str:
        if key not in self.keys:
            self.has_copied |= not _link(path, self._path(key), or_copy)
            self.keys.add(key)
        return key

    def take_from(self, other: "Store", key: str) -> None:
        if key in other.keys:
            self.link(other._path(key), key)

    def restore(self, version: Version, path: str) -> None:
        if not version.is_hard_linked:
            write_atomically(path, self.read(version.content), stat.S_IMODE(version.mode))
            return
        try:
            link_into_place(self._path(version.content), path)
        except OSError:
            copy_into_place(self._path(version.content), path)
        if os.lstat(path).st_mode != version.mode:
            os.chmod(path, stat.S_IMODE(version.mode))

    def hold(self, path: str, version: Version) -> bool:
        """Make sure of a verified copy of a file that is about to go. False if the file is no longer that version."""
        key = version.content
        if not self.is_intact(key):
            self.discard([key])
            if version.is_hard_linked:
                self.link(path, key)
            else:
                self.add_file(path)
        is_unchanged = key == (link_key_of(path) if version.is_hard_linked else digest_of_file(path))
        return is_unchanged and self.is_intact(key)

    def read(self, key: str) -> Iterator[bytes]:
        return iter([self.in_memory[key]]) if key in self.in_memory else read_bytes(self._path(key))

    def size(self, key: str) -> int | None:
        with suppress(OSError):
            return os.lstat(self._path(key)).st_size
        return None

    def size_of(self, version: Version) -> int | None:
        return int(version.content.split("_")[1]) if version.is_hard_linked else self.size(version.content)

    def is_intact(self, key: str) -> bool:
        with suppress(OSError, Refusal):
            if "_" in key:
                return link_key_of(self._path(key)).partition("_")[2] == key.partition("_")[2]
            return digest_of(self.read(key)) == key
        return False

    def same(self, one: Version | None, other: Version | None) -> bool:
        """One content can have several keys, if it was held by links."""
        if one == other or not (one and other and one.mode == other.mode):
            return one == other
        return (one.is_hard_linked or other.is_hard_linked) and self._digest(one) == self._digest(other)

    def discard(self, keys: Iterable[str]) -> None:
        for key in self.keys.intersection(keys):
            os.unlink(self._path(key))
            self.keys.remove(key)

    def _digest(self, version: Version) -> str:
        key = version.content
        return digest_of_file(self._path(key)) if version.is_hard_linked and self.is_intact(key) else key

    def _path(self, key: str) -> str:
        return f"{self.folder}{os.sep}{key}"


class PassingStore(Store):
    """For a snapshot that ends with its run. Small contents share one nameless file, which is far quicker."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._pack = tempfile.TemporaryFile(dir=folder.parent)  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}
        self._end = 0

    def add(self, data: bytes) -> str:
        digest = digest_of([data])
        if digest not in self.keys:
            self._places[digest] = self._end, len(data)
            self._end += self._pack.write(data)
            self.keys.add(digest)
        return digest

    def discard(self, keys: Iterable[str]) -> None:
        """It all goes with the run."""

    def _path(self, key: str) -> str:
        """What is asked for gets a file of its own."""
        if place := self._places.pop(key, None):
            self._pack.seek(place[0])
            data = self._pack.read(place[1])
            self._pack.seek(self._end)
            write_atomically(super()._path(key), [data])
        return super()._path(key)


def _link(source: str, target: str, or_copy: bool) -> bool:
    try:
        os.link(source, target)
    except FileNotFoundError:
        raise
    except OSError:  # Another file system, or one without hard links.
        if not or_copy:
            raise
        copy_into_place(source, target)
        return False
    return True
