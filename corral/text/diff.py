"""Unified diffs, in time and memory that grow no faster than the texts."""

import io
from collections.abc import Callable, Iterator

from corral.text.compare import MOST_LINES, Edit, edits, lines_of

CONTEXT = 3
BLOCK = 1 << 16
NO_NEWLINE = b"\n\\ No newline at end of file\n"


def hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    """A unified diff without its header, in pieces of whole lines."""
    if before == after:
        return
    head, tail = _common_ends(before, after)
    lead = _last_lines(before, head)
    trail = _first_lines(before, len(before) - tail)
    skipped = before.count(b"\n", 0, head) - len(lead)
    removed = _line_count(before, head, tail)
    added = _line_count(after, head, tail)
    if removed and added and removed + added <= MOST_LINES:
        old, new = (lines_of(text[head : len(text) - tail]) for text in (before, after))
        found = [(len(lead) + p, len(lead) + q, len(lead) + r, len(lead) + s) for p, q, r, s in edits(old, new)]
        yield from _grouped(found, lead + old + trail, lead + new + trail, skipped)
        return
    around = len(lead) + len(trail)
    yield _header(skipped, around + removed, skipped, around + added)
    yield from _marked(b" ", b"".join(lead))
    yield from _marked(b"-", before, head, tail)
    yield from _marked(b"+", after, head, tail)
    yield from _marked(b" ", b"".join(trail))


def count_lines(before: bytes, after: bytes) -> tuple[int, int]:
    """Lines added and removed."""
    added = removed = 0
    for piece in hunks(before, after):
        added += piece.startswith(b"+") + piece.count(b"\n+")
        removed += piece.startswith(b"-") + piece.count(b"\n-")
    return added, removed


def _grouped(found: list[Edit], old: list[bytes], new: list[bytes], skipped: int) -> Iterator[bytes]:
    """Edits that share their context go into one hunk."""
    groups: list[list[Edit]] = []
    for edit in found:
        if groups and edit[0] - groups[-1][-1][1] <= 2 * CONTEXT:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    for group in groups:
        (old_from, _, new_from, _) = group[0]
        (_, old_to, _, new_to) = group[-1]
        above = min(CONTEXT, old_from)
        below = min(CONTEXT, len(old) - old_to)
        position = old_from - above
        around = above + below
        yield _header(
            skipped + position, old_to - old_from + around, skipped + new_from - above, new_to - new_from + around
        )
        for p, q, r, s in [*group, (old_to + below, old_to + below, 0, 0)]:
            for mark, lines in ((b" ", old[position:p]), (b"-", old[p:q]), (b"+", new[r:s])):
                yield from _marked(mark, b"".join(lines))
            position = q


def _common_ends(before: bytes, after: bytes) -> tuple[int, int]:
    """How many bytes of whole lines the two share at their start, and then at their end."""
    shorter = min(len(before), len(after))
    head = _matching(lambda i, j: before[i:j] == after[i:j], shorter)
    head = before.rfind(b"\n", 0, head) + 1
    m = len(before)
    n = len(after)
    tail = _matching(lambda i, j: before[m - j : m - i] == after[n - j : n - i], shorter - head)
    if all(len(text) == tail or text[-tail - 1] == ord("\n") for text in (before, after)):
        return head, tail
    return head, m - (before.find(b"\n", m - tail) + 1 or m)


def _matching(same: Callable[[int, int], bool], most: int) -> int:
    length = 0
    step = BLOCK
    while step:
        if length + step <= most and same(length, length + step):
            length += step
        else:
            step //= 2
    return length


def _last_lines(text: bytes, end: int) -> list[bytes]:
    start = end
    for _ in range(CONTEXT):
        start = text.rfind(b"\n", 0, max(start - 1, 0)) + 1
    return lines_of(text[start:end])


def _first_lines(text: bytes, start: int) -> list[bytes]:
    stream = io.BytesIO(text)
    stream.seek(start)
    return [line for _ in range(CONTEXT) if (line := stream.readline())]


def _line_count(text: bytes, head: int, tail: int) -> int:
    end = len(text) - tail
    return text.count(b"\n", head, end) + (end > head and not text.endswith(b"\n", head, end))


def _marked(mark: bytes, text: bytes, start: int = 0, tail: int = 0) -> Iterator[bytes]:
    """Whole lines, each behind the mark."""
    while start < len(text) - tail:
        end = min(text.find(b"\n", start + BLOCK) + 1 or len(text), len(text) - tail)
        ending = b"\n" if text.endswith(b"\n", start, end) else NO_NEWLINE
        yield mark + text[start:end].removesuffix(b"\n").replace(b"\n", b"\n" + mark) + ending
        start = end


def _header(old_start: int, old_count: int, new_start: int, new_count: int) -> bytes:
    return b"@@ -%d,%d +%d,%d @@\n" % (old_start + bool(old_count), old_count, new_start + bool(new_count), new_count)
