"""Compare and merge lists of lines, in time that a large or repetitive file cannot blow up."""

import bisect
import io
from collections import Counter
from collections.abc import Iterator

MOST_LINES = 500_000
"""In both texts together. Longer ones are not compared line by line."""
MOST_STEPS = 1_000_000

Edit = tuple[int, int, int, int]
"""The start and end of some old lines, and of the new lines that take their place."""


def lines_of(text: bytes) -> list[bytes]:
    return io.BytesIO(text).readlines()


def edits(old: list[bytes], new: list[bytes]) -> list[Edit]:
    """Lines that each side has only once are matched first. The gaps between them get the shortest edit."""
    found: list[Edit] = []
    i = j = 0
    steps = iter(range(MOST_STEPS + 4 * (len(old) + len(new))))
    for x, y in [*_anchors(old, new), (len(old), len(new))]:
        if (x > i or y > j) and (a := old[i:x]) != (b := new[j:y]):
            found += [(i + p, i + q, j + r, j + s) for p, q, r, s in _shortest(a, b, steps)]
        i = x + 1
        j = y + 1
    return found


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`base` with the edits of both sides, or None if a text is binary, or if two edits touch, as in git."""
    if any(b"\0" in text or text.count(b"\n") > MOST_LINES // 2 for text in (base, ours, theirs)):
        return None
    old = lines_of(base)
    sides = (lines_of(ours), lines_of(theirs))
    changes = sorted({(p, q, tuple(new[r:s])) for new in sides for p, q, r, s in edits(old, new)})
    merged: list[bytes] = []
    position = 0
    for number, (start, end, lines) in enumerate(changes):
        if number and start <= position:
            return None
        merged += [*old[position:start], *lines]
        position = end
    merged += old[position:]
    return b"".join(merged) if all(line.endswith(b"\n") for line in merged[:-1]) else None


def _anchors(old: list[bytes], new: list[bytes]) -> list[tuple[int, int]]:
    """The longest run of such lines that is in the same order on both sides."""
    in_old = Counter(old)
    in_new = Counter(new)
    places = {line: y for y, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    pairs = [(x, places[line]) for x, line in enumerate(old) if line in places]
    ends: list[int] = []
    lengths = []
    for _, y in pairs:
        lengths.append(length := bisect.bisect(ends, y))
        ends[length : length + 1] = [y]
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _shortest(a: list[bytes], b: list[bytes], steps: Iterator[int]) -> list[Edit]:
    """Myers's algorithm. Once the steps are spent, or if the two share nothing, it is all one change."""
    whole = [(0, len(a), 0, len(b))]
    if set(a).isdisjoint(b):
        return whole
    rows = [{1: 0}]  # For each number of edits: how far in `a` each diagonal reaches.
    while True:
        last = rows[-1]
        row = dict[int, int]()
        for k in range(1 - len(rows), len(rows), 2):
            x = max(last.get(k + 1, -1), last.get(k - 1, -2) + 1)
            while next(steps, None) is not None and x < len(a) and x - k < len(b) and a[x] == b[x - k]:
                x += 1
            if x >= len(a) and x - k >= len(b):
                return _retraced(rows, k)
            row[k] = x
        if next(steps, None) is None:
            return whole
        rows.append(row)


def _retraced(rows: list[dict[int, int]], k: int) -> list[Edit]:
    found: list[Edit] = []
    for row in rows[:0:-1]:
        inserts = row.get(k + 1, -1) >= row.get(k - 1, -2) + 1
        k += 1 if inserts else -1
        x = row[k]
        y = row[k] - k
        x_end = x + (not inserts)
        y_end = y + inserts
        if found and (found[-1][0], found[-1][2]) == (x_end, y_end):
            _, x_end, _, y_end = found.pop()
        found.append((x, x_end, y, y_end))
    return found[::-1]
