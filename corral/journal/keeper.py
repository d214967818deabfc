"""Keep the contents of files, so that they can come back: by a copy, or where that is too dear by a hard link."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from corral.errors import Refusal
from corral.files.kinds import IGNORED_KINDS, Kind, Kinds
from corral.files.tree import Access
from corral.journal.scan import Scan
from corral.journal.snapshot import Snapshot
from corral.journal.store import LARGEST_COPIED, Store, Version, digest_of_file, link_key, version_at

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
        self.links_are_safe = True
        """Whether the sandbox has the journal take a copy before a command writes to a linked file."""

    def before(self, names: list[str], found: Scan, access: Access, limited: bool) -> dict[str, Version | None]:
        """Every file must be kept. What cannot be is given up in `found`, and a full disk is an OSError."""
        kinds = self._kinds_of_files(names, found)
        if limited:
            _refuse_too_much([found.stamps[name][2] for name, kind in kinds.items() if kind is Kind.WORK])
        linked = self._to_link(kinds, found)
        versions = dict[str, Version | None]()
        for name in names:
            try:
                versions[name] = self._keep(name, found, access, kinds.get(name), name in linked)
            except OSError:
                if name not in linked and os.access(self._root + name, os.R_OK):
                    raise
                if kinds[name] is Kind.BUILD:  # It is known by its key, although there is no copy.
                    versions[name] = Version(found.stamps[name][0], link_key(*found.stamps[name][1:4]))
                    continue
                # Another user's file, or too much data on another file system.
                is_bulk = kinds[name] is Kind.IGNORED and name in linked
                found.give_up(self._kinds.area(name) if is_bulk else name, kinds[name])
        return versions | dict.fromkeys(self._snapshot.stamps.keys() - found.stamps.keys())

    def after(
        self, names: list[str], found: Scan, access: Access, secrets: Collection[str]
    ) -> dict[str, Version | None]:
        """Only a patch needs the new contents, and undo must work on a full disk. So here nothing fails."""
        kinds = self._kinds_of_files(names, found)
        linked = self._to_link(kinds, found)
        versions = dict[str, Version | None]()
        for name in names:
            try:
                if name in secrets and name in kinds:
                    versions[name] = version_at(self._root + name, self._store.add_secret)
                else:
                    versions[name] = self._keep(name, found, access, kinds.get(name), name in linked)
            except OSError:
                mode, inode, size, mtime, _ = found.stamps[name]
                versions[name] = Version(mode, link_key(inode, size, mtime))
                with suppress(OSError):
                    versions[name] = Version(mode, digest_of_file(self._root + name))
        return versions

    @cached_property
    def _is_on_one_disk(self) -> bool:
        return os.stat(self._root).st_dev == os.stat(os.path.dirname(self._store.folder)).st_dev

    def _kinds_of_files(self, names: list[str], found: Scan) -> dict[str, Kind]:
        kinds = self._kinds
        stamps = found.stamps
        files = (name.rpartition("/") for name in names if name in stamps and stat.S_ISREG(stamps[name][0]))
        return {parent + slash + base: kinds.of_file(kinds.folder(parent), base) for parent, slash, base in files}

    def _to_link(self, kinds: dict[str, Kind], found: Scan) -> set[str]:
        """Installers and git replace their files rather than write into them, so a link is enough for those."""
        linked = {
            name
            for name, kind in kinds.items()
            if kind is Kind.INSTALLED
            or (kind is Kind.BUILD and self.links_are_safe and self._is_on_one_disk)
            or found.stamps[name][2] > LARGEST_COPIED
            or (kind is Kind.GIT and "/objects/" in name)
            or self._snapshot.contents.get(name) == link_key(*found.stamps[name][1:4])
        }
        ignored = sorted(
            (found.stamps[name][2], name) for name in kinds.keys() - linked if kinds[name] in IGNORED_KINDS
        )
        room = MOST_IGNORED_BYTES
        for number, (size, name) in enumerate(ignored):
            if (room := room - size) < 0 or number >= MOST_IGNORED_FILES:
                linked.add(name)
        return linked

    def _keep(self, name: str, found: Scan, access: Access, kind: Kind | None, by_link: bool) -> Version | None:
        if name not in found.stamps:
            return None
        (mode, inode, size, mtime, _) = found.stamps[name]
        path = self._root + name
        if stat.S_ISDIR(mode):
            return Version(mode)
        if by_link:
            try:
                return Version(mode, self._store.link(path, link_key(inode, size, mtime), kind not in IGNORED_KINDS))
            except FileNotFoundError:
                return None
        if not mode & stat.S_IRUSR:
            access.grant(path, stat.S_IRUSR)
        version = version_at(path, self._store.add_file)
        return version and version._replace(mode=mode)


def _refuse_too_much(sizes: list[int]) -> None:
    if len(sizes) > MOST_FILES or sum(size for size in sizes if size <= LARGEST_COPIED) > MOST_BYTES:
        raise Refusal(
            f"The workspace has over {MOST_FILES:,} files or {MOST_BYTES / 1e9:g} GB that git does not ignore, which "
            "is too much to keep for undo. Choose a smaller directory with -C, or add the bulk to .gitignore."
        )
