"""What happened to one path."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

from corral.files.kinds import Kind
from corral.journal.store import Version


class Author(StrEnum):
    TOOL = "tool"
    COMMAND = "command"
    CHECK = "check"
    """The user's check, whether Corral or the model ran it."""
    SWAP = "swap"


class Change(NamedTuple):
    path: str
    before: Version | None
    after: Version | None
    kind: Kind = Kind.WORK
    """What a tool wrote counts as work, even if git ignores it."""
    area: str = ""
    """The folder of packages, or git's own, that it belongs to. Undo takes one of those whole or not at all."""
    author: Author = Author.COMMAND
    times: tuple[int, int] = (0, 0)
    """The mtimes before and after, of an ignored file. It gets its time back too, so that the next build is right."""

    @property
    def inverse(self) -> "Change":
        return self._replace(before=self.after, after=self.before, times=(self.times[1], self.times[0]))

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Change":
        path, before, after, kind, area, *rest = stored
        author, times = rest or (Author.COMMAND, (0, 0))  # Version 2 had neither.
        before = before and Version(*before)
        after = after and Version(*after)
        return cls(path, before, after, Kind(kind), area, Author(author), (times[0], times[1]))


def by_path(changes: Iterable[Change]) -> dict[str, list[Change]]:
    histories: dict[str, list[Change]] = {}
    for change in changes:
        histories.setdefault(change.path, []).append(change)
    return histories


def overall(history: list[Change]) -> Change:
    """The changes to one path as one. What was work at any time is work."""
    chosen = next((change for change in history if change.kind is Kind.WORK), history[-1])
    if len(history) == 1:
        return chosen
    first = history[0]
    last = history[-1]
    return chosen._replace(before=first.before, after=last.after, times=(first.times[0], last.times[1]))


def is_output_of_check(history: list[Change]) -> bool:
    """Whether the check created this file, as it does a report, and no file tool has written it since."""
    is_new = history[0].before is None and history[0].author is Author.CHECK
    return is_new and all(change.author is not Author.TOOL for change in history)


def net(changes: Iterable[Change]) -> list[Change]:
    """One change for each path that ended up different, sorted by path."""
    joined = (overall(history) for _, history in sorted(by_path(changes).items()))
    return [change for change in joined if change.before != change.after]


def file_changes(changes: Iterable[Change]) -> list[Change]:
    """The net changes to files and links, which is what a patch or a person cares about."""
    files = (change._replace(before=_as_file(change.before), after=_as_file(change.after)) for change in net(changes))
    return [change for change in files if change.before != change.after]


def work_changes(changes: Iterable[Change]) -> list[Change]:
    """Those of them that git would show."""
    return [change for change in file_changes(changes) if change.kind in (Kind.WORK, Kind.SECRET, Kind.PROTECTED)]


def models_changes(changes: Iterable[Change]) -> list[Change]:
    """The net changes, without what the check wrote by itself."""
    histories = by_path(changes).values()
    by_model = (history for history in histories if any(change.author is not Author.CHECK for change in history))
    return net(change for history in by_model if not is_output_of_check(history) for change in history)


def _as_file(version: Version | None) -> Version | None:
    return version if version and (version.is_file or version.is_link) else None
