"""Find out what a command changed, by looking at the workspace before and after it."""

import os
import shutil
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from corral.errors import Refusal
from corral.files.bytecode import outdate_bytecode
from corral.files.jsonl import saving, write_lines
from corral.files.kinds import IGNORED_KINDS, Kind, Kinds
from corral.files.tree import Access
from corral.journal.after_kill import changed_since, follow_renames, without_later_work
from corral.journal.changes import Author, Change
from corral.journal.databases import unit_of
from corral.journal.journal import Journal
from corral.journal.keeper import Keeper
from corral.journal.scan import GitFiles, Packages, Scan, scan
from corral.journal.snapshot import Snapshot
from corral.journal.store import PassingStore, Store, Version, is_folder, version_at

MOMENT = 0.1
RESERVE = 4_000_000
"""Bytes set aside while a command runs, so that its changes can be recorded and undone if it fills the disk."""


@dataclass(frozen=True)
class PendingCommand:
    """In the journal's seal while a command runs. With the snapshot, it lets the next run record a killed one."""

    git: GitFiles
    guards_git: bool
    guards_secrets: bool
    """The sandbox keeps the command from changing secrets. So any change to one is the user's."""
    author: Author = Author.COMMAND
    protected: Sequence[str] = ()
    snapshot: int = 0
    left_out: Sequence[str] = ()
    installed: Sequence[str] = ()
    secrets: Sequence[str] = ()


@dataclass(frozen=True)
class Observation:
    scan: Scan
    versions: dict[str, Version | None]
    changes: list[Change] = field(default_factory=list)


