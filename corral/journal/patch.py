"""Changes as a patch that `git apply` takes, and as counts of lines."""

import base64
import hashlib
import os
import re
import stat
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from corral.journal.changes import Change, net
from corral.journal.scan import LARGEST_HELD
from corral.journal.store import Store, Version
from corral.text.diff import hunks
from corral.workspace.paths import in_git

LINK = "120000"
LENGTH_CODES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True)
class Side:
    mode: str
    data: bytes


def file_changes(changes: Iterable[Change]) -> list[Change]:
    """The net changes to files and links, which is what a patch or a person cares about."""
    files = (Change(path, _as_file(before), _as_file(after)) for path, before, after in net(changes))
    return [change for change in files if change.before != change.after and not in_git(change.path)]


def _as_file(version: Version | None) -> Version | None:
    return version if version and (version.is_file or version.is_link) else None


def patch(changes: Iterable[Change], store: Store, prefix: str = "") -> Iterator[bytes]:
    for change in file_changes(changes):
        if not (sides := _sides(change, store)):
            yield b"# Left out, as a secret or as too large: %s\n" % _quoted(prefix + change.path)
            continue
        old, new = sides
        if old and new and (old.mode == LINK) != (new.mode == LINK):
            yield from _file_patch(prefix + change.path, old, None)
            old = None
        if old != new:
            yield from _file_patch(prefix + change.path, old, new)


def count_lines(change: Change, store: Store) -> tuple[int, int]:
    """Lines added and removed."""
    old, new = (side.data if side else b"" for side in _sides(change, store) or (None, None))
    if b"\0" in old or b"\0" in new:
        return 0, 0
    marks = [line[:1] for line in hunks(old, new)]
    return marks.count(b"+"), marks.count(b"-")


def _sides(change: Change, store: Store) -> list[Side | None]:
    sides: list[Side | None] = []
    for version in (change.before, change.after):
        if version is None:
            sides.append(None)
        elif not version.is_file:
            sides.append(Side(LINK, os.fsencode(version.content)))
        elif (size := store.size(version.content)) is None or size > LARGEST_HELD:
            return []
        else:
            mode = "100755" if version.mode & stat.S_IXUSR else "100644"
            sides.append(Side(mode, b"".join(store.read(version.content))))
    return sides


def _file_patch(name: str, old: Side | None, new: Side | None) -> Iterator[bytes]:
    a, b = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    yield b"diff --git %s %s\n" % (a, b)
    if old and new and old.mode != new.mode:
        yield f"old mode {old.mode}\nnew mode {new.mode}\n".encode()
    elif new and not old:
        yield f"new file mode {new.mode}\n".encode()
    elif old and not new:
        yield f"deleted file mode {old.mode}\n".encode()
    before, after = old.data if old else b"", new.data if new else b""
    if before == after:
        return
    if b"\0" in before or b"\0" in after:
        yield f"index {_blob_id(old)}..{_blob_id(new)}\nGIT binary patch\n".encode()
        yield from _literal(after)
        yield from _literal(before)
    else:
        yield b"--- %s\n+++ %s\n" % (a if old else b"/dev/null", b if new else b"/dev/null")
        yield from hunks(before, after)


def _blob_id(side: Side | None) -> str:
    if side is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(side.data), side.data), usedforsecurity=False).hexdigest()


def _literal(data: bytes) -> Iterator[bytes]:
    yield b"literal %d\n" % len(data)
    packed = zlib.compress(data)
    for start in range(0, len(packed), len(LENGTH_CODES)):
        piece = packed[start : start + len(LENGTH_CODES)]
        yield b"%c%s\n" % (LENGTH_CODES[len(piece) - 1], base64.b85encode(piece, pad=True))
    yield b"\n"


def _quoted(name: str) -> bytes:
    raw = os.fsencode(name)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], raw)
    return b'"%s"' % escaped if escaped != raw or b" " in raw else raw
