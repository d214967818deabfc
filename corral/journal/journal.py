"""The changes of one run, in order. Each is on disk before it is made, or can be worked out afterwards."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corral.journal.changes import Change
from corral.journal.jsonl import append_lines, read_lines, saving
from corral.journal.patch import patch
from corral.journal.restore import undo
from corral.journal.snapshot import Snapshot
from corral.journal.state_folder import RUNS_KEPT, StateFolder
from corral.journal.store import Store, Version, version_at
from corral.workspace.paths import parents
from corral.workspace.repository import find_repository

FILE_NAME = "journal.jsonl"


class Journal:
    """The journal of one run."""

    def __init__(self, state: StateFolder, run_id: str) -> None:
        self.state, self.run_id = state, run_id
        self.store = Store(state.objects)
        self.folder = state.run_folder(run_id)
        self.changes: list[Change] = []
        """The changes that stand."""
        self.undone: list[Change] = []
        """The changes that the latest undo took back."""
        for entry in read_lines(self.folder / FILE_NAME):
            self._replay(entry)

    @property
    def shown(self) -> list[Change]:
        """What a patch or a listing shows: a run that was undone can still be looked at."""
        return self.changes or self.undone

    def add(self, changes: Iterable[Change]) -> None:
        self._write([change._asdict() for change in changes])

    def _write(self, entries: list[dict[str, Any]]) -> None:
        if entries:
            append_lines(self.folder / FILE_NAME, entries)
        for entry in entries:
            self._replay(entry)

    def _replay(self, entry: dict[str, Any]) -> None:
        if (start := entry.get("undone_from")) is not None:
            self.changes, self.undone = self.changes[:start], self.changes[start:]
        else:
            before, after = (Version(*entry[side]) if entry[side] else None for side in ("before", "after"))
            self.changes.append(Change(entry["path"], before, after))

    @contextmanager
    def writing(self, name: str, data: bytes, mode: int, folder_mode: int) -> Iterator[None]:
        """Put a write on record before it takes place, with the folders that it will make."""
        root = self.state.root
        missing = [folder for folder in parents(name) if not os.path.lexists(root / folder)]
        changes = [Change(folder, None, Version(stat.S_IFDIR | folder_mode)) for folder in missing]
        with saving():
            before = version_at(str(root / name), self.store.add_file)
            changes.append(Change(name, before, Version(stat.S_IFREG | mode, self.store.add(data))))
        self.add(changes)
        try:
            yield
        finally:
            # It may have failed, or the system may have had its own ideas about a mode.
            made = [Change(path, after, self._standing(path)) for path, _, after in changes]
            self.add(change for change in made if change.before != change.after)

    def _standing(self, name: str) -> Version | None:
        path = self.state.root / name
        return version_at(str(path)) if os.path.lexists(path) else None

    def undo(self, start: int = 0) -> dict[str, str]:
        """Take back the changes from number `start` on. Returns the paths left, each with the reason."""
        left = undo(self.state.root, self.changes[start:], self.store.read)
        if not left:
            self._write([{"undone_from": start}])
        return left

    def patch(self, origin: Path) -> Iterator[bytes]:
        """Inside a repository, `git apply` reads paths from its top, and skips without a word what it cannot place."""
        repository = find_repository(origin)
        prefix = repository.prefix if repository else ""
        return patch(self.shown, self.store, prefix)


def prune(state: StateFolder) -> None:
    """Keep the newest runs that changed something, as many of the others, and the contents that they need."""
    run_ids = state.run_ids()
    changing = [run_id for run_id in run_ids if (state.run_folder(run_id) / FILE_NAME).exists()]
    old, idle = changing[:-RUNS_KEPT], sorted(set(run_ids) - set(changing))[:-RUNS_KEPT]
    with saving():
        for run_id in old + idle:
            shutil.rmtree(state.run_folder(run_id))
        if old:
            wanted = {version.content for version in Snapshot(state.root, state.snapshot).versions.values()}
            for log in (Journal(state, run_id) for run_id in changing[-RUNS_KEPT:]):
                wanted |= {side.content for change in log.changes + log.undone for side in change[1:] if side}
            Store(state.objects).keep_only(wanted)
