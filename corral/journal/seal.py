"""The small file beside a run's log. It vouches for the log, and has what must be known without reading that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from corral.files.jsonl import read_lines, write_lines
from corral.journal.changes import Author
from corral.journal.scan import GitFiles

SEAL = "seal.jsonl"


@dataclass(frozen=True)
class PendingCommand:
    """A command that has begun and is not yet recorded. With the snapshot, it lets the next run record a killed one."""

    git: GitFiles
    guards_git: bool
    """Whether a change in .git is to be put back."""
    guards_secrets: bool
    """Whether the sandbox keeps the command from changing secrets. Then any change to one is the user's."""
    author: Author = Author.COMMAND
    protected: Sequence[str] = ()
    """The globs of --protect."""
    snapshot: int = 0
    """The checksum of the snapshot that was taken before it."""
    left_out: Sequence[str] = ()
    """What that snapshot does not cover."""
    installed: Sequence[str] = ()
    """The folders of packages."""
    secrets: Sequence[str] = ()


@dataclass(frozen=True)
class Seal:
    """The names are those of the stored format."""

    length: int = 0
    """Of the log, in bytes. It is 0 only if the seal is missing or damaged."""
    checksum: int = 0
    active: int = 0
    """When the run last started on a prompt, in nanoseconds."""
    changed: bool = False
    """Whether the log has any change."""
    command: PendingCommand | None = None
    gap: bool = False
    """Whether the log was rebuilt from what could be read of a damaged one."""
    half_done: bool = False
    """Whether an undo or a redo has begun and not ended."""
    undone_at: int = 0
    bytes: int = 0
    """The size of the run's store."""
    expires: float = 0
    """When the record is dropped for its size, in seconds. It is 0 until the user has been told."""
    commit: str = ""

    @classmethod
    def read(cls, run_folder: Path) -> "Seal":
        for entry in read_lines(run_folder / SEAL):
            known = {name: value for name, value in entry.items() if name in cls.__annotations__}
            command = known.get("command")
            if command:
                command["git"] = GitFiles(command["git"])
                command["author"] = Author(command.get("author", Author.COMMAND))
                known["command"] = PendingCommand(**command)
            return cls(**known)
        return cls()

    def write(self, run_folder: Path) -> None:
        write_lines(run_folder / SEAL, [{name: value for name, value in asdict(self).items() if value}])
