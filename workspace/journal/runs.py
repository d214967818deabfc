"""The journal as a whole: record a write, take a run back, drop old runs."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workspace.journal.log import Change, Log
from workspace.journal.patch import patch
from workspace.journal.restore import undo
from workspace.journal.snapshot import Snapshot
from workspace.journal.store import Store, Version, version_at
from workspace.paths import parents
from workspace.repository import find_repository
from workspace.state import RUNS_KEPT, State, saving


class Journal:
    """The journal of one run."""

    def __init__(self, state: State, run_id: str) -> None:
        self.state, self.run_id = state, run_id
        self.store = Store(state.objects)
        self.log = Log(state.run_folder(run_id))

    @contextmanager
    def writing(self, name: str, data: bytes, mode: int, folder_mode: int) -> Iterator[None]:
        """Put a write on record before it takes place, with the folders that it will make."""
        root = self.state.root
        missing = [folder for folder in parents(name) if not os.path.lexists(root / folder)]
        changes = [Change(folder, None, Version(stat.S_IFDIR | folder_mode)) for folder in missing]
        with saving():
            before = version_at(str(root / name), self.store.add_file)
            changes.append(Change(name, before, Version(stat.S_IFREG | mode, self.store.add(data))))
        self.log.add(changes)
        try:
            yield
        finally:
            # It may have failed, or the system may have had its own ideas about a mode.
            made = [Change(path, after, self._standing(path)) for path, _, after in changes]
            self.log.add(change for change in made if change.before != change.after)

    def _standing(self, name: str) -> Version | None:
        path = self.state.root / name
        return version_at(str(path)) if os.path.lexists(path) else None

    def undo(self, start: int = 0) -> dict[str, str]:
        """Take back the changes from number `start` on. Returns the paths left, each with the reason."""
        left = undo(self.state.root, self.log.changes[start:], self.store.read)
        if not left:
            self.log.mark_undone(start)
        return left

    def patch(self, origin: Path) -> Iterator[bytes]:
        """Inside a repository, `git apply` reads paths from its top, and skips without a word what it cannot place."""
        repository = find_repository(origin)
        prefix = repository.prefix if repository else ""
        return patch(self.log.shown, self.store, prefix)


def prune(state: State) -> None:
    """Keep the newest runs that changed something, as many of the others, and the contents that they need."""
    run_ids = state.run_ids()
    changing = [run_id for run_id in run_ids if Log.exists(state.run_folder(run_id))]
    old, idle = changing[:-RUNS_KEPT], sorted(set(run_ids) - set(changing))[:-RUNS_KEPT]
    with saving():
        for run_id in old + idle:
            shutil.rmtree(state.run_folder(run_id))
        if old:
            wanted = {version.content for version in Snapshot(state.root, state.snapshot).versions.values()}
            for log in (Log(state.run_folder(run_id)) for run_id in changing[-RUNS_KEPT:]):
                wanted |= {side.content for change in log.changes + log.undone for side in change[1:] if side}
            Store(state.objects).keep_only(wanted)
