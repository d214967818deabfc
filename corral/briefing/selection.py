"""Choose the lines that give the best chance of showing what must change, within a number of bytes."""

from collections.abc import Iterable

from corral.briefing.ranking import File
from corral.text.excerpt import size_of

PROSE_WORTH = 0.2
"""A long comment, against the code that it belongs to."""
LEAST_CHANCE_PER_KB = 0.00003
MARKUP = 20
"""Bytes, to mark one range of lines."""


def select(files: list[File], room: int) -> dict[str, list[tuple[int, int]]]:
    """For each file, in order, its ranges of lines: counted from 0, with the end past the last."""
    offers = []
    lines_named = [piece for file in files for piece in file.pieces if piece.signs["line"]]
    for file in files:
        for piece in file.pieces:
            span = range(piece.definition.start, piece.definition.end)
            worth = piece.chance
            code = [n for n in span if n not in file.prose]
            prose = [n for n in span if n in file.prose]
            # A line that the task names is shown whatever else is.
            density = 1 if piece.signs["line"] and len(lines_named) < 4 else worth / (_size(file, code) + MARKUP)
            offers.append((density, file, code))
            if prose:
                offers.append((min(density * 0.99, worth * PROSE_WORTH / _size(file, prose)), file, prose))
    chosen: dict[str, set[int]] = {}
    by_name = {}
    for density, file, lines in sorted(offers, key=lambda offer: -offer[0]):
        have = chosen.get(file.name, set())
        ranges = sum(n - 1 not in have and n - 1 != m for m, n in zip([-2, *lines], lines, strict=False))
        joins = sum(n + 1 in have for n in lines)
        cost = _size(file, lines) + (ranges - joins) * MARKUP + (0 if have else 2 * MARKUP + size_of(file.name))
        if lines and cost <= room and density * 1000 >= LEAST_CHANCE_PER_KB:
            chosen[file.name] = have.union(lines)
            by_name[file.name] = file
            room -= cost
    return {name: _ranges(by_name[name], chosen[name]) for name in sorted(chosen, key=lambda n: -by_name[n].chance)}


def _size(file: File, lines: Iterable[int]) -> int:
    return sum(size_of(file.lines[number]) + 1 for number in lines)


def _ranges(file: File, lines: set[int]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for number in sorted(lines):
        if ranges and (
            ranges[-1][1] == number or _size(file, range(ranges[-1][1], min(number, ranges[-1][1] + MARKUP))) < MARKUP
        ):
            ranges[-1] = (ranges[-1][0], number + 1)
        else:
            ranges.append((number, number + 1))
    return ranges
