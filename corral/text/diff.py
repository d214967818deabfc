"""Unified diffs, in time and memory that grow no faster than the texts. Every position here is a count of bytes."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import AnyStr

from corral.text.compare import MOST_LINES, Edit, edits, lines_of
from corral.text.excerpt import around

CONTEXT_LINES = 3
LINE_WIDTH = 300
MOST_COMPARED = 100
BLOCK = 1 << 16
NO_NEWLINE = b"\n\\ No newline at end of file\n"


def hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    """A unified diff without its header, in pieces of whole lines."""
    if before == after:
        return
    position = 0
    old_line = new_line = 0
    for group in _grouped(_edits_in_bytes(before, after), before):
        start, end = _with_context(before, group[0].old_start, group[-1].old_end)
        old_count = _line_count(before, start, end)
        new_count = _line_count(after, *_with_context(after, group[0].new_start, group[-1].new_end))
        skipped = _line_count(before, position, start)
        yield b"@@ -%s +%s @@\n" % (_range(old_line + skipped, old_count), _range(new_line + skipped, new_count))
        for edit in group:
            yield from _marked(b" ", before, start, edit.old_start)
            yield from _marked(b"-", before, edit.old_start, edit.old_end)
            yield from _marked(b"+", after, edit.new_start, edit.new_end)
            start = edit.old_end
        yield from _marked(b" ", before, start, end)
        position = end
        old_line += skipped + old_count
        new_line += skipped + new_count


def readable_diff(before: str, after: str) -> Iterator[str]:
    """The lines of a diff that is only to be read. A long one is cut to the part where it changes."""
    diff = b"".join(hunks(before.encode(errors="replace"), after.encode(errors="replace")))
    lines = diff.decode().split("\n")[:-1]
    long_lines = [line for line in lines if len(line) > LINE_WIDTH][:MOST_COMPARED]
    for line in lines:
        if len(line) <= LINE_WIDTH:
            yield line
            continue
        versions = [other for other in long_lines if {line[0], other[0]} == {"+", "-"}]
        column = max((_common_start(line[1:], other[1:]) for other in versions), default=0)
        yield line[0] + around(line[1:], column, LINE_WIDTH)


def count_lines(before: bytes, after: bytes) -> tuple[int, int]:
    """Lines added and removed."""
    found = _edits_in_bytes(before, after)
    added = sum(_line_count(after, edit.new_start, edit.new_end) for edit in found)
    removed = sum(_line_count(before, edit.old_start, edit.old_end) for edit in found)
    return added, removed


def _edits_in_bytes(before: bytes, after: bytes) -> list[Edit]:
    """Only what lies between the lines that both texts start and end with is split into lines and compared."""
    shorter = min(len(before), len(after))
    head = before.rfind(b"\n", 0, _common_start(before, after)) + 1
    tail = _common_tail(before, after, shorter - head)
    middle = Edit(head, len(before) - tail, head, len(after) - tail)
    removed = _line_count(before, head, middle.old_end)
    added = _line_count(after, head, middle.new_end)
    if not removed or not added or removed + added > MOST_LINES:
        return [middle]

    old = lines_of(before[head : middle.old_end])
    new = lines_of(after[head : middle.new_end])
    in_lines = edits(old, new)
    old_offsets = list(accumulate(map(len, old), initial=head))
    new_offsets = list(accumulate(map(len, new), initial=head))
    return [
        Edit(old_offsets[old_start], old_offsets[old_end], new_offsets[new_start], new_offsets[new_end])
        for old_start, old_end, new_start, new_end in in_lines
    ]


def _common_start(before: AnyStr, after: AnyStr) -> int:
    return _longest_match(lambda start, end: before[start:end] == after[start:end], min(len(before), len(after)))


def _common_tail(before: bytes, after: bytes, most: int) -> int:
    """The length of the whole lines that both texts end with."""
    tail = _longest_match(lambda near, far: before[-far : -near or None] == after[-far : -near or None], most)
    if all(len(text) == tail or text[-tail - 1] == ord("\n") for text in (before, after)):
        return tail
    return len(before) - _next_line(before, len(before) - tail)


def _longest_match(is_same_between: Callable[[int, int], bool], most: int) -> int:
    """Compares a block at a time, so that no large copy is made, and then halves of a block."""
    length = 0
    step = BLOCK
    while step:
        if length + step <= most and is_same_between(length, length + step):
            length += step
        else:
            step //= 2
    return length


def _grouped(found: list[Edit], before: bytes) -> list[list[Edit]]:
    """Edits that share their context go into one hunk."""
    groups: list[list[Edit]] = []
    for edit in found:
        if groups and _line_count(before, groups[-1][-1].old_end, edit.old_start) <= 2 * CONTEXT_LINES:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups


def _with_context(text: bytes, start: int, end: int) -> tuple[int, int]:
    for _ in range(CONTEXT_LINES):
        start = text.rfind(b"\n", 0, max(start - 1, 0)) + 1
        end = _next_line(text, end)
    return start, end


def _next_line(text: bytes, position: int) -> int:
    """Where it starts, or the end of the text."""
    return text.find(b"\n", position) + 1 or len(text)


def _line_count(text: bytes, start: int, end: int) -> int:
    """The last byte ends a line, whether or not it is a line end."""
    return text.count(b"\n", start, end - 1) + 1 if start < end else 0


def _marked(mark: bytes, text: bytes, start: int, end: int) -> Iterator[bytes]:
    """These lines, each behind the mark, a block at a time."""
    while start < end:
        block = text[start : text.find(b"\n", start + BLOCK, end) + 1 or end]
        ending = b"\n" if block.endswith(b"\n") else NO_NEWLINE
        yield mark + block.removesuffix(b"\n").replace(b"\n", b"\n" + mark) + ending
        start += len(block)


def _range(lines_above: int, count: int) -> bytes:
    """An empty range is numbered by the line above it."""
    return b"%d,%d" % (lines_above + 1 if count else lines_above, count)
