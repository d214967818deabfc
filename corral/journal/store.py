"""A folder of file contents, each kept once: as a copy under its digest, or as a hard link under its inode key."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from corral.errors import Refusal
from corral.files.atomic import copy_into_place, link_into_place, replacing, write_atomically, write_new
from corral.journal.version import Content, Digest, InodeKey, Version, digest_of, digest_of_file, inode_key_of_file
from corral.text.reading import read_bytes

LARGEST_COPIED = 100_000_000


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = str(folder)
        self.has_copied = False
        """Whether it had to copy something that it was asked to link."""
        self._secrets: dict[str, bytes] = {}

    @cached_property
    def keys(self) -> set[str]:
        with suppress(FileExistsError):
            os.mkdir(self.folder, 0o700)
        return set(os.listdir(self.folder))

    def add(self, data: bytes) -> Digest:
        digest = digest_of([data])
        if digest not in self.keys:
            self._write(digest, data)
            self.keys.add(digest)
        return digest

    def add_file(self, path: str) -> Digest:
        blocks = read_bytes(path)
        first_block = next(blocks, b"")
        if not next(blocks, b""):
            return self.add(first_block)
        digest = digest_of_file(path)
        if digest not in self.keys:
            incoming = self._path("incoming")
            write_atomically(incoming, read_bytes(path))
            digest = digest_of_file(incoming)  # The file may have changed while it was read.
            os.replace(incoming, self._path(digest))
            self.keys.add(digest)
        return digest

    def add_secret(self, path: str) -> Digest:
        """It stays in memory, and is never written to the store."""
        data = b"".join(read_bytes(path))
        digest = digest_of([data])
        self._secrets[digest] = data
        return digest

    def add_link(self, path: str, key: Content, may_copy: bool = True) -> None:
        if key in self.keys:
            return
        try:
            os.link(path, self._path(key))
        except OSError:  # Another file system, or one without hard links.
            if not may_copy:
                raise
            copy_into_place(path, self._path(key))
            self.has_copied = True
        self.keys.add(key)

    def add_from(self, other: "Store", key: Content) -> None:
        if key in other.keys:
            self.add_link(other._path(key), key)

    def back_up(self, path: str, version: Version) -> bool:
        """Make sure of a verified copy of a file that is about to go. False if the file is no longer that version."""
        key = version.content
        if not self.is_intact(key):
            self.discard([key])
            if version.is_hard_linked:
                self.add_link(path, key)
            else:
                self.add_file(path)
        key_of = inode_key_of_file if version.is_hard_linked else digest_of_file
        return key_of(path) == key and self.is_intact(key)

    def restore(self, version: Version, path: str) -> None:
        permissions = stat.S_IMODE(version.mode)
        if not version.is_hard_linked:
            write_atomically(path, self.read(version.content), permissions)
            return
        stored = self._path(version.content)
        try:
            link_into_place(stored, path)
        except OSError:
            copy_into_place(stored, path)
        if os.lstat(path).st_mode != version.mode:
            os.chmod(path, permissions)

    def read(self, key: Content) -> Iterator[bytes]:
        if key in self._secrets:
            return iter([self._secrets[key]])
        return read_bytes(self._path(key))

    def read_whole(self, key: Content) -> bytes:
        return b"".join(self.read(key))

    def size(self, key: str) -> int:
        """0 if it is not there."""
        with suppress(OSError):
            return os.lstat(self._path(key)).st_size
        return 0

    def is_intact(self, key: Content) -> bool:
        with suppress(OSError, Refusal):
            if isinstance(key, InodeKey):  # The inode is not compared, because a copy may have replaced the link.
                status = os.lstat(self._path(key))
                return status.st_size == key.stamp.size and status.st_mtime_ns == key.stamp.mtime
            return digest_of(self.read(key)) == key
        return False

    def same(self, one: Version, other: Version) -> bool:
        """The same bytes can have a digest and any number of inode keys."""
        return one == other or (one.mode == other.mode and self._comparable(one) == self._comparable(other))

    def discard(self, keys: Iterable[str]) -> None:
        for key in self.keys.intersection(keys):
            os.unlink(self._path(key))
            self.keys.remove(key)

    def _comparable(self, version: Version) -> Content:
        if version.is_hard_linked and self.is_intact(version.content):
            return digest_of(self.read(version.content))
        return version.content

    def _write(self, digest: str, data: bytes) -> None:
        # With one draft name for all, and no owner or mode to set, this is a quarter quicker than write_atomically.
        with replacing(self._path(digest), self._path("draft")) as draft:
            write_new(draft, [data])

    def _path(self, key: str) -> str:
        return f"{self.folder}{os.sep}{key}"


class TemporaryStore(Store):
    """For a dry run, whose snapshot ends with it. Small contents are packed into one file, which is far quicker."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._pack = tempfile.TemporaryFile(dir=folder.parent)  # noqa: SIM115
        self._spans: dict[str, range] = {}
        self._end = 0

    def discard(self, keys: Iterable[str]) -> None:
        """The whole folder is removed when the run ends."""

    def _write(self, digest: str, data: bytes) -> None:
        start = self._end
        self._end += self._pack.write(data)
        self._spans[digest] = range(start, self._end)

    def _path(self, key: str) -> str:
        """A packed content is given a file of its own when it is first asked for."""
        if key in self._spans:
            span = self._spans.pop(key)
            self._pack.seek(span.start)
            data = self._pack.read(len(span))
            self._pack.seek(self._end)
            super()._write(key, data)
        return super()._path(key)
