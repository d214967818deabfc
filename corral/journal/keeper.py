"""Put files into the snapshot's store, so that they can come back: as a copy, or if that costs too much as a link."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property

from corral.errors import Refusal
from corral.files.kinds import IGNORED_KINDS, Kind, Kinds
from corral.files.tree import Access
from corral.journal.scan import Scan
from corral.journal.snapshot import Snapshot, Versions
from corral.journal.store import LARGEST_COPIED, Store
from corral.journal.version import ABSENT, InodeKey, Version, digest_of_file, version_at

MOST_FILES = 100_000
MOST_BYTES = 2_000_000_000
"""Of work, and what is copied at one time of build folders that cannot be held by links."""
MOST_IGNORED_FILES = 10_000
MOST_IGNORED_BYTES = 300_000_000
"""What is copied of ignored data at one time, the smallest first. The rest is linked."""


class Link(Enum):
    ONLY = auto()
    OR_COPY = auto()
    """Where no link can be made, as on another file system."""


class Keeper:
    def __init__(self, kinds: Kinds, store: Store, snapshot: Snapshot) -> None:
        self._kinds = kinds
        self._store = store
        self._snapshot = snapshot
        self._root = f"{kinds.root}{os.sep}"
        self.copies_on_write = True
        """Whether the sandbox has the journal take a copy before a command writes to a linked file."""

    def before_command(self, names: list[str], found: Scan, access: Access, checks_limits: bool) -> Versions:
        """A file that cannot be stored is left out of `found`. A full disk raises OSError."""
        kinds = self._kinds_of_files(names, found)
        if checks_limits:
            _refuse_too_much([found.stamps.of(name).size for name, kind in kinds.items() if kind is Kind.WORK])
        to_link = self._to_link(kinds, found)
        versions = {}
        for name in names:
            try:
                versions[name] = self._keep(name, found, access, to_link.get(name))
            except OSError:
                if name not in to_link and os.access(self._root + name, os.R_OK):
                    raise
                if kinds[name] is Kind.BUILD:  # A build must be free to change it, although there is no copy.
                    versions[name] = _by_inode(name, found)
                elif kinds[name] is Kind.IGNORED and name in to_link:  # Too much data, on another file system.
                    found.leave_out(self._kinds.area(name))
                else:  # Such as another user's file.
                    found.leave_out(name)
        return versions | dict.fromkeys(self._snapshot.stamps.keys() - found.stamps.keys(), ABSENT)

    def after_command(self, names: list[str], found: Scan, access: Access, secrets: Collection[str]) -> Versions:
        """Only a patch needs the new contents, and undo must work on a full disk. So here nothing fails."""
        kinds = self._kinds_of_files(names, found)
        to_link = self._to_link(kinds, found)
        versions = {}
        for name in names:
            path = self._root + name
            try:
                if name in secrets:
                    versions[name] = version_at(path, self._store.add_secret)
                else:
                    versions[name] = self._keep(name, found, access, to_link.get(name))
            except OSError:  # It is not stored, but it must still be known: by its digest if it can be read.
                versions[name] = _by_inode(name, found)
                with suppress(OSError):
                    versions[name] = Version(found.stamps.of(name).mode, digest_of_file(path))
        return versions

    @cached_property
    def _is_on_one_disk(self) -> bool:
        return os.stat(self._root).st_dev == os.stat(os.path.dirname(self._store.folder)).st_dev

    def _kinds_of_files(self, names: list[str], found: Scan) -> dict[str, Kind]:
        kinds = {}
        for name in filter(found.is_file, names):
            parent, _, base = name.rpartition("/")
            kinds[name] = self._kinds.of_file(self._kinds.folder(parent), base)
        return kinds

    def _to_link(self, kinds: dict[str, Kind], found: Scan) -> dict[str, Link]:
        """Installers and git replace their files rather than write into them, so a link is enough for those."""
        to_link = {}
        ignored = []
        built = []
        can_link_builds = self.copies_on_write and self._is_on_one_disk
        for name, kind in kinds.items():
            stamp = found.stamps.of(name)
            is_ignored_data = kind in IGNORED_KINDS and kind is not Kind.BUILD
            if (
                kind is Kind.INSTALLED
                or (kind is Kind.BUILD and can_link_builds)
                or stamp.size > LARGEST_COPIED
                or (kind is Kind.GIT and "/objects/" in name)
                or self._snapshot.contents.get(name) == InodeKey.of(stamp)
            ):
                to_link[name] = Link.ONLY if is_ignored_data else Link.OR_COPY
            elif is_ignored_data:
                ignored.append((stamp.size, name))
            if kind is Kind.BUILD:
                built.append((stamp.size, name))
        too_much = [*_beyond(ignored, MOST_IGNORED_FILES, MOST_IGNORED_BYTES), *_beyond(built, MOST_FILES, MOST_BYTES)]
        return to_link | dict.fromkeys(too_much, Link.ONLY)

    def _keep(self, name: str, found: Scan, access: Access, link: Link | None) -> Version:
        if name not in found.stamps:
            return ABSENT
        mode = found.stamps.of(name).mode
        path = self._root + name
        if stat.S_ISDIR(mode):
            return Version(mode)
        if link:
            version = _by_inode(name, found)
            try:
                self._store.add_link(path, version.content, may_copy=link is Link.OR_COPY)
            except FileNotFoundError:
                return ABSENT
            return version
        if not mode & stat.S_IRUSR:
            access.grant(path, stat.S_IRUSR)
        version = version_at(path, self._store.add_file)
        return Version(mode, version.content) if version else ABSENT


def _beyond(files: list[tuple[int, str]], most_files: int, room: int) -> Iterator[str]:
    """Of these sizes and names, those that do not fit when the smallest are taken first."""
    for number, (size, name) in enumerate(sorted(files)):
        room -= size
        if room < 0 or number >= most_files:
            yield name


def _by_inode(name: str, found: Scan) -> Version:
    stamp = found.stamps.of(name)
    return Version(stamp.mode, InodeKey.of(stamp))


def _refuse_too_much(sizes: list[int]) -> None:
    if len(sizes) > MOST_FILES or sum(size for size in sizes if size <= LARGEST_COPIED) > MOST_BYTES:
        raise Refusal(
            f"The workspace has over {MOST_FILES:,} files or {MOST_BYTES / 1e9:g} GB that git does not ignore, which "
            "is too much to keep for undo. Choose a smaller directory with -C, or add the bulk to .gitignore."
        )
