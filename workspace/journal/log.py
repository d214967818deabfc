"""The changes of one run, in order. Each is on disk before it is made, or can be worked out afterwards."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from workspace.journal.store import Version
from workspace.state import append_lines, read_lines

FILE_NAME = "journal.jsonl"


class Change(NamedTuple):
    path: str
    before: Version | None
    after: Version | None


def net(changes: Iterable[Change]) -> list[Change]:
    """One change for each path that ended up different, sorted by path."""
    overall: dict[str, Change] = {}
    for change in changes:
        overall[change.path] = overall.get(change.path, change)._replace(after=change.after)
    return [change for _, change in sorted(overall.items()) if change.before != change.after]


class Log:
    def __init__(self, run_folder: Path) -> None:
        self._path = run_folder / FILE_NAME
        self.changes: list[Change] = []
        """The changes that stand."""
        self.undone: list[Change] = []
        """The changes that the latest undo took back."""
        for entry in read_lines(self._path):
            self._replay(entry)

    @staticmethod
    def exists(run_folder: Path) -> bool:
        return (run_folder / FILE_NAME).exists()

    @property
    def shown(self) -> list[Change]:
        """What a patch or a listing shows: a run that was undone can still be looked at."""
        return self.changes or self.undone

    def add(self, changes: Iterable[Change]) -> None:
        self._write([change._asdict() for change in changes])

    def mark_undone(self, start: int) -> None:
        self._write([{"undone_from": start}])

    def _write(self, entries: list[dict[str, Any]]) -> None:
        if entries:
            append_lines(self._path, entries)
        for entry in entries:
            self._replay(entry)

    def _replay(self, entry: dict[str, Any]) -> None:
        if (start := entry.get("undone_from")) is not None:
            self.changes, self.undone = self.changes[:start], self.changes[start:]
        else:
            before, after = (Version(*entry[side]) if entry[side] else None for side in ("before", "after"))
            self.changes.append(Change(entry["path"], before, after))
