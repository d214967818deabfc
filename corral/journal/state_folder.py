"""Where Corral keeps what it knows of a workspace, and the lock on it. docs/formats.md has the layout."""

import hashlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from corral.errors import Refusal, StateError
from corral.files.jsonl import read_lines, saving, write_lines
from corral.files.tree import remove_tree

DAY = 86400
DAYS_KEPT = 90
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")
IDENTITY = "workspace.jsonl"


class StateFolder:
    def __init__(self, root: Path, home: Path | None = None) -> None:
        self.root = root
        self.home = home or platformdirs.user_state_path("corral", appauthor=False).resolve()
        self.folder = self.home / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self.objects = self.folder / "objects"
        self.command = self.folder / "command.jsonl"
        self.swap = self.folder / "swap.jsonl"
        self.snapshot = self.folder / "snapshot.jsonl"
        self.expired: list[str] = []
        """The abandoned workspaces whose records were dropped when this one was locked."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the workspace. The lock goes with the process, however that ends."""
        if self.home.is_relative_to(self.root):
            raise Refusal(f"The workspace holds Corral's records ({self.home}). Set XDG_STATE_HOME elsewhere.")
        lock = _lock(self.folder)
        running = self.home / "running" / self.folder.name
        with saving():
            running.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.home.chmod(0o700)
            if not self.folder.exists():
                self._adopt_or_expire_others()
            self.folder.mkdir(0o700, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise Refusal(f"Another run is at work in {self.root}. Wait for it to end.") from None
        try:
            with suppress(OSError):  # Undo must start on a full disk.
                self._note_identity()
                running.touch(0o600)
            self._refuse_overlap(running)
            yield
        finally:
            with suppress(OSError):
                running.unlink()
                self._note_identity()
            lock.release()

    def run_ids(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.folder.glob("runs/*") if RUN_ID.fullmatch(path.name))

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def _refuse_overlap(self, ours: Path) -> None:
        """A run in a folder and one in its parent would each take the other's changes for its own."""
        for marker in ours.parent.iterdir():
            folder = self.home / marker.name
            other, _ = _identity(folder)
            overlaps = other and (other.is_relative_to(self.root) or self.root.is_relative_to(other))
            if marker != ours and overlaps and _is_locked(folder):
                raise Refusal(f"Another run is at work in {other}, which overlaps. Wait for it to end.")

    def _note_identity(self) -> None:
        write_lines(self.folder / IDENTITY, [{"path": str(self.root), "entries": self._fingerprint()}])

    def _fingerprint(self) -> list[str]:
        """A name with its inode and time stays the same through a rename of the workspace, and is no other's."""
        with suppress(OSError), os.scandir(self.root) as entries:
            return [
                f"{entry.name} {entry.inode()} {entry.stat(follow_symlinks=False).st_mtime_ns}"
                for entry in itertools.islice(entries, 50)
            ]
        return []

    def _adopt_or_expire_others(self) -> None:
        """Take over the records that this workspace had under another name, and drop those long abandoned."""
        ours = set(self._fingerprint())
        for folder in self.home.glob("[0-9a-f]" * 16):
            path, entries = _identity(folder)
            with suppress(OSError):
                if path and not ours.isdisjoint(entries) and not path.exists():
                    if not _is_locked(folder):
                        folder.rename(self.folder)
                elif time.time() - folder.stat().st_mtime > DAYS_KEPT * DAY:
                    remove_tree(folder)
                    self.expired.append(str(path or folder))


def new_run_id() -> str:
    """The time in UTC, with the fraction of its second as four hexadecimal digits."""
    now = time.time()
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 0x10000):04x}"


def started_at(run_id: str) -> int:
    """The time in a run's ID, in nanoseconds."""
    day, clock, fraction = run_id.split("-")
    seconds = int(datetime.fromisoformat(f"{day}T{clock}Z").timestamp())
    return seconds * 10**9 + int(fraction, 16) * 10**9 // 0x10000


def _is_locked(folder: Path) -> bool:
    with suppress(Timeout), _lock(folder):
        return False
    return True


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "lock", blocking=False, mode=0o600)


def _identity(folder: Path) -> tuple[Path | None, list[str]]:
    with suppress(StateError):
        for entry in read_lines(folder / IDENTITY):
            return Path(entry["path"]), entry["entries"]
    return None, []
