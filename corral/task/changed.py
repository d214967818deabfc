"""What a run changed, as a person or a script is told."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from corral.files.kinds import IGNORED_KINDS, Kind
from corral.journal.changes import Change, file_changes, work_changes
from corral.journal.patch import count_lines
from corral.journal.store import Store


@dataclass(frozen=True)
class FileChange:
    path: str
    change: str
    added: int = 0
    removed: int = 0


@dataclass(frozen=True)
class Changed:
    files: Sequence[FileChange] = ()
    """The work, as git would show it."""
    installed: Mapping[str, int] = field(default_factory=dict)
    """The number of files, for each folder of packages."""
    ignored: int = 0

    def __bool__(self) -> bool:
        return bool(self.files or self.installed or self.ignored)

    @classmethod
    def of(cls, changes: Sequence[Change], store: Store | None = None) -> "Changed":
        """With a store, lines are counted too."""
        files = []
        for change in work_changes(changes):
            line_counts = count_lines(change, store) if store else (0, 0)
            files.append(FileChange(change.path, _what_happened(change), *line_counts))
        all_files = file_changes(changes)
        installed = Counter(change.area for change in all_files if change.kind is Kind.INSTALLED)
        return cls(files, installed, sum(change.kind in IGNORED_KINDS for change in all_files))


def _what_happened(change: Change) -> str:
    if change.is_modification:
        return "modified"
    return "created" if change.after else "deleted"
