"""File contents by their digest, each stored once."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from corral.text.reading import read_bytes
from corral.workspace.atomic import write_atomically


class Version(NamedTuple):
    """What stands at a path. Where nothing does, its version is None."""

    mode: int
    """All of st_mode: the kind and the permissions."""
    content: str = ""
    """A file's digest, or a link's target."""

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


def is_folder(version: Version | None) -> bool:
    return version is not None and stat.S_ISDIR(version.mode)


def digest_of(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


def measure(path: str) -> str:
    return digest_of(read_bytes(path))


def version_at(path: str, keep: Callable[[str], str] = measure) -> Version | None:
    """`keep` gives a file's digest, and may store the file on the way."""
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return Version(mode, os.readlink(path))
        return Version(mode, keep(path) if stat.S_ISREG(mode) else "")
    except (FileNotFoundError, NotADirectoryError):
        return None


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)

    @cached_property
    def digests(self) -> set[str]:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        return set(os.listdir(self._folder))

    def add(self, data: bytes) -> str:
        digest = digest_of([data])
        if digest not in self.digests:
            write_atomically(self._path(digest), [data])
            self.digests.add(digest)
        return digest

    def add_file(self, path: str) -> str:
        blocks = read_bytes(path)
        first, second = next(blocks, b""), next(blocks, b"")
        if not second:
            return self.add(first)
        digest = measure(path)
        if digest not in self.digests:
            # The copy is measured again, because the file may be changing as we read it.
            write_atomically(self._path("incoming"), read_bytes(path))
            digest = measure(self._path("incoming"))
            os.replace(self._path("incoming"), self._path(digest))
            self.digests.add(digest)
        return digest

    def read(self, digest: str) -> Iterator[bytes]:
        if digest not in self.digests:
            raise FileNotFoundError("no copy of it was kept")
        return read_bytes(self._path(digest))

    def size(self, digest: str) -> int | None:
        return os.path.getsize(self._path(digest)) if digest in self.digests else None

    def keep_only(self, wanted: set[str]) -> None:
        for digest in self.digests - wanted:
            os.unlink(self._path(digest))
        self.digests &= wanted

    def _path(self, digest: str) -> str:
        return f"{self._folder}{os.sep}{digest}"
