"""Find out what a command changed, by looking at the workspace before and after it."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from corral.journal.changes import Change
from corral.journal.journal import Journal
from corral.journal.jsonl import read_lines, saving, write_lines
from corral.journal.scan import LARGEST_HELD, LONGEST_PATH, Scan, scan
from corral.journal.snapshot import Snapshot
from corral.journal.state_folder import StateFolder
from corral.journal.store import Store, measure
from corral.sandbox.policy import Level
from corral.workspace.bytecode import outdate_bytecode
from corral.workspace.kinds import Kind, folder_kind
from corral.workspace.paths import parents
from corral.workspace.scratch import Scratch
from corral.workspace.secrets import Secrets
from corral.workspace.tree import Access

UNKNOWN = "unknown"
"""In place of a digest: what a killed command left in a file that has been changed again since."""


@dataclass(frozen=True)
class PendingCommand:
    """On disk while a command runs. With the snapshot, it lets the next run record one that was killed."""

    run_id: str
    protected: list[str]
    fenced: bool
    guards_git: bool
    unheld: list[str]
    secrets: dict[str, int]
    died_at: int | None = None


class Recorder:
    def __init__(self, state: StateFolder, secrets: Secrets, scratch: Scratch, journal: Journal | None = None) -> None:
        self.state, self.secrets, self._scratch, self._journal = state, secrets, scratch, journal
        self.store = journal.store if journal else Store(state.objects)
        self.heartbeat, self._limited = state.command, True

    @contextmanager
    def recording(
        self, level: Level, protected: list[str], own: Sequence[str]
    ) -> Iterator[tuple[PendingCommand, Scan]]:
        assert self._journal
        fenced = level is Level.FULL
        # What this run has made stays in the journal, even if it is large or looks installed.
        held = {*own, *(name for change in self._journal.changes for name in (change.path, *parents(change.path)))}

        def leave_out(name: str, path: str, mode: int) -> bool:
            kind = folder_kind(path) if stat.S_ISDIR(mode) else None
            return name not in held and (fenced if kind in (None, Kind.GIT) else kind is Kind.INSTALLED)

        def keep(name: str, path: str) -> str:
            try:
                if name not in secrets:
                    return self.store.add_file(path)
                return measure(path) if fenced else self._secret_copies.add_file(path)
            except PermissionError:
                if os.access(path, os.R_OK):
                    raise
                found.left_out.append(name)  # Another user's file.
                return ""

        with saving(), Access() as access:
            found = scan(self.state.root, access, leave_out, self._limited)
            secrets = {name: found.stamps[name][1] for name in self.secrets.among(found.stamps)}
            again = self._snapshot.not_in(self.store) | secrets.keys()
            self._snapshot.update(found, self._snapshot.compare(found, access, keep, again))
            self._snapshot.save()
            pending = PendingCommand(
                self._journal.run_id, protected, fenced, level is not Level.OFF, found.left_out, secrets
            )
            write_lines(self.heartbeat, [asdict(pending)])
        self._limited = False  # What the run itself adds must not lock it out.
        with ExitStack() as descriptors:
            for name in secrets:  # While it is open, no new file can be given a secret's inode.
                with suppress(OSError):
                    descriptors.enter_context(open(self.state.root / name, "rb"))
            yield pending, found

    def unfinished(self) -> PendingCommand | None:
        for entry in read_lines(self.heartbeat):
            return replace(PendingCommand(**entry), died_at=self.heartbeat.stat().st_mtime_ns)
        return None

    def observe(self, pending: PendingCommand) -> tuple[Scan, list[Change]]:
        left_out, inodes = set(pending.unheld), set(pending.secrets.values())

        def keep(name: str, path: str) -> str:
            _, inode, size, *_ = found.stamps[name]
            if size <= LARGEST_HELD and inode not in inodes and not self.secrets.named(name):
                with suppress(OSError):  # Only a patch needs the new content. Undo must work on a full disk.
                    return self.store.add_file(path)
            return measure(path) if os.access(path, os.R_OK) else ""

        with saving(), Access() as access:
            found = scan(self.state.root, access, lambda name, path, mode: name in left_out or len(path) > LONGEST_PATH)
            return found, self._snapshot.compare(found, access, keep)

    def finish(self, pending: PendingCommand, found: Scan, changes: list[Change]) -> None:
        made = []
        for change in changes:
            if change.before == change.after or change.path in pending.secrets:
                continue
            if not self.is_later(change, pending):
                made.append(change)
                outdate_bytecode(self.state.root / change.path)
            elif change.before and change.after:
                made.append(change._replace(after=change.after._replace(content=UNKNOWN)))
        (self._journal or Journal(self.state, pending.run_id)).add(made)
        self.heartbeat.unlink()
        self._snapshot.update(found, changes)

    def is_later(self, change: Change, pending: PendingCommand) -> bool:
        """What changed after the command had died is the user's work, which undo must leave."""
        with suppress(OSError):
            if pending.died_at and change.after:
                return os.lstat(self.state.root / change.path).st_ctime_ns > pending.died_at
        return False

    def read(self, digest: str) -> Iterator[bytes]:
        return (self.store if digest in self.store.digests else self._secret_copies).read(digest)

    def secret_copies_if_any(self) -> list[str]:
        return [str(self._scratch.secret_copies)] if self._scratch.secret_copies.exists() else []

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.state.root, self.state.snapshot)

    @cached_property
    def _secret_copies(self) -> Store:
        """They may hold the key, so they stay out of the state folder and go with the run."""
        return Store(self._scratch.secret_copies)
