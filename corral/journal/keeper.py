"""Put files into the snapshot's store, so that they can come back: as a copy, or if that costs too much as a link."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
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
"""Of work alone."""
MOST_IGNORED_FILES = 10_000
MOST_IGNORED_BYTES = 300_000_000
"""What is copied of ignored data at one time, the smallest first. The rest is linked."""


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
                versions[name] = self._keep(name, found, access, kinds.get(name), name in to_link)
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
                    versions[name] = self._keep(name, found, access, kinds.get(name), name in to_link)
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

    def _to_link(self, kinds: dict[str, Kind], found: Scan) -> set[str]:
        """Installers and git replace their files rather than write into them, so a link is enough for those."""
        to_link = set()
        ignored = []
        for name, kind in kinds.items():
            stamp = found.stamps.of(name)
            if (
                kind is Kind.INSTALLED
                or (kind is Kind.BUILD and self.copies_on_write and self._is_on_one_disk)
                or stamp.size > LARGEST_COPIED
                or (kind is Kind.GIT and "/objects/" in name)
                or self._snapshot.contents.get(name) == InodeKey.of(stamp)
            ):
                to_link.add(name)
            elif kind in IGNORED_KINDS:
                ignored.append((stamp.size, name))
        room = MOST_IGNORED_BYTES
        for number, (size, name) in enumerate(sorted(ignored)):
            room -= size
            if room < 0 or number >= MOST_IGNORED_FILES:
                to_link.add(name)
        return to_link

    def _keep(self, name: str, found: Scan, access: Access, kind: Kind | None, by_link: bool) -> Version:
        if name not in found.stamps:
            return ABSENT
        mode = found.stamps.of(name).mode
        path = self._root + name
        if stat.S_ISDIR(mode):
            return Version(mode)
        if by_link:
            version = _by_inode(name, found)
            try:
                self._store.add_link(path, version.content, may_copy=kind not in IGNORED_KINDS)
            except FileNotFoundError:
                return ABSENT
            return version
        if not mode & stat.S_IRUSR:
            access.grant(path, stat.S_IRUSR)
        version = version_at(path, self._store.add_file)
        return Version(mode, version.content) if version else ABSENT


def _by_inode(name: str, found: Scan) -> Version:
    stamp = found.stamps.of(name)
    return Version(stamp.mode, InodeKey.of(stamp))


def _refuse_too_much(sizes: list[int]) -> None:
    if len(sizes) > MOST_FILES or sum(size for size in sizes if size <= LARGEST_COPIED) > MOST_BYTES:
        raise Refusal(
            f"The workspace has over {MOST_FILES:,} files or {MOST_BYTES / 1e9:g} GB that git does not ignore, which "
            "is too much to keep for undo. Choose a smaller directory with -C, or add the bulk to .gitignore."
        )
