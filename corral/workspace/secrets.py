"""Which files are secret. docs/safety.md states the rule."""

import itertools
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from corral.errors import Refusal
from corral.text.reading import read_blocks
from corral.workspace.kinds import Kind, folder_kind
from corral.workspace.listing import MOST_ENTRIES
from corral.workspace.tree import walk

SETTINGS = re.compile(
    r"\.env([._~-].*)?|.*\.env|\.envrc|\.(net|npm|pypi)rc|\.git-credentials|\.pgpass|id_[a-z0-9]*(sa|25519)(_sk)?"
)
KEYS = re.compile(
    r".*\.(key|p12|pfx|jks|ppk|tfstate)|credentials|client_secret.*\.json|service[_-]?account.*\.json"
    r"|(credentials|secrets)\.(json|toml|ya?ml)"
)
MAYBE_KEYS = (".pem", "key", "_rsa", "_ed25519")
SAMPLES = (".example", ".sample", ".template", ".dist", "example.env", "sample.env", ".pub")
SECRET_FOLDERS = {".aws", ".gnupg", ".kube", ".ssh"}
TEST_FOLDERS = {"fixtures", "test", "testdata", "tests"}
GIT_CREDENTIAL = re.compile(r"(?<=://)[^/@\s]{8,}(?=@)|(?<=extraheader = ).+")
SHORTEST_LINE = 12


@cache
def _by_name(name: str) -> bool | None:
    """Whether a file of this name is secret. None: only if it holds a private key."""
    *folders, base = name.lower().split("/")
    if base.endswith(SAMPLES) or ".git" in folders:
        return False
    if SETTINGS.fullmatch(base) or not SECRET_FOLDERS.isdisjoint(folders):
        return True
    if not TEST_FOLDERS.isdisjoint(folders):
        return False
    return True if KEYS.fullmatch(base) else None if base.endswith(MAYBE_KEYS) else False


class Secrets:
    """Knows a secret by its name, and by its inode under any other name."""

    def __init__(self, root: Path, opened: Collection[str] = ()) -> None:
        self._root = root
        self.opened = frozenset(opened)
        """Secrets that the user lets the model read. It still cannot change them."""
        self._known: set[str] = set()
        """Cutting the link that made a file secret does not open it."""

    def named(self, name: str) -> bool:
        verdict = _by_name(name)
        return "PRIVATE KEY" in self._start_of(name) if verdict is None else verdict

    def covers(self, name: str) -> bool:
        if self.named(name):
            return True
        try:
            status = os.lstat(os.path.join(self._root, name))
        except OSError:
            return False
        return status.st_ino in (self._inodes if status.st_nlink > 1 else self._linked_inodes)

    def hides(self, name: str) -> bool:
        return name not in self.opened and self.covers(name)

    def among(self, files: Mapping[str, tuple[int, ...]]) -> list[str]:
        """The secrets in a fresh scan, whose values start with the mode and the inode."""
        self._inodes = self._linked_inodes = self._inodes_of(files)
        if not self._inodes:
            return []
        found = [name for name, stamp in files.items() if stamp[1] in self._inodes and stat.S_ISREG(stamp[0])]
        self._known.update(found)
        return found

    def lines(self, names: Iterable[str]) -> list[str]:
        """What to mask of these files: git can print one that was committed."""
        lines = [line.strip() for name in names for line in self._start_of(name).split("\n")]
        lines = [line for line in lines if len(line) >= SHORTEST_LINE and not line.startswith("#")]
        return lines + GIT_CREDENTIAL.findall(self._start_of(".git/config"))

    @cached_property
    def _inodes(self) -> set[int]:
        return self._inodes_of(name for name, _ in self._entries())

    @cached_property
    def _linked_inodes(self) -> set[int]:
        """Much quicker to find, and enough for a file with no second hard link."""
        return self._inodes_of(name for name, entry in self._entries() if entry.is_symlink())

    def _entries(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        found = walk(self._root, lambda name, entry: folder_kind(entry.path) is Kind.PROJECT)
        return itertools.islice(found, MOST_ENTRIES)

    def _inodes_of(self, names: Iterable[str]) -> set[int]:
        inodes = set()
        for name in names:
            if name in self._known or (_by_name(name) is not False and self.named(name)):
                with suppress(OSError):
                    status = os.stat(self._root / name)  # A link with a secret name makes its target secret.
                    if stat.S_ISREG(status.st_mode):
                        inodes.add(status.st_ino)
        return inodes

    def _start_of(self, name: str) -> str:
        try:
            return next(read_blocks(os.path.realpath(self._root / name)))
        except (OSError, Refusal):
            return ""
