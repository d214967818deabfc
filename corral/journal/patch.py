"""Changes as a patch that `git apply` takes, and as counts of lines."""

import base64
import hashlib
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from corral.errors import StateError
from corral.files.kinds import Kind
from corral.journal.changes import Change, work_changes
from corral.journal.renames import find_renames
from corral.journal.store import Store
from corral.journal.version import Digest
from corral.text import diff
from corral.text.reading import BLOCK

LINK_MODE = "120000"
LENGTH_CODES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
"""In a binary patch, a line starts with the one of these that gives its length."""


@dataclass(frozen=True)
class Side:
    """A file before or after, as git sees it."""

    mode: str
    data: bytes


NO_FILE = Side("", b"")


def patch(changes: Iterable[Change], store: Store, prefix: str = "") -> Iterator[bytes]:
    """Inside a repository `prefix` is the workspace's path from its top, which is where `git apply` starts."""
    changes = work_changes(changes)
    renames = find_renames(changes, store)
    renamed = {deletion.path for deletion in renames.values()}
    for change in changes:
        if change.path in renamed:
            continue
        name = prefix + change.path
        source = renames.get(change.path, change)
        sides = _sides(change._replace(before=source.before), store)
        if not sides:
            yield b"# Left out, as a secret or as too large: %s\n" % _quoted(name)
            continue
        old, new = sides
        if change.is_modification and change.before.is_link != change.after.is_link:  # Git takes this in two steps.
            yield from _file_patch(name, name, old, NO_FILE)
            old = NO_FILE
        if old != new or source is not change:
            yield from _file_patch(prefix + source.path, name, old, new)


def count_lines(change: Change, store: Store) -> tuple[int, int]:
    """Lines added and removed."""
    with suppress(StateError):
        old, new = _sides(change, store) or (NO_FILE, NO_FILE)
        if b"\0" not in old.data and b"\0" not in new.data:
            return diff.count_lines(old.data, new.data)
    return 0, 0


def _sides(change: Change, store: Store) -> list[Side]:
    """Before and after. Empty if the change is left out of a patch."""
    sides = []
    for version in (change.before, change.after):
        if not version:
            sides.append(NO_FILE)
        elif version.is_link:
            sides.append(Side(LINK_MODE, os.fsencode(version.content)))
        elif change.kind is Kind.SECRET or not isinstance(version.content, Digest):
            return []
        elif not store.is_intact(version.content):
            raise StateError(f"The stored copy of {change.path} is damaged or missing, so there is no whole patch.")
        else:
            mode = "100755" if version.mode & stat.S_IXUSR and sys.platform != "win32" else "100644"
            sides.append(Side(mode, store.read_whole(version.content)))
    return sides


def _file_patch(old_name: str, new_name: str, old: Side, new: Side) -> Iterator[bytes]:
    old_label = _quoted(f"a/{old_name}")
    new_label = _quoted(f"b/{new_name}")
    yield b"diff --git %s %s\n" % (old_label, new_label)
    if old is NO_FILE:
        yield f"new file mode {new.mode}\n".encode()
        old_label = b"/dev/null"
    elif new is NO_FILE:
        yield f"deleted file mode {old.mode}\n".encode()
        new_label = b"/dev/null"
    elif old.mode != new.mode:
        yield f"old mode {old.mode}\nnew mode {new.mode}\n".encode()
    if old_name != new_name:
        yield b"rename from %s\nrename to %s\n" % (_quoted(old_name), _quoted(new_name))
    if old.data == new.data:
        return
    if b"\0" in old.data or b"\0" in new.data:
        yield f"index {_blob_id(old)}..{_blob_id(new)}\nGIT binary patch\n".encode()
        yield from _literal(new.data)
        yield from _literal(old.data)
    else:
        yield b"--- %s\n+++ %s\n" % (old_label, new_label)
        yield from diff.hunks(old.data, new.data)


def _blob_id(side: Side) -> str:
    if side is NO_FILE:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(side.data), side.data), usedforsecurity=False).hexdigest()


def _literal(data: bytes) -> Iterator[bytes]:
    yield b"literal %d\n" % len(data)
    packer = zlib.compressobj(1)  # A piece at a time, so that a signal gets through.
    packed = b"".join(packer.compress(data[i : i + BLOCK]) for i in range(0, len(data), BLOCK)) + packer.flush()
    for start in range(0, len(packed), len(LENGTH_CODES)):
        piece = packed[start : start + len(LENGTH_CODES)]
        yield b"%c%s\n" % (LENGTH_CODES[len(piece) - 1], base64.b85encode(piece, pad=True))
    yield b"\n"


def _quoted(name: str) -> bytes:
    raw = os.fsencode(name)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], raw)
    return b'"%s"' % escaped if escaped != raw or b" " in raw else raw
