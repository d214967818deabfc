"""Where Corral keeps what it knows of a workspace, and for how long. docs/formats.md has the layout."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from workspace.atomic import write_atomically
from workspace.errors import Refusal, StateError

VERSION = 1
HEADER = json.dumps({"version": VERSION})
RUNS_KEPT = 50
DAYS_KEPT = 90
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


def state_home() -> Path:
    return platformdirs.user_state_path("corral", appauthor=False).resolve()


@contextmanager
def saving() -> Iterator[None]:
    """Turn a failure to keep records into the error that stops a run."""
    try:
        yield
    except OSError as error:
        raise StateError(
            f"Cannot keep the records that undo needs ({error}). Stopped before any change that could "
            f"not be undone. Free some space for {state_home()}, or set XDG_STATE_HOME."
        ) from error


class State:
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


def append_lines(path: Path, entries: list[dict[str, Any]]) -> None:
    """Add to a versioned JSON Lines file. Each entry starts a new line, so a torn one spoils only itself."""
    with saving():
        if not path.exists():
            write_lines(path, [])
        with path.open("ab") as file:
            file.write(_encoded(entries))


def write_lines(path: Path, entries: list[dict[str, Any]]) -> None:
    write_atomically(path, [HEADER.encode(), _encoded(entries)])


def _encoded(entries: list[dict[str, Any]]) -> bytes:
    return "".join("\n" + json.dumps(entry) for entry in entries).encode()


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    with saving(), suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            try:
                entry = json.loads(line)
            except ValueError:  # Torn by a kill or a full disk, before what it announced took place.
                continue
            if entry.get("version", VERSION) != VERSION:
                raise StateError(f"{path} has format version {entry['version']}. Upgrade Corral to open it.")
            if "version" not in entry:
                yield entry
