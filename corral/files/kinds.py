"""The one place that says what kind of file a path is. docs/safety.md has what follows from each kind."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from corral.files.folder_marks import has_cache_tag, holds_build_output, holds_cache, holds_packages
from corral.files.ignore import IgnoreRules
from corral.files.paths import matcher, parents
from corral.files.repository import Repository
from corral.files.secrets import Secrets

TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|testing)/"
    r"|(^|/)(tests?|conftest|test_[^/]*)\.\w+$"
    r"|[._](test|spec)s?\.\w+$|Tests?\.\w+$"
)
TEST_DATA = re.compile(
    r"(^|/)(__\w*(snapshots|fixtures|mocks)__|fixtures?|goldens?|test[-_]?(data|cases|files|fixtures))/"
    r"|\.(snap|snapshot|ambr|golden|approved|expected)(\.\w+)?$"
)
OTHER_TESTS = re.compile(
    r"(^|/)(e2e|t|expected|[\w.-]+[._-][Tt]ests)/"
    r"|(^|/)(unit|prop|doc|integration)tests?(/|\.\w+$)"
    r"|(^|/)test-[^/]*\.\w+$|[-_](unit)?tests?\.\w+$|\.(bats|t)$"
)


class Kind(StrEnum):
    WORK = "work"
    """What git would show."""
    IGNORED = "ignored"
    INSTALLED = "installed"
    BUILD = "build"
    """In an ignored folder that a build tool writes into. The user may keep other things there."""
    CACHE = "cache"
    """In a folder that is declared to be a cache. These alone are not held for undo."""
    SECRET = "secret"
    GIT = "git"
    PROTECTED = "protected"


IGNORED_KINDS = (Kind.IGNORED, Kind.BUILD, Kind.CACHE)


class Folder(NamedTuple):
    prefix: str
    """Its name with a final slash, or nothing for the root."""
    kind: Kind
    area: str
    """The topmost folder of the same kind, if that kind is not work."""
    rules: IgnoreRules


class Kinds:
    def __init__(self, root: Path, repository: Repository | None, secrets: Secrets, protected: Sequence[str] = ()):
        self.root = root
        self.repository = repository
        self.secrets = secrets
        self.protected = protected
        self.installed: set[str] = set()
        """Folders of packages. They are remembered, because a command may delete the marks that they are known by."""
        self._is_protected = matcher(protected)
        self._from_top = repository.prefix if repository else ""
        """The workspace's path from the top of the repository, which is where git's paths start."""
        self._folders: dict[str, Folder] = {}

    def of(self, name: str, is_folder: bool = False) -> Kind:
        """`name` is a path from the workspace's root. `base`, here and below, is the last part of one."""
        parent, _, base = name.rpartition("/")
        folder = self.folder(parent)
        kind = self.folder(name).kind if is_folder else self.of_file(folder, base)
        if folder.kind is Kind.INSTALLED:  # What packages call tests or keys is not the user's.
            return Kind.PROTECTED if self._is_protected(folder.area) else kind
        if kind is Kind.GIT:
            return kind
        if not is_folder and self.secrets.covers(name):
            return Kind.SECRET
        if folder.kind is Kind.BUILD:  # It has copies of tests/, and the build must be able to write those.
            name = folder.area
        return Kind.PROTECTED if self._is_protected(name) else kind

    def of_file(self, folder: Folder, base: str) -> Kind:
        """The kind that a file's place gives it, whether or not it is also secret or protected."""
        if folder.kind not in (Kind.WORK, Kind.IGNORED):
            return folder.kind
        if base.lower() == ".git":
            return Kind.GIT
        path = self._from_top + folder.prefix + base
        if folder.kind is Kind.WORK and not folder.rules.ignores(path, base):
            return Kind.WORK
        return Kind.WORK if self.repository and path in self.repository.tracked else Kind.IGNORED

    def area(self, name: str) -> str:
        """The folder of packages, of ignored data or of git's that a path belongs to. Else the path itself."""
        return self.folder(name.rpartition("/")[0]).area or name

    def has_tracked_files(self, folder: str) -> bool:
        return bool(self.repository and self._from_top + folder in self.repository.tracked_folders)

    def folder(self, name: str, entries: Collection[str] | None = None) -> Folder:
        """A caller that has listed the folder gives its `entries`, so that it is not listed twice."""
        if name not in self._folders:
            if name.rpartition("/")[0] not in self._folders:
                for above in reversed([*parents(name)]):  # From the top, so that no depth is too much for the stack.
                    self.folder(above)
            if entries is None:
                entries = [entry.name for entry in _listed(f"{self.root}/{name}")]
            self._folders[name] = self._classify(name, entries)
        return self._folders[name]

    def refresh(self) -> None:
        """Look again from now on: ignore rules and folders may have changed."""
        self._folders = {}

    def walk(self, start: str, enter: Callable[[Folder], bool]) -> Iterator[tuple[Folder, list[os.DirEntry[str]]]]:
        """Each folder that `enter` chooses, with its entries. One that the caller removes from those is skipped."""
        names = [start]
        while names:
            name = names.pop()
            entries = _listed(f"{self.root}/{name}")
            folder = self.folder(name, [entry.name for entry in entries])
            if enter(folder):
                yield folder, entries
                names += [folder.prefix + entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]

    def _classify(self, name: str, entries: Collection[str]) -> Folder:
        if name:
            parent = self.folder(name.rpartition("/")[0])
            prefix = f"{name}/"
            kind = self._folder_kind(name, parent, entries)
            area = parent.area if kind is parent.kind else name
            rules = parent.rules
        else:
            prefix = area = ""
            kind = Kind.WORK
            rules = self._rules_from_outside
        if kind is Kind.WORK and ".gitignore" in entries:
            rules = rules.with_file(self._from_top + prefix, f"{self.root}/{prefix}.gitignore")
        return Folder(prefix, kind, area, rules)

    def _folder_kind(self, name: str, parent: Folder, entries: Collection[str]) -> Kind:
        path = f"{self.root}/{name}"
        base = name.removeprefix(parent.prefix)
        if parent.kind in (Kind.INSTALLED, Kind.BUILD) and holds_cache(path):
            return Kind.CACHE
        if parent.kind not in (Kind.WORK, Kind.IGNORED):
            return parent.kind
        if base.lower() == ".git":
            return Kind.GIT
        ignored = parent.kind is Kind.IGNORED or parent.rules.ignores(f"{self._from_top}{name}/", f"{base}/")
        if (name in self.installed or holds_packages(path, entries, ignored)) and not self.has_tracked_files(name):
            self.installed.add(name)
            return Kind.INSTALLED
        if (holds_cache(path) or has_cache_tag(path, entries)) and not self.has_tracked_files(name):
            return Kind.CACHE
        if ignored and holds_build_output(path, entries) and not self.has_tracked_files(name):
            return Kind.BUILD
        return Kind.IGNORED if ignored else Kind.WORK

    @cached_property
    def _rules_from_outside(self) -> IgnoreRules:
        rules = IgnoreRules()
        if self.repository:
            for folder, path in self.repository.ignore_files:
                rules = rules.with_file(folder, path)
        return rules


def is_test(name: str) -> bool:
    return TEST_FILE.search(name) is not None


def is_test_data(name: str) -> bool:
    return TEST_DATA.search(name) is not None


def belongs_to_tests(name: str) -> bool:
    """Wider than `is_test`: whatever can change a test's outcome without being what it tests."""
    return is_test(name) or is_test_data(name) or OTHER_TESTS.search(name) is not None


def _listed(path: str) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(path) as entries:
        return list(entries)
    return []
