"""Files that have been searched for a task's terms, and how well a text matches, by BM25."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from corral.briefing.query import TermCounter, Weights, stems
from corral.briefing.scoring import Candidate
from corral.briefing.source import is_derived
from corral.text.definitions import Definition, definitions
from corral.text.reading import first_bytes

LARGEST_FILE = 1_000_000
MOST_BYTES = 300_000_000
USUAL_PIECE = 1500
"""Characters."""
DERIVED_HANDICAP = 5
"""Enough to put a generated file below its source, even if it alone has all of the task's words."""


@dataclass(eq=False, slots=True)
class Piece(Candidate):
    definition: Definition
    code: list[int]
    """Its lines, counted from 0, without those inside long comments or docstrings."""
    prose: list[int]
    size: int
    """The bytes of its code."""


@dataclass(eq=False, slots=True)
class File(Candidate):
    name: str
    size: int
    lines: Sequence[str] = ()
    pieces: Sequence[Piece] = ()

    @property
    def module(self) -> str:
        """The path by which it is imported."""
        return re.sub(r"/(__init__|index|mod)\.\w+\Z|\.\w+\Z", "", self.name)

    @property
    def stem(self) -> str:
        return self.module.rpartition("/")[2]


class Corpus:
    def __init__(self, root: Path, names: Iterable[str], counter: TermCounter) -> None:
        self._counter = counter
        self.files: list[File] = []
        total = 0
        for name in names:
            data = first_bytes(f"{root}/{name}")
            if data and not _is_for_machines(data):
                handicap = DERIVED_HANDICAP * is_derived(name, data)
                self.files.append(File(name, len(data), matches=counter.count(data), handicap=handicap))
                total += len(data)
            if total > MOST_BYTES:
                break
        self.usual_size = total / (len(self.files) or 1)
        self.files_with = Counter(term for file in self.files for term in file.matches)
        self.idf = {term: math.log((len(self.files) + 1) / (n + 0.5)) for term, n in self.files_with.items()}
        """Inverse document frequency: the fewer files have a term, the more it counts."""

    def term_scores(self, text: File | Piece, weights: Weights) -> list[float]:
        """What each term adds to the score."""
        usual_size = self.usual_size if isinstance(text, File) else USUAL_PIECE
        damping = 1 + 1.5 * text.size / usual_size
        return [
            weights[term] * self.idf.get(term, 0) * count / (count + damping)
            for term, count in text.matches.items()
            if term in weights
        ]

    def score(self, text: File | Piece, weights: Weights) -> float:
        return sum(self.term_scores(text, weights))

    def path_scores(self, weights: Weights) -> dict[File, float]:
        """By the terms in each file's path. One that few paths have counts for more."""
        words = {file: weights.keys() & stems(file.module) for file in self.files}
        paths_with = Counter(word for found in words.values() for word in found)
        return {
            file: sum(weights[word] * math.log(len(words) / paths_with[word]) for word in sorted(found))
            for file, found in words.items()
        }

    def divide(self, file: File, text: str) -> None:
        """Fill in the file's lines and pieces."""
        if not text:
            return
        found, in_prose = definitions(text)
        file.lines = text.removesuffix("\n").split("\n")
        pieces = []
        for definition in found:
            span = range(definition.start, definition.end)
            code = [number for number in span if number not in in_prose]
            prose = [number for number in span if number in in_prose]
            data = "\n".join(file.lines[number] for number in code).encode(errors="replace")
            pieces.append(Piece(definition, code, prose, len(data), matches=self._counter.count(data)))
        file.pieces = pieces


def _is_for_machines(data: bytes) -> bool:
    """It is very large, or it starts with lines of over 1,000 bytes."""
    start = data[:5000]
    return len(data) > LARGEST_FILE or start.count(b"\n") < len(start) // 1000
