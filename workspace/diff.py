"""The lines that differ between two texts, in time that a large file cannot blow up."""

import difflib
import io
import itertools
import operator
from collections.abc import Iterable, Iterator

CONTEXT = 3
MOST_COMPARISONS = 20_000_000
NO_NEWLINE = b"\n\\ No newline at end of file\n"

Step = tuple[str, int, int, int, int]
"""As difflib has it: what happens, to which old lines, giving which new lines."""


def hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    """The lines of a unified diff, without its header."""
    old, new = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    for group in _groups(old, new) if before != after else ():
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        yield f"@@ -{_span(old_from, old_to)} +{_span(new_from, new_to)} @@\n".encode()
        for tag, i, j, k, m in group:
            for mark, lines in [(b" ", old[i:j])] if tag == "equal" else [(b"-", old[i:j]), (b"+", new[k:m])]:
                yield from (mark + line + (b"" if line.endswith(b"\n") else NO_NEWLINE) for line in lines)


def _groups(old: list[bytes], new: list[bytes]) -> Iterator[list[Step]]:
    """Compare only the stretch that differs. Where difflib would take minutes, call it one change."""
    start = _common(old, new)
    end = min(_common(reversed(old), reversed(new)), min(len(old), len(new)) - start)
    old_end, new_end = len(old) - end, len(new) - end
    a, b = old[start:old_end], new[start:new_end]
    edits = len(set(itertools.pairwise(a)) ^ set(itertools.pairwise(b)))
    steps: Iterable[Step] = [("replace", 0, len(a), 0, len(b))]
    if edits * min(len(a), len(b)) <= MOST_COMPARISONS:
        steps = difflib.SequenceMatcher(None, a, b).get_opcodes()

    grouper = difflib.SequenceMatcher()
    grouper.opcodes = [  # type: ignore[attr-defined]  # Its cache, which get_grouped_opcodes reads.
        ("equal", 0, start, 0, start),
        *((tag, start + i, start + j, start + k, start + m) for tag, i, j, k, m in steps),
        ("equal", old_end, len(old), new_end, len(new)),
    ]
    yield from grouper.get_grouped_opcodes(CONTEXT)


def _common(old: Iterable[bytes], new: Iterable[bytes]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, old, new)))


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"
