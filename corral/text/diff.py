"""The lines that differ between two texts, in time that a large file cannot blow up."""

import difflib
import io
import itertools
import operator
from collections.abc import Iterable, Iterator

CONTEXT = 3
MOST_COMPARISONS = 20_000_000
NO_NEWLINE = b"\n\\ No newline at end of file\n"

Edit = tuple[int, int, int, int]
"""The start and end of some old lines, and of the new lines that take their place."""


def hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    """The lines of a unified diff, without its header."""
    old, new = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    for group in _groups(old, new):
        (old_from, _, new_from, _), (_, old_to, _, new_to) = group[0], group[-1]
        lead, trail = min(CONTEXT, old_from), min(CONTEXT, len(old) - old_to)
        yield f"@@ -{_span(old_from - lead, old_to + trail)} +{_span(new_from - lead, new_to + trail)} @@\n".encode()
        position = old_from - lead
        for i, j, k, m in group:
            yield from (*_marked(b" ", old[position:i]), *_marked(b"-", old[i:j]), *_marked(b"+", new[k:m]))
            position = j
        yield from _marked(b" ", old[position : old_to + trail])


def _groups(old: list[bytes], new: list[bytes]) -> list[list[Edit]]:
    """The edits, with those that share their context together."""
    groups: list[list[Edit]] = []
    for edit in _edits(old, new):
        if groups and edit[0] - groups[-1][-1][1] <= 2 * CONTEXT:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups


def _edits(old: list[bytes], new: list[bytes]) -> list[Edit]:
    """Compare only the stretch that differs. Where difflib would take minutes, call it one change."""
    start = _common(old, new)
    end = min(_common(reversed(old), reversed(new)), min(len(old), len(new)) - start)
    a, b = old[start : len(old) - end], new[start : len(new) - end]
    if len(set(itertools.pairwise(a)) ^ set(itertools.pairwise(b))) * min(len(a), len(b)) > MOST_COMPARISONS:
        return [(start, start + len(a), start, start + len(b))]
    steps = difflib.SequenceMatcher(None, a, b).get_opcodes()
    return [(start + i, start + j, start + k, start + m) for tag, i, j, k, m in steps if tag != "equal"]


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    return (mark + line + (b"" if line.endswith(b"\n") else NO_NEWLINE) for line in lines)


def _common(old: Iterable[bytes], new: Iterable[bytes]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, old, new)))


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"
