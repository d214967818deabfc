"""Choose the lines that are most likely to show what must change, within a number of bytes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corral.briefing.corpus import File, Piece
from corral.text.excerpt import size_of

LEAST_DENSITY = 3e-6
"""Lines are worth their bytes down to this. So the surer the ranking is, the less is shown."""
MOST_CODE = 48_000
MOST_OF_ONE_FILE = 24_000
FEW = 3
PROSE_WEIGHT = 0.5
"""A long comment, against the code that it belongs to."""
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


class Passage(NamedTuple):
    file: File
    lines: set[int]
    density: float
    """The probability that these lines must change, for each byte that they take."""


def select(files: list[File], room: int) -> list[Excerpt]:
    """Take the densest passages that fit. The files keep their order."""
    chosen = defaultdict[File, set[int]](set)
    spent = Counter[File]()
    for file, lines, density in sorted(_passages(files), key=lambda passage: -passage.density):
        if density < LEAST_DENSITY:
            break
        cost = _cost(file, lines, chosen[file])
        if lines and cost <= min(min(room, MOST_CODE) - spent.total(), MOST_OF_ONE_FILE - spent[file]):
            chosen[file] |= lines
            spent[file] += cost
    return [excerpt_of(file, chosen[file]) for file in files if chosen[file]]


def excerpt_of(file: File, lines: Iterable[int]) -> Excerpt:
    """A gap is filled if that takes fewer bytes than to mark a new range."""
    ranges: list[range] = []
    for number in sorted(lines):
        start = number
        if ranges and _size(file, range(ranges[-1].stop, number)[:RANGE_COST]) < RANGE_COST:
            start = ranges.pop().start
        ranges.append(range(start, number + 1))
    return Excerpt(file, ranges)


def _passages(files: list[File]) -> Iterator[Passage]:
    """The code of each piece, and after it the piece's long comments."""
    pointed_at = _if_few(files, "named_line") + _if_few(files, "quoted")
    for file in files:
        for piece in file.pieces:
            probability = file.probability * piece.probability
            density = probability / (piece.size + RANGE_COST)
            if piece in pointed_at:  # A line that the task names or quotes is shown before all else.
                density = 1
            yield Passage(file, set(piece.code), density)
            if piece.prose:
                prose_density = probability * PROSE_WEIGHT / _size(file, piece.prose)
                yield Passage(file, set(piece.prose), min(density * 0.99, prose_density))


def _if_few(files: list[File], feature: str) -> list[Piece]:
    pieces = [piece for file in files for piece in file.pieces if piece.features[feature]]
    return pieces if len(pieces) <= FEW else []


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
