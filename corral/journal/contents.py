"""The bytes on each side of a change."""

import stat
from contextlib import suppress

from corral.errors import Refusal
from corral.journal.changes import Change
from corral.journal.store import Store, Version


def contents(change: Change, store: Store) -> tuple[bytes, bytes]:
    """Before and after. What is not a file, or is no longer held, is empty."""

    def read(version: Version | None) -> bytes:
        with suppress(OSError, Refusal):
            return b"".join(store.read(version.content)) if version and version.is_file else b""
        return b""

    return read(change.before), read(change.after)


def with_before(data: bytes, change: Change, store: Store) -> Change:
    """The change as it would be if the file had held `data` before it."""
    version = change.after or change.before
    assert version
    return change._replace(before=Version(stat.S_IFREG | stat.S_IMODE(version.mode), store.add(data)))
