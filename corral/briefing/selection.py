"""Choose the lines that are most likely to show what must change, within a number of bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corral.briefing.ranking import File
from corral.text.excerpt import size_of

PROSE_WEIGHT = 0.2
"""A long comment, against the code that it belongs to."""
LEAST_DENSITY = 3e-8
RANGE_COST = 20
"""Bytes, to mark one range of lines."""


class Excerpt(NamedTuple):
    file: File
    ranges: list[range]
    """Of lines, counted from 0."""

    @property
    def is_whole(self) -> bool:
        return self.ranges == [range(len(self.file.lines))]

    @property
    def text(self) -> str:
        lines = []
        for span in self.ranges:
            lines.append(f"[lines {span.start + 1}-{span.stop}]")
            lines += self.file.lines[span.start : span.stop]
        return "\n".join(lines) + "\n"


class Candidate(NamedTuple):
    file: File
    lines: set[int]
    density: float
    """The probability that these lines must change, for each byte that they take."""


def select(files: list[File], room: int) -> list[Excerpt]:
    """Take the densest candidates that fit. The likeliest file comes first."""
    chosen = defaultdict[File, set[int]](set)
    for file, lines, density in sorted(_candidates(files), key=lambda candidate: -candidate.density):
        cost = _cost(file, lines, chosen.get(file, set()))
        if lines and cost <= room and density >= LEAST_DENSITY:
            chosen[file] |= lines
            room -= cost
    return [Excerpt(file, _ranges(file, chosen[file])) for file in sorted(chosen, key=lambda file: -file.probability)]


def _candidates(files: list[File]) -> Iterator[Candidate]:
    """The code of each piece, and after it the piece's long comments."""
    named_pieces = sum(piece.features["named_line"] for file in files for piece in file.pieces)
    for file in files:
        for piece in file.pieces:
            code = set(piece.span) - file.prose
            prose = set(piece.span) & file.prose
            density = piece.probability / (_size(file, code) + RANGE_COST)
            if piece.features["named_line"] and named_pieces < 4:
                density = 1  # A line that the task names is shown before all else.
            yield Candidate(file, code, density)
            if prose:
                yield Candidate(file, prose, min(density * 0.99, piece.probability * PROSE_WEIGHT / _size(file, prose)))


def _cost(file: File, lines: set[int], chosen: set[int]) -> int:
    """The bytes that these lines add to those of the file that are chosen already."""
    ranges_started = sum(number - 1 not in chosen and number - 1 not in lines for number in lines)
    ranges_joined = sum(number + 1 in chosen for number in lines)
    cost = _size(file, lines) + (ranges_started - ranges_joined) * RANGE_COST
    if not chosen:  # The tags around the file.
        cost += 2 * RANGE_COST + size_of(file.name)
    return cost


def _size(file: File, lines: Iterable[int]) -> int:
    return sum(size_of(file.lines[number]) + 1 for number in lines)


def _ranges(file: File, lines: set[int]) -> list[range]:
    """A gap is filled if that takes fewer bytes than to mark a new range."""
    ranges: list[range] = []
    for number in sorted(lines):
        start = number
        if ranges and _size(file, range(ranges[-1].stop, number)[:RANGE_COST]) < RANGE_COST:
            start = ranges.pop().start
        ranges.append(range(start, number + 1))
    return ranges
