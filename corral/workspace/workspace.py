"""The workspace as the tools meet it: every read, write and command passes through here."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from corral.errors import Refusal
from corral.journal.journal import Journal
from corral.workspace.atomic import umask, write_atomically
from corral.workspace.bytecode import outdate_bytecode
from corral.workspace.kinds import Kind, kind_of
from corral.workspace.listing import project_files
from corral.workspace.paths import in_git, matcher, near_names, parents, resolve
from corral.workspace.secrets import Secrets
from corral.workspace.seen import Seen
from corral.workspace.shell import Shell


@dataclass(frozen=True)
class Workspace:
    root: Path
    secrets: Secrets
    seen: Seen
    journal: Journal
    shell: Shell
    protected: Sequence[str]
    writable: bool
    script_timeout: float

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def folder(self, given: str) -> Path:
        path = self._existing(given)
        if not path.is_dir():
            raise Refusal(f"{given!r} is a file, not a directory. Read it with get_file_content.")
        return path

    def file(self, given: str) -> Path:
        """An existing file that the model may read."""
        path = self._existing(given)
        if path.is_dir():
            raise Refusal(f"{given!r} is a directory, not a file. List it with get_files_info.")
        name = self.name(path)
        if in_git(name):
            raise Refusal("The files in .git are git's own. Ask git with run_command.")
        if self.secrets.hides(name):
            raise Refusal(f"{name} may hold secrets, so it is not shown. The user can open it with --allow-read.")
        return path

    def target(self, given: str) -> Path:
        """A file, existing or not, that the model may change."""
        path = resolve(self.root, given)
        name = self.name(path)
        if not self.writable:
            raise Refusal("This run is read-only. Describe the change in your answer instead.")
        if path.is_dir() or given.endswith("/"):
            raise Refusal(f"{given!r} is a directory, not a file.")
        if (kind := kind_of(self.root, name)) is not Kind.PROJECT:
            raise Refusal(f"{name} is {kind.value}, and cannot be changed.")
        if self.secrets.covers(name):
            raise Refusal(f"{name} may hold secrets, so it cannot be changed. Tell the user what to put in it.")
        if matcher(self.protected)(name):
            raise Refusal(f"{name} is protected by the user and cannot be changed. Change other files instead.")
        if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise Refusal(f"{name} is marked read-only. If it is meant to change, chmod it first.")
        for folder in parents(name):
            if (self.root / folder).is_file():
                raise Refusal(f"{folder} is a file, so nothing can be created inside it.")
        return path

    def write(self, path: Path, data: bytes) -> None:
        """Write a path that `target` gave."""
        mask = umask()
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666 & ~mask
        with self.journal.writing(self.name(path), data, mode, 0o777 & ~mask):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, [data], mode)
        outdate_bytecode(path)

    def create(self, given: str, text: str) -> None:
        """Write a new file, or raise FileExistsError."""
        if os.path.lexists(self.root / given):
            raise FileExistsError(given)
        self.write(self.target(given), text.encode(errors="replace"))

    def _existing(self, given: str) -> Path:
        try:
            path = resolve(self.root, given)
            if os.path.exists(path):
                return path
            problem = f"{given!r} does not exist."
        except Refusal as refusal:
            problem = str(refusal)
        files = project_files(self.root, self.root)
        near = near_names(given, sorted({*files, *(folder for name in files for folder in parents(name))} - {given}))
        raise Refusal(f"{problem} Did you mean: {', '.join(near)}?" if near else f"{problem} No name is close to it.")
