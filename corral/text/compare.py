"""Compare and merge lists of lines, in bounded time however large or repetitive they are."""

import bisect
import io
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

MOST_LINES = 500_000
"""In both texts together. Longer ones are not compared line by line."""
MOST_STEPS = 1_000_000


class Edit(NamedTuple):
    """A part of the old text, and the part of the new text that takes its place."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def lines_of(text: bytes) -> list[bytes]:
    """With their line ends. Unlike `splitlines`, and like git, it does not split at a lone CR."""
    return io.BytesIO(text).readlines()


def edits(old: list[bytes], new: list[bytes]) -> list[Edit]:
    """Lines that each side has only once are matched first. The gaps between them get the shortest edit."""
    found = []
    steps = iter(range(MOST_STEPS + 4 * (len(old) + len(new))))
    old_start = new_start = 0
    for old_end, new_end in [*_unique_matches(old, new), (len(old), len(new))]:
        has_gap = old_start < old_end or new_start < new_end
        if has_gap and old[old_start:old_end] != new[new_start:new_end]:
            found += _shortest_edits(old, new, Edit(old_start, old_end, new_start, new_end), steps)
        old_start = old_end + 1
        new_start = new_end + 1
    return found


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`base` with the edits of both sides, or None if a text is binary, or if two edits touch, as in git."""
    if any(b"\0" in text or text.count(b"\n") > MOST_LINES // 2 for text in (base, ours, theirs)):
        return None
    old = lines_of(base)
    replacements = set()  # An edit that both sides made counts once.
    for new in (lines_of(ours), lines_of(theirs)):
        for start, end, new_start, new_end in edits(old, new):
            replacements.add((start, end, tuple(new[new_start:new_end])))
    merged: list[bytes] = []
    position = 0
    for number, (start, end, lines) in enumerate(sorted(replacements)):
        if number and start <= position:
            return None
        merged += [*old[position:start], *lines]
        position = end
    return b"".join(merged + old[position:])


def _unique_matches(old: list[bytes], new: list[bytes]) -> list[tuple[int, int]]:
    """The old and new numbers of lines that each side has once: the longest run that keeps its order on both sides."""
    old_counts = Counter(old)
    new_counts = Counter(new)
    new_numbers = {line: number for number, line in enumerate(new) if old_counts[line] == new_counts[line] == 1}
    matches = [(number, new_numbers[line]) for number, line in enumerate(old) if line in new_numbers]

    # Patience sorting. A match's pile says how many matches can come before it in a run.
    pile_tops: list[int] = []
    piles = []
    for _, new_number in matches:
        pile = bisect.bisect(pile_tops, new_number)
        pile_tops[pile : pile + 1] = [new_number]
        piles.append(pile)
    run: list[tuple[int, int]] = []
    for match, pile in zip(reversed(matches), reversed(piles), strict=True):
        if pile == len(pile_tops) - len(run) - 1:
            run.append(match)
    return run[::-1]


def _shortest_edits(old: list[bytes], new: list[bytes], gap: Edit, steps: Iterator[int]) -> list[Edit]:
    """Myers's algorithm. If the steps run out, or the two sides share no line, the whole gap is one edit.

    As in his paper, x is a line of the old text, y is a line of the new, and a diagonal is x - y.
    Each round allows one more line to be removed or added, and notes the furthest x on each diagonal.
    """
    old_start, old_end, new_start, new_end = gap
    if set(old[old_start:old_end]).isdisjoint(new[new_start:new_end]):
        return [gap]
    first_diagonal = old_start - new_start
    rounds = [{first_diagonal + 1: old_start}]
    while True:
        previous = rounds[-1]
        furthest = {}
        for diagonal in range(first_diagonal + 1 - len(rounds), first_diagonal + len(rounds), 2):
            x = max(previous.get(diagonal + 1, -1), previous.get(diagonal - 1, -2) + 1)
            y = x - diagonal
            while next(steps, None) is not None and x < old_end and y < new_end and old[x] == new[y]:
                x += 1
                y += 1
            if x >= old_end and y >= new_end:
                return _trace_back(rounds[1:], diagonal)
            furthest[diagonal] = x
        if next(steps, None) is None:
            return [gap]
        rounds.append(furthest)


def _trace_back(rounds: list[dict[int, int]], diagonal: int) -> list[Edit]:
    """The line that each round removed or added on the way to this diagonal. Neighbours are joined into one edit."""
    found: list[Edit] = []
    for furthest in reversed(rounds):
        after_adding = furthest.get(diagonal + 1, -1)
        after_removing = furthest.get(diagonal - 1, -2) + 1
        old_end = max(after_adding, after_removing)
        new_end = old_end - diagonal
        diagonal += 1 if old_end == after_adding else -1
        if found and found[-1].old_start == old_end:
            _, old_end, _, new_end = found.pop()
        found.append(Edit(furthest[diagonal], old_end, furthest[diagonal] - diagonal, new_end))
    return found[::-1]
