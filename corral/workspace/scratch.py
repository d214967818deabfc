"""A run's private temporary folder: made when first needed, and removed even if the run was killed."""

import os
import stat
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from corral.journal.jsonl import read_lines, saving, write_lines
from corral.journal.state_folder import StateFolder
from corral.workspace.tree import remove_tree


class Scratch:
    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._note = state.folder / "scratch.jsonl"

    @cached_property
    def path(self) -> Path:
        with saving():
            temporary = Path(tempfile.gettempdir()).resolve()
            parent = self._state.folder if temporary.is_relative_to(self._state.root) else temporary
            path = tempfile.mkdtemp(prefix="corral-", dir=parent)
            write_lines(self._note, [*read_lines(self._note), {"path": path}])
        return Path(path)

    def folder(self, name: str) -> Path:
        with saving():
            (self.path / name).mkdir(exist_ok=True)
        return self.path / name

    def left_behind(self) -> list[Path]:
        found = []
        for entry in read_lines(self._note):
            with suppress(OSError):  # After a reboot it is gone, and someone else may have taken its name.
                status = os.lstat(path := Path(entry["path"]))
                if stat.S_ISDIR(status.st_mode) and status.st_uid == self._note.stat().st_uid:
                    found.append(path)
        return found

    def remove(self) -> None:
        for path in self.left_behind():
            remove_tree(path)
        self._note.unlink(missing_ok=True)
