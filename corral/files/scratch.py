"""A run's private temporary folder: made when first needed, and removed even if the run was killed."""

import stat
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from corral.files.jsonl import read_lines, saving, write_lines
from corral.files.tree import remove_tree


class Scratch:
    def __init__(self, workspace: Path, records: Path) -> None:
        """Its path is noted in `records`. It is made there too, if the system's temporary folder is in `workspace`."""
        self._workspace = workspace
        self._records = records
        self._note = records / "scratch.jsonl"

    @cached_property
    def path(self) -> Path:
        with saving():
            temporary = Path(tempfile.gettempdir()).resolve()
            parent = self._records if temporary.is_relative_to(self._workspace) else temporary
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
                path = Path(entry["path"])
                status = path.lstat()
                if stat.S_ISDIR(status.st_mode) and status.st_uid == self._note.stat().st_uid:
                    found.append(path)
        return found

    def remove(self) -> None:
        for path in self.left_behind():
            remove_tree(path)
        self._note.unlink(missing_ok=True)
