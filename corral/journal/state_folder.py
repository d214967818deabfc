"""Where Corral keeps what it knows of a workspace, and for how long. docs/formats.md has the layout."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from corral.errors import Refusal
from corral.journal.jsonl import saving

RUNS_KEPT = 50
DAYS_KEPT = 90
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


def state_home() -> Path:
    return platformdirs.user_state_path("corral", appauthor=False).resolve()


class StateFolder:
    def __init__(self, root: Path, home: Path | None = None) -> None:
        self.root = root
        self.home = home or state_home()
        self.folder = self.home / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self.objects = self.folder / "objects"
        self.command = self.folder / "command.jsonl"
        self.snapshot = self.folder / "snapshot.jsonl"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the workspace. The lock goes with the process, however that ends."""
        from filelock import FileLock, Timeout

        if self.home.is_relative_to(self.root):
            raise Refusal(f"The workspace holds Corral's records ({self.home}). Set XDG_STATE_HOME elsewhere.")
        lock = FileLock(self.folder / "lock", blocking=False, mode=0o600)
        with saving():
            self.home.mkdir(0o700, parents=True, exist_ok=True)
            self.home.chmod(0o700)
            if not self.folder.exists():
                self._drop_abandoned()
            self.folder.mkdir(0o700, exist_ok=True)
            os.utime(self.folder)
            try:
                lock.acquire()
            except Timeout:
                raise Refusal(f"Another run is at work in {self.root}. Wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()

    def run_ids(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.folder.glob("runs/*") if RUN_ID.fullmatch(path.name))

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def find_run(self, wanted: str) -> str:
        known = self.run_ids()
        if wanted == "last" and known:
            return known[-1]
        if wanted not in known:
            raise Refusal(f"There is no run {wanted!r} in {self.root}. --runs lists them; -C picks the workspace.")
        return wanted

    def new_run(self) -> str:
        now = time.time()
        run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 0x10000):04x}"
        with saving():
            (self.folder / "runs").mkdir(0o700, parents=True, exist_ok=True)
            self.run_folder(run_id).mkdir(0o700)
        return run_id

    def _drop_abandoned(self) -> None:
        for folder in self.home.glob("[0-9a-f]" * 16):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > DAYS_KEPT * 86400:
                    shutil.rmtree(folder)
