"""A run's private temporary folder: made when first needed, and removed even if the run was killed."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from corral.journal.jsonl import read_lines, saving, write_lines
from corral.journal.state_folder import StateFolder
from corral.workspace.tree import Access, walk


class Scratch:
    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._note = state.folder / "scratch.jsonl"

    @cached_property
    def path(self) -> Path:
        if left := self._noted():
            return left
        with saving():
            temporary = Path(tempfile.gettempdir()).resolve()
            parent = self._state.folder if temporary.is_relative_to(self._state.root) else temporary
            path = tempfile.mkdtemp(prefix="corral-", dir=parent)
            write_lines(self._note, [{"path": path}])
        return Path(path)

    @property
    def secret_copies(self) -> Path:
        return self.path / "spares"

    def folder(self, name: str) -> Path:
        with saving():
            (self.path / name).mkdir(exist_ok=True)
        return self.path / name

    def remove(self) -> None:
        if path := self._noted():
            with Access() as access, suppress(OSError):
                for _, entry in walk(path, lambda name, entry: True):
                    if entry.is_dir(follow_symlinks=False):
                        access.grant(entry.path, stat.S_IRWXU)
                shutil.rmtree(path, ignore_errors=True)
        self._note.unlink(missing_ok=True)

    def _noted(self) -> Path | None:
        for entry in read_lines(self._note):
            with suppress(OSError):  # After a reboot it is gone, and someone else may have taken its name.
                status = os.lstat(entry["path"])
                if stat.S_ISDIR(status.st_mode) and status.st_uid == self._note.stat().st_uid:
                    return Path(entry["path"])
        return None
