"""The bytes on each side of a change."""

import stat
from contextlib import suppress

from corral.errors import Refusal
from corral.journal.changes import Change
from corral.journal.store import Store
from corral.journal.version import Version


def contents(change: Change, store: Store) -> tuple[bytes, bytes]:
    """Before and after. What is not a file, or is no longer stored, is empty."""
    return _read(change.before, store), _read(change.after, store)


def with_before(data: bytes, change: Change, store: Store) -> Change:
    """The change as it would be if the file had held `data` before it."""
    permissions = stat.S_IMODE((change.after or change.before).mode)
    return change._replace(before=Version(stat.S_IFREG | permissions, store.add(data)))


def _read(version: Version, store: Store) -> bytes:
    if version.is_file:
        with suppress(OSError, Refusal):
            return store.read_whole(version.content)
    return b""
