"""What happened to one path."""

from collections.abc import Iterable
from typing import NamedTuple

from corral.journal.store import Version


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
