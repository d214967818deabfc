"""The workspace as the tools meet it: every read, write and command passes through here."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from corral.errors import Refusal
from corral.files.atomic import umask, write_atomically
from corral.files.bytecode import outdate_bytecode
from corral.files.kinds import Kind, Kinds
from corral.files.listing import work_files
from corral.files.paths import near_names, parents, resolve
from corral.journal.journal import Journal
from corral.journal.swap import swap_back
from corral.secrets.mask import Mask
from corral.text.notebook import as_cells
from corral.text.reading import LARGEST_EDITABLE, read_pieces
from corral.workspace.seen import Seen
from corral.workspace.shell import Shell

UNCHANGEABLE = {
    Kind.GIT: "Nothing in .git may be changed.",
    Kind.SECRET: "{name} may hold secrets, so it cannot be changed. Tell the user what to put in it.",
    Kind.PROTECTED: "{name} is protected by the user and cannot be changed. Change other files instead.",
    Kind.INSTALLED: "{name} belongs to an installed package. Change the project's own code, or use the installer.",
    Kind.CACHE: "{name} is in a cache, which its tool makes anew. Change its source instead.",
}


@dataclass(frozen=True)
class Limits:
    """For one call of the model's."""

    timeout: float
    longest_timeout: float
    characters: int
    """Of a file that is read."""
    listed_characters: int = 10_000
    """Of a listing or a search."""

    def for_window(self, tokens: int) -> "Limits":
        """A model with a small context reads less at a time."""
        return replace(self, characters=min(self.characters, tokens * 3 // 4))


@dataclass(frozen=True)
class Workspace:
    root: Path
    origin: Path
    """The same, except in a dry run, whose root is a copy of this."""
    kinds: Kinds
    files_at_start: Sequence[str]
    mask: Mask
    seen: Seen
    journal: Journal
    shell: Shell
    limits: Limits

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def files(self, folder: Path | None = None) -> list[str]:
        """What git would show of it now."""
        self.kinds.refresh()
        return work_files(self.kinds, self.name(folder) if folder and folder != self.root else "")

    def folder(self, given: str) -> Path:
        path = self.existing(given)
        if not path.is_dir():
            raise Refusal(f"{given!r} is a file, not a directory. Read it with get_file_content.")
        return path

    def file(self, given: str) -> Path:
        """An existing file that the model may read."""
        path = self.existing(given)
        if path.is_dir():
            raise Refusal(f"{given!r} is a directory, not a file. List it with get_files_info.")
        name = self.name(path)
        kind = self.kinds.of(name)
        if kind is Kind.GIT:
            raise Refusal("The files in .git are git's own. Ask git with run_command.")
        if kind is Kind.SECRET and name not in self.kinds.secrets.opened:
            raise Refusal(f"{name} may hold secrets, so it is not shown. The user can open it with --allow-read.")
        return path

    def read(self, path: Path) -> Iterator[str]:
        """A text file as the model may see it, in pieces. It is masked here, before anything cuts a secret in two."""
        if path.suffix == ".ipynb" and path.stat().st_size <= LARGEST_EDITABLE:
            notebook = self.mask("".join(read_pieces(path)))
            return iter([self.mask(as_cells(notebook))])
        return map(self.mask, read_pieces(path))

    def target(self, given: str) -> Path:
        """A file, existing or not, that the model may change."""
        path = resolve(self.root, given)
        name = self.name(path)
        if not self.shell.sandbox.grants.workspace_writable:
            raise Refusal("This run is read-only. Describe the change in your answer instead.")
        if path.is_dir() or given.endswith("/"):
            raise Refusal(f"{given!r} is a directory, not a file.")
        kind = self.kinds.of(name)
        if kind in UNCHANGEABLE:
            raise Refusal(UNCHANGEABLE[kind].format(name=name))
        if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise Refusal(f"{name} is marked read-only. If it is meant to change, chmod it first.")
        for folder in parents(name):
            if (self.root / folder).is_file():
                raise Refusal(f"{folder} is a file, so nothing can be created inside it.")
        return path

    def write(self, path: Path, data: bytes) -> None:
        """Write a path that `target` gave."""
        masked_bits = umask()
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666 & ~masked_bits
        with self.journal.writing(self.name(path), data, mode, 0o777 & ~masked_bits):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, [data], mode)
        outdate_bytecode(path)

    def create(self, given: str, text: str) -> None:
        """Write a new file, or raise FileExistsError."""
        if os.path.lexists(self.root / given):
            raise FileExistsError(given)
        self.write(self.target(given), self.mask.reveal(text).encode(errors="replace"))

    def recover(self) -> None:
        """Complete what an interruption cut short: the record of a command, and a swap."""
        self.shell.recover()
        swap_back(self.journal, self.kinds)

    def existing(self, given: str) -> Path:
        try:
            path = resolve(self.root, given)
            if os.path.exists(path):
                return path
            problem = f"{given!r} does not exist."
        except Refusal as refusal:
            problem = str(refusal)
        files = self.files()
        folders = {folder for name in files for folder in parents(name)}
        near = near_names(given, sorted({*files, *folders} - {given}))
        if near:
            raise Refusal(f"{problem} Did you mean: {', '.join(near)}?")
        raise Refusal(f"{problem} No name is close to it.")
