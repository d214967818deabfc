"""What happened to one path, and what a series of such changes comes to."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

from corral.files.kinds import Kind
from corral.journal.version import ABSENT, Version


class Author(StrEnum):
    TOOL = "tool"
    COMMAND = "command"
    CHECK = "check"
    """The user's check, whether Corral or the model ran it."""
    SWAP = "swap"
    """Corral itself, taking changes out for a trial of the check."""


class Change(NamedTuple):
    path: str
    before: Version = ABSENT
    after: Version = ABSENT
    kind: Kind = Kind.WORK
    """What a tool wrote counts as work, even if git ignores it."""
    area: str = ""
    """The folder of packages, or git's own, that it belongs to. Undo takes one of those whole or not at all."""
    author: Author = Author.COMMAND
    mtime_before: int = 0
    mtime_after: int = 0
    """Only an ignored file has these. Undo gives it its time back, so that the next build is right."""

    @property
    def inverse(self) -> "Change":
        return self._replace(
            before=self.after, after=self.before, mtime_before=self.mtime_after, mtime_after=self.mtime_before
        )

    @property
    def is_modification(self) -> bool:
        """Neither a creation nor a deletion."""
        return bool(self.before and self.after)

    def to_json(self) -> list[Any]:
        path, before, after, kind, area, author, *mtimes = self
        return [path, before or None, after or None, kind, area, author, mtimes]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Change":
        path, before, after, kind, area, *rest = stored
        author, mtimes = rest or (Author.COMMAND, ())  # Format version 2 has neither.
        return cls(path, Version.from_json(before), Version.from_json(after), Kind(kind), area, Author(author), *mtimes)


Histories = dict[str, list[Change]]
"""Each path's changes, in order."""


def by_path(changes: Iterable[Change]) -> Histories:
    histories = defaultdict(list)
    for change in changes:
        histories[change.path].append(change)
    return dict(histories)


def overall(history: list[Change]) -> Change:
    """The changes to one path as one. What was work at any time is work."""
    first = history[0]
    last = history[-1]
    if first is last:  # Nearly all are, of an install's many thousands.
        return first
    chosen = next((change for change in history if change.kind is Kind.WORK), last)
    return chosen._replace(
        before=first.before, after=last.after, mtime_before=first.mtime_before, mtime_after=last.mtime_after
    )


def is_output_of_check(history: list[Change]) -> bool:
    """Whether the check created this file, as it does a report, and no file tool has written it since."""
    first = history[0]
    return not first.before and first.author is Author.CHECK and all(one.author is not Author.TOOL for one in history)


def without_no_ops(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change.before != change.after]


def net(changes: Iterable[Change]) -> list[Change]:
    """One change for each path that ended up different, sorted by path."""
    return without_no_ops(overall(history) for _, history in sorted(by_path(changes).items()))


def file_changes(changes: Iterable[Change]) -> list[Change]:
    """The net changes to files and links, which is what a patch or a person cares about."""
    return without_no_ops(
        change._replace(before=_file_or_absent(change.before), after=_file_or_absent(change.after))
        for change in net(changes)
    )


def work_changes(changes: Iterable[Change]) -> list[Change]:
    """The file changes that git would show."""
    return [change for change in file_changes(changes) if change.kind in (Kind.WORK, Kind.SECRET, Kind.PROTECTED)]


def models_changes(changes: Iterable[Change]) -> list[Change]:
    """The net changes, without what the check wrote by itself."""
    by_model = []
    for history in by_path(changes).values():
        if any(change.author is not Author.CHECK for change in history) and not is_output_of_check(history):
            by_model += history
    return net(by_model)


def _file_or_absent(version: Version) -> Version:
    return version if version.is_file or version.is_link else ABSENT
