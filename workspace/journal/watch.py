"""Find out what a command changed, and put back what it had no right to change."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from workspace.atomic import draft_of, write_atomically
from workspace.errors import StateError
from workspace.journal.log import Change, Log
from workspace.journal.restore import restore
from workspace.journal.scan import LARGEST_HELD, LONGEST_PATH, Scan, scan
from workspace.journal.snapshot import Snapshot
from workspace.journal.store import Store, is_folder, measure
from workspace.paths import in_git, matcher, parents
from workspace.scratch import Scratch
from workspace.secrets import Secrets
from workspace.state import State, read_lines, saving, write_lines
from workspace.tree import Access, is_installed

UNKNOWN = "unknown"
"""In place of a digest: what a killed command left in a file that has been changed again since."""


@dataclass(frozen=True)
class Terms:
    run_id: str
    protected: list[str]
    fenced: bool
    """Whether the sandbox can make a path inside the workspace read-only."""
    guards_git: bool


@dataclass(frozen=True)
class Watch(Terms):
    """On disk while a command runs. With the snapshot, it lets the next run settle one that was killed."""

    unheld: list[str]
    secrets: dict[str, int]
    """The name and inode of each."""


class Watcher:
    def __init__(self, state: State, store: Store, secrets: Secrets, scratch: Scratch) -> None:
        self._state, self._store, self._secrets, self._scratch = state, store, secrets, scratch
        self._root = state.root
        self.marker = state.command
        """Holds the watch. The launcher keeps its mtime at the last moment that the command was alive."""
        self.put_back: list[str] = []
        """The paths that the latest command had no right to change."""
        self._limited = True

    @contextmanager
    def watching(self, terms: Terms, log: Log, always_held: Collection[str]) -> Iterator[tuple[Watch, Scan]]:
        with ExitStack() as descriptors:
            with saving():
                watch, found = self._begin(terms, always_held)
            for name in watch.secrets:  # While it is open, no new file can be given a secret's inode.
                with suppress(OSError):
                    descriptors.enter_context(open(self._root / name, "rb"))
            try:
                yield watch, found
            finally:
                with saving():
                    self._settle(watch, log)

    def recover(self, log: Log | None = None) -> None:
        """Settle a command whose run was cut short."""
        with saving():
            for entry in list(read_lines(self.marker)):
                log = log or Log(self._state.run_folder(entry["run_id"]))
                self._settle(Watch(**entry), log, ended=self.marker.stat().st_mtime_ns)

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self._root, self._state.snapshot)

    @cached_property
    def _spares(self) -> Store:
        """Copies of secrets. They may hold the key, so they stay out of the state folder and go with the run."""
        return Store(self._scratch.spares)

    def _begin(self, terms: Terms, always_held: Collection[str]) -> tuple[Watch, Scan]:
        def leave_out(name: str, path: str, mode: int) -> bool:
            if name in always_held:
                return False
            if not stat.S_ISDIR(mode) or name.rpartition("/")[2] == ".git":
                return terms.fenced
            return is_installed(path)

        def keep(name: str, path: str) -> str:
            try:
                if name not in secrets:
                    return self._store.add_file(path)
                return measure(path) if terms.fenced else self._spares.add_file(path)
            except PermissionError:
                if os.access(path, os.R_OK):
                    raise
                found.unheld.append(name)  # Another user's file.
                return ""

        with Access() as access:
            found = scan(self._root, access, leave_out, self._limited)
            secrets = {name: found.stamps[name][1] for name in self._secrets.among(found.stamps)}
            again = self._snapshot.not_in(self._store) | secrets.keys()
            self._snapshot.update(found, self._snapshot.compare(found, access, keep, again))
        self._snapshot.save()
        self._limited = False  # What the run itself adds must not lock it out.
        watch = Watch(**asdict(terms), unheld=found.unheld, secrets=secrets)
        write_lines(self.marker, [asdict(watch)])
        return watch, found

    def _settle(self, watch: Watch, log: Log, ended: int | None = None) -> None:
        found, changes = self._look(watch)
        forbidden = self._forbidden(watch, found, changes, ended)
        self.put_back = sorted(change.path for change in forbidden)
        if forbidden:
            self._put_back(watch, forbidden, changes, strictly=ended is None)
            found, changes = self._look(watch)
        made = (change for change in changes if change.before != change.after)
        log.add(self._blamed([change for change in made if change.path not in watch.secrets], ended))
        self.marker.unlink()
        self._snapshot.update(found, changes)

    def _look(self, watch: Watch) -> tuple[Scan, list[Change]]:
        unheld, inodes = set(watch.unheld), set(watch.secrets.values())

        def keep(name: str, path: str) -> str:
            _, inode, size, *_ = found.stamps[name]
            if size <= LARGEST_HELD and inode not in inodes and not self._secrets.named(name):
                with suppress(OSError):  # Only a patch needs the new content. Undo must work on a full disk.
                    return self._store.add_file(path)
            return measure(path) if os.access(path, os.R_OK) else ""

        with Access() as access:
            found = scan(self._root, access, lambda name, path, mode: name in unheld or len(path) > LONGEST_PATH)
            return found, self._snapshot.compare(found, access, keep)

    def _forbidden(self, watch: Watch, found: Scan, changes: list[Change], ended: int | None) -> list[Change]:
        is_protected, inodes = matcher(watch.protected), set(watch.secrets.values())
        changes = [change for change in changes if change.before != change.after]
        later = {change.path for change in changes if self._is_later(change, ended)}
        guards_git = watch.guards_git and not any(map(in_git, later))

        def touches_secret(name: str) -> bool:
            moved_here = name in found.stamps and found.stamps[name][1] in inodes
            return moved_here or any(path in watch.secrets for path in (name, *parents(name)))

        return [
            change
            for change in changes
            if change.path not in later
            and (
                is_protected(change.path)
                or (guards_git and in_git(change.path))
                or (not watch.fenced and touches_secret(change.path))
                or (change.before and change.before.is_link and self._secrets.named(change.path))
            )
        ]

    def _put_back(self, watch: Watch, forbidden: list[Change], changes: list[Change], strictly: bool) -> None:
        needed = {folder for change in forbidden if change.before for folder in parents(change.path)}
        folders = [change for change in changes if change.path in needed and not is_folder(change.after)]
        self._set_aside(watch, forbidden)
        failed = restore(
            self._root,
            {change.path: change.before for change in forbidden + folders},
            lambda digest: (self._store if digest in self._store.digests else self._spares).read(digest),
        )
        self._rejoin(watch.secrets, {change.path for change in forbidden} - failed.keys())
        if failed and strictly:
            name, reason = next(iter(failed.items()))
            raise StateError(f"A command changed {name}, which it may not, and it cannot be put back: {reason}.")

    def _rejoin(self, secrets: dict[str, int], restored: set[str]) -> None:
        """A restored file is a new one. Its hard links must follow it, or they would stop being secret."""
        heirs = {inode: name for name, inode in secrets.items() if name in restored}
        for name, inode in secrets.items():
            if heirs.get(inode, name) != name:
                with suppress(OSError):
                    os.link(self._root / heirs[inode], draft := draft_of(str(self._root / name)))
                    os.replace(draft, self._root / name)

    def _set_aside(self, watch: Watch, forbidden: list[Change]) -> None:
        """The change may have been the user's, made while the command ran, so its content is not thrown away."""
        for name, _, after in forbidden:
            if after and after.is_file and after.content in self._store.digests:
                with suppress(OSError):
                    copy = Path(self._state.run_folder(watch.run_id), "set-aside", name)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(copy, self._store.read(after.content))

    def _blamed(self, changes: list[Change], ended: int | None) -> Iterator[Change]:
        """What changed after the command had died is the user's work, which undo must leave."""
        for change in changes:
            if not self._is_later(change, ended):
                yield change
            elif change.before and change.after:
                yield change._replace(after=change.after._replace(content=UNKNOWN))

    def _is_later(self, change: Change, ended: int | None) -> bool:
        with suppress(OSError):
            if ended and change.after:
                return os.lstat(self._root / change.path).st_ctime_ns > ended
        return False
