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
from functools import cache

from corral.errors import StateError
from corral.files.kinds import Kind
from corral.journal.changes import Change, work_changes
from corral.journal.store import Store, Version
from corral.text import diff
from corral.text.reading import BLOCK

LINK = "120000"
MOST_PAIRS = 400
EMPTY = hashlib.sha256().hexdigest()
LENGTH_CODES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True)
class Side:
    mode: str
    data: bytes


def patch(changes: Iterable[Change], store: Store, prefix: str = "") -> Iterator[bytes]:
    """Inside a repository `prefix` is the workspace's path from its top, which is where `git apply` starts."""
    changes = work_changes(changes)
    moves = _renames(changes, store)
    moved = {change.path for change in moves.values()}
    for change in changes:
        if change.path in moved:
            continue
        source = moves.get(change.path, change)
        if not (sides := _sides(change._replace(before=source.before), store)):
            yield b"# Left out, as a secret or as too large: %s\n" % _quoted(prefix + change.path)
            continue
        old, new = sides
        if old and new and (old.mode == LINK) != (new.mode == LINK):
            yield from _file_patch(prefix + change.path, prefix + change.path, old, None)
            old = None
        if old != new or source is not change:
            yield from _file_patch(prefix + source.path, prefix + change.path, old, new)


def count_lines(change: Change, store: Store) -> tuple[int, int]:
    """Lines added and removed."""
    with suppress(StateError):
        old, new = (side.data if side else b"" for side in _sides(change, store) or (None, None))
        if b"\0" not in old and b"\0" not in new:
            return diff.count_lines(old, new)
    return 0, 0


def _renames(changes: list[Change], store: Store) -> dict[str, Change]:
    """For each new file that is a deleted one under another name, as it was or mostly so: that deletion."""
    files = [c for c in changes if all(v.is_file and v.content != EMPTY for v in (c.before, c.after) if v)]
    files = [c for c in files if c.kind is Kind.WORK and not (c.before and c.after) and _is_shown(c.before or c.after)]
    deleted: dict[str, list[Change]] = {}
    for change in files:
        if change.before:
            deleted.setdefault(change.before.content, []).append(change)
    created = [(change.path, change.after.content) for change in files if change.after]
    found = {name: deleted[key].pop(0) for name, key in created if deleted.get(key)}
    gone = {change: key for key, same in deleted.items() for change in same}
    new = [(name, key) for name, key in created if name not in found]
    if 0 < len(gone) * len(new) <= MOST_PAIRS:
        lines = cache(
            lambda key: set(b"".join(store.read(key)).split(b"\n")) if 0 < (store.size(key) or 0) < BLOCK else {key}
        )
        for name, key in new:
            shared = {c: len(lines(key) & lines(old)) / len(lines(key) | lines(old)) for c, old in gone.items()}
            if shared and shared[best := max(shared, key=shared.__getitem__)] >= 0.5:
                found[name] = best
                del gone[best]
    return found


def _is_shown(version: Version | None) -> bool:
    return version is not None and not version.is_unknown and not version.is_hard_linked


def _sides(change: Change, store: Store) -> list[Side | None]:
    sides: list[Side | None] = []
    for version in (change.before, change.after):
        if version is None:
            sides.append(None)
        elif not version.is_file:
            sides.append(Side(LINK, os.fsencode(version.content)))
        elif change.kind is Kind.SECRET or not _is_shown(version):
            return []
        elif not store.is_intact(version.content):
            raise StateError(f"The stored copy of {change.path} is damaged or missing, so there is no whole patch.")
        else:
            mode = "100755" if version.mode & stat.S_IXUSR and sys.platform != "win32" else "100644"
            sides.append(Side(mode, b"".join(store.read(version.content))))
    return sides


def _file_patch(old_name: str, name: str, old: Side | None, new: Side | None) -> Iterator[bytes]:
    a = _quoted(f"a/{old_name}")
    b = _quoted(f"b/{name}")
    yield b"diff --git %s %s\n" % (a, b)
    if old and new and old.mode != new.mode:
        yield f"old mode {old.mode}\nnew mode {new.mode}\n".encode()
    elif new and not old:
        yield f"new file mode {new.mode}\n".encode()
    elif old and not new:
        yield f"deleted file mode {old.mode}\n".encode()
    if old_name != name:
        yield b"rename from %s\nrename to %s\n" % (_quoted(old_name), _quoted(name))
    before = old.data if old else b""
    after = new.data if new else b""
    if before == after:
        return
    if b"\0" in before or b"\0" in after:
        yield f"index {_blob_id(old)}..{_blob_id(new)}\nGIT binary patch\n".encode()
        yield from _literal(after)
        yield from _literal(before)
    else:
        yield b"--- %s\n+++ %s\n" % (a if old else b"/dev/null", b if new else b"/dev/null")
        yield from diff.hunks(before, after)


def _blob_id(side: Side | None) -> str:
    if side is None:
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
