"""Find out what a command changed, by looking at the workspace before and after it."""

import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from corral.errors import Refusal
from corral.files.bytecode import outdate_bytecode
from corral.files.jsonl import saving, write_lines
from corral.files.kinds import IGNORED_KINDS, Kind, Kinds
from corral.files.tree import Access
from corral.journal.after_kill import changed_since, follow_renames, without_later_work
from corral.journal.changes import Author, Change, without_no_ops
from corral.journal.databases import unit_of
from corral.journal.journal import Journal
from corral.journal.keeper import Keeper
from corral.journal.scan import Packages, Scan, scan
from corral.journal.seal import PendingCommand
from corral.journal.snapshot import Snapshot, Versions
from corral.journal.store import Store
from corral.journal.version import InodeKey, Version, version_at

RESERVE = 4_000_000
"""Bytes set aside while a command runs, so that its changes can be recorded and undone if it fills the disk."""


@dataclass(frozen=True)
class Observation:
    """The workspace after a command."""

    scan: Scan
    versions: Versions
    """Of each path whose stamp differs from the snapshot's."""
    changes: list[Change]


class Recorder:
    """For each command: `begin`, then `observe` once it has ended, then `finish`."""

    def __init__(self, journal: Journal, kinds: Kinds, store_type: type[Store] = Store) -> None:
        self.journal = journal
        self.kinds = kinds
        self._state = journal.state
        self.store = store_type(self._state.objects)
        """The snapshot's contents. Those that an undo needs are linked into the run's own store."""
        self._reserve = self._state.folder / "reserve"
        self._has_updated_snapshot = False
        self._unstored: list[str] = []
        """Files in the snapshot whose content is not in the store. They are stored before the next command."""
        self._known_packages: dict[str, Packages] = {}

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self._state.snapshot)

    def begin(self, command: PendingCommand, copies_on_write: bool) -> tuple[Scan, PendingCommand]:
        """Bring the snapshot up to date, and put the command in the seal with what the scan has found."""
        snapshot = self.snapshot
        self._keeper.copies_on_write = copies_on_write
        with saving(), Access() as access:
            found = scan(self.kinds, access, command.git, snapshot.stamps, self._known_packages)
            if found.too_deep:
                raise Refusal(f"No command can run: folders are nested too deeply under {found.too_deep[0][:100]}.")
            secrets = found.secrets(self.kinds)
            snapshot.update(found, self._store_changed_files(found, access, secrets))
            snapshot.save()
            self._has_updated_snapshot = True
            self._known_packages = found.packages if copies_on_write and self._are_packages_linked(found) else {}
            self._set_space_aside()
            write_lines(self._state.command, [{"run_id": self.journal.run_id}])
        installed = sorted(self.kinds.installed)
        pending = replace(
            command, snapshot=snapshot.checksum, left_out=found.left_out, installed=installed, secrets=secrets
        )
        self.journal.log.append(command=pending)
        return found, pending

    def observe(self, pending: PendingCommand, died_at: int | None = None) -> Observation:
        """`died_at` is for a command that was killed: what changed after that is the user's work."""
        root = self._state.root
        snapshot = self.snapshot
        self.kinds.installed.update(pending.installed)
        with saving(), Access() as access:
            found = scan(self.kinds, access, pending.git, snapshot.stamps, self._known_packages, pending.left_out)
            if died_at:
                follow_renames(died_at, root, snapshot, found)
            names = sorted(snapshot.differing(found))
            if not names:
                return Observation(found, {}, [])
            changed_later = {name for name in names if died_at and changed_since(died_at, root / name)}
            secrets = found.secrets(self.kinds)
            versions = self._keeper.after_command(names, found, access, secrets)
            changes = without_no_ops(self._change(name, versions[name], found, pending.author) for name in names)

        # The same content under a new key is no change. But where the log names the path, it needs the current key.
        logged = {change.path for change in self.journal.made}
        changes = [one for one in changes if one.path in logged or not self.store.same(one.before, one.after)]
        # With a database's file, the rest of its unit is recorded too, so that undo can tell if that changes later.
        units = {name for change in changes if not change.area for name in unit_of(change.path)}
        for name in sorted(units.intersection(snapshot.stamps) - {change.path for change in changes}):
            changes.append(self._change(name, snapshot.version(name), found, pending.author))
        if pending.guards_secrets:
            inodes = {snapshot.stamps.of(name).inode for name in pending.secrets}
            renamed_secrets = [name for name in secrets if found.stamps.of(name).inode in inodes]
            changed_by_user = {*pending.secrets, *renamed_secrets}
            changes = [change for change in changes if change.path not in changed_by_user]
        return Observation(found, versions, without_later_work(changes, changed_later))

    def finish(self, observed: Observation) -> None:
        """Log the changes, with the contents that undo and a patch will need."""
        run_store = self.journal.store
        with saving():
            self._reserve.unlink(missing_ok=True)
            for change in observed.changes:
                if change.before.is_file:
                    run_store.add_from(self.store, change.before.content)
                if change.after.is_file and change.kind is Kind.WORK:
                    run_store.add_from(self.store, change.after.content)
            self.journal.add(observed.changes, command=None)
            self._state.command.unlink(missing_ok=True)
        self.snapshot.update(observed.scan, observed.versions)
        self._has_updated_snapshot = True
        if self._known_packages:
            self._known_packages = observed.scan.packages
        self._unstored = [
            name
            for name, version in observed.versions.items()
            if version.is_file and version.content not in self.store.keys
        ]
        for change in observed.changes:
            if change.after.is_file and not change.after.is_hard_linked:
                outdate_bytecode(self._state.root / change.path)

    def close(self) -> None:
        """Drop the contents that the snapshot no longer needs."""
        if self._has_updated_snapshot and not self.journal.log.seal.command:
            with suppress(OSError):
                self.store.discard(self.store.keys.difference(self.snapshot.contents.values()))

    @cached_property
    def _keeper(self) -> Keeper:
        return Keeper(self.kinds, self.store, self.snapshot)

    def _store_changed_files(self, found: Scan, access: Access, secrets: list[str]) -> Versions:
        is_first = not self._has_updated_snapshot
        unstored = self._files_without_a_copy() if is_first else self._unstored
        names = [name for name in dict.fromkeys(self.snapshot.differing(found) + unstored) if name not in secrets]
        # What the run itself adds must not lock it out, so only its first command is held to the limits.
        versions = self._keeper.before_command(names, found, access, checks_limits=is_first)
        for name in secrets:
            with suppress(PermissionError):
                versions[name] = version_at(f"{self._state.root}/{name}", self.store.add_secret)
        return versions

    def _are_packages_linked(self, found: Scan) -> bool:
        """If they had to be copied, a write goes straight into them, and no folder's ctime shows it."""
        for packages in found.packages.values():
            first_file = next(filter(found.is_file, packages.stamps), None)
            with suppress(OSError):
                if first_file and os.lstat(self._state.root / first_file).st_nlink == 1:
                    return False
        return not self.store.has_copied

    def _files_without_a_copy(self) -> list[str]:
        """Those of an earlier run's snapshot whose copy is gone, or was cut short by a power failure."""
        stamps = self.snapshot.stamps
        keys = {name: key for name, key in self.snapshot.contents.items() if stat.S_ISREG(stamps.of(name).mode)}
        for name, key in keys.items():
            if not InodeKey.matches(key) and self.store.size(key) != stamps.of(name).size:
                self.store.discard([key])
        return [name for name, key in keys.items() if key not in self.store.keys]

    def _change(self, name: str, after: Version, found: Scan, author: Author) -> Change:
        before = self.snapshot.version(name)
        is_folder = (after or before).is_folder
        folder = self.kinds.folder(name if is_folder else name.rpartition("/")[0])
        kind = Kind.WORK if name == "." else self.kinds.of(name, is_folder)
        if kind is Kind.CACHE:  # It was in the snapshot before it got its tag.
            kind = Kind.IGNORED
        elif kind is Kind.SECRET and folder.kind is Kind.BUILD:  # A build copies the project's settings.
            kind = Kind.BUILD
        change = Change(name, before, after, kind, author=author)
        if kind in (Kind.INSTALLED, Kind.GIT):
            return change._replace(area=folder.area or name)
        if kind in IGNORED_KINDS:
            old = self.snapshot.stamps.of(name)
            return change._replace(mtime_before=old.mtime, mtime_after=found.stamps.of(name).mtime)
        return change

    def _set_space_aside(self) -> None:
        if hasattr(os, "posix_fallocate"):
            with suppress(OSError):
                self._reserve.touch(0o600)
                with self._reserve.open("wb") as file:
                    free = shutil.disk_usage(self._state.folder).free
                    os.posix_fallocate(file.fileno(), 0, min(RESERVE, free // 2))