class Recorder:
    def __init__(self, journal: Journal, kinds: Kinds, is_passing: bool = False) -> None:
        self.journal = journal
        self.kinds = kinds
        self._state = journal.state
        self.store = (PassingStore if is_passing else Store)(self._state.objects)
        """The snapshot's contents. Those that an undo needs are linked into the run's own store."""
        self.heartbeat = self._state.command
        self._reserve = self._state.folder / "reserve"
        self._not_kept: set[str] | None = None
        self._packages: dict[str, Packages] = {}
        self._latest_scan: Scan | None = None
        self._scan_holds_until = 0.0

    @property
    def pending(self) -> PendingCommand | None:
        stored = self.journal.log.seal.get("command")
        return stored and PendingCommand(**stored | {"git": GitFiles(stored["git"])})

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self._state.snapshot)

    def begin(self, terms: PendingCommand, copies_on_write: bool) -> tuple[Scan, PendingCommand]:
        is_first = self._not_kept is None
        snapshot = self.snapshot
        self._keeper.links_are_safe = copies_on_write
        with saving(), Access() as access:
            found = self._scan_after_swap() or scan(
                self.kinds, access, terms.git, snapshot.stamps, known=self._packages
            )
            self._latest_scan = found
            if found.too_deep:
                raise Refusal(f"No command can run: folders are nested too deeply under {found.too_deep[0][:100]}.")
            secrets = secrets_in(found, self.kinds)
            missing = self._missing() if self._not_kept is None else self._not_kept
            names = [name for name in dict.fromkeys([*snapshot.differing(found), *missing]) if name not in secrets]
            # What the run itself adds must not lock it out, so only its first command is held to the limits.
            versions = self._keeper.before(names, found, access, limited=is_first)
            for name in secrets:
                with suppress(PermissionError):
                    versions[name] = version_at(f"{self._state.root}/{name}", self.store.add_secret)
            snapshot.update(found, versions)
            snapshot.save()
            self._not_kept = set()
            self._packages = found.packages if copies_on_write and self._links_work(found) else {}
            self._set_space_aside()
            write_lines(self.heartbeat, [{"run_id": self.journal.run_id}])
        facts = {"left_out": found.left_out, "installed": sorted(self.kinds.installed), "secrets": secrets}
        pending = replace(terms, snapshot=snapshot.checksum, **facts)  # type: ignore[arg-type]
        self.journal.add((), command=vars(pending))
        return found, pending

    def observe(self, pending: PendingCommand, died_at: int | None = None) -> Observation:
        """`died_at` is for a command that was killed: what changed after that is the user's work."""
        root = self._state.root
        snapshot = self.snapshot
        self.journal.command_ended_at = time.monotonic()
        self.kinds.installed.update(pending.installed)
        with saving(), Access() as access:
            found = scan(self.kinds, access, pending.git, snapshot.stamps, pending.left_out, self._packages)
            if died_at:
                follow_renames(died_at, root, snapshot, found)
            names = sorted(snapshot.differing(found))
            later = {name for name in names if died_at and changed_since(died_at, root, name)}
            secrets = secrets_in(found, self.kinds) if names else []
            versions = self._keeper.after(names, found, access, secrets)
            changes = [self._change(name, versions[name], found, pending.author) for name in names]
        changes = [change for change in changes if change.before != change.after]
        # The same content under a new key is no change, unless undo is to find that file by its key.
        logged = {change.path for change in self.journal.made} if changes else set()
        changes = [one for one in changes if one.path in logged or not self.store.same(one.before, one.after)]
        # With a database's file, the rest of its unit is recorded too, so that undo can tell if that changes later.
        units = {name for change in changes if not change.area for name in unit_of(change.path)}
        for name in sorted(units.intersection(snapshot.stamps).difference(change.path for change in changes)):
            changes.append(self._change(name, snapshot.version(name), found, pending.author))
        if pending.guards_secrets:
            inodes = {snapshot.stamps[name][1] for name in pending.secrets if name in snapshot.stamps}
            theirs = {*pending.secrets, *(name for name in secrets if found.stamps[name][1] in inodes)}
            changes = [change for change in changes if change.path not in theirs]
        return Observation(found, versions, without_later_work(changes, later))

    def finish(self, observed: Observation) -> None:
        with saving():
            self._reserve.unlink(missing_ok=True)
            for _, before, after, kind, *_ in observed.changes:
                for version in (before, after if kind is Kind.WORK else None):
                    if version and version.is_file:
                        self.journal.store.take_from(self.store, version.content)
            self.journal.add(observed.changes, command=None)
            self.heartbeat.unlink(missing_ok=True)
        self.snapshot.update(observed.scan, observed.versions)
        self.journal.recent.clear()
        if self._latest_scan and not observed.changes:
            self._latest_scan.stamps = observed.scan.stamps
            self._scan_holds_until = time.monotonic() + MOMENT
        self._packages = observed.scan.packages if self._packages else {}
        files = {name: version.content for name, version in observed.versions.items() if version and version.is_file}
        self._not_kept = {name for name, key in files.items() if key not in self.store.keys}
        for change in observed.changes:
            if change.after and change.after.is_file and not change.after.is_hard_linked:
                outdate_bytecode(self._state.root / change.path)

    def close(self) -> None:
        """Drop what the snapshot no longer needs."""
        if self._not_kept is not None and not self.pending:
            with suppress(OSError):
                self.store.discard(self.store.keys.difference(self.snapshot.contents.values()))

    @cached_property
    def _keeper(self) -> Keeper:
        return Keeper(self.kinds, self.store, self.snapshot)

    def _scan_after_swap(self) -> Scan | None:
        """In a proof, one run of the check follows another at once. If that changed nothing, its scan serves again."""
        holds_until = self._scan_holds_until
        self._scan_holds_until = 0.0
        recent = self.journal.recent
        if not (self._latest_scan and recent and time.monotonic() < holds_until):
            return None
        if any(change.author is not Author.SWAP or change.kind is not Kind.WORK for change in recent):
            return None
        self._latest_scan.look_again(self._state.root, [change.path for change in recent])
        return self._latest_scan

    def _links_work(self, found: Scan) -> bool:
        """If packages had to be copied, nothing links to them, and so a write goes straight into them."""
        for packages in found.packages.values():
            files = (name for name, stamp in packages.stamps.items() if stat.S_ISREG(stamp[0]))
            with suppress(OSError, StopIteration):
                if os.lstat(self._state.root / next(files)).st_nlink == 1:
                    return False
        return not self.store.has_copied

    def _missing(self) -> list[str]:
        """The files of an earlier run's snapshot whose copy is gone, or was cut short by a power failure."""
        keys = self.store.keys
        stamps = self.snapshot.stamps
        files = list(self.snapshot.files())
        self.store.discard([key for name, key in files if "_" not in key and self.store.size(key) != stamps[name][2]])
        return [name for name, key in files if key not in keys]

    def _change(self, name: str, after: Version | None, found: Scan, author: Author) -> Change:
        before = self.snapshot.version(name)
        is_a_folder = is_folder(after or before)
        place = self.kinds.folder(name if is_a_folder else name.rpartition("/")[0])
        kind = self.kinds.of(name, is_a_folder) if name != "." else Kind.WORK
        if kind in (Kind.INSTALLED, Kind.GIT):
            return Change(name, before, after, kind, place.area or name, author)
        if kind is Kind.CACHE:  # It was held before it got its tag.
            kind = Kind.IGNORED
        elif kind is Kind.SECRET and place.kind is Kind.BUILD:  # A build copies the project's settings.
            kind = Kind.BUILD
        if kind not in IGNORED_KINDS:
            return Change(name, before, after, kind, author=author)
        old_time, new_time = (
            stamps[name][3] if name in stamps else 0 for stamps in (self.snapshot.stamps, found.stamps)
        )
        return Change(name, before, after, kind, author=author, times=(old_time, new_time))

    def _set_space_aside(self) -> None:
        if hasattr(os, "posix_fallocate"):
            with suppress(OSError), open(self._reserve, "wb", opener=lambda n, flags: os.open(n, flags, 0o600)) as file:
                os.posix_fallocate(file.fileno(), 0, min(RESERVE, shutil.disk_usage(self._state.folder).free // 2))


def secrets_in(found: Scan, kinds: Kinds) -> list[str]:
    """Every name in the scan that leads to a secret."""
    secrets = kinds.secrets
    secrets.learn(found.secret_candidates)
    names = {*secrets.known, *found.links}.intersection(found.stamps) if secrets.inodes else ()
    return sorted(
        name for name in names if found.stamps[name][1] in secrets.inodes and stat.S_ISREG(found.stamps[name][0])
    )
