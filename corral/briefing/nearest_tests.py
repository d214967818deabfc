"""The files in which a task's test would go, and enough of each to add one there."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from heapq import nlargest
from pathlib import Path

from corral.briefing import weights
from corral.briefing.corpus import Corpus, File
from corral.briefing.query import TermCounter, heaviest, is_compound, stems
from corral.briefing.ranking import Ranking
from corral.briefing.scoring import normalise, rank
from corral.briefing.selection import Excerpt, excerpt_of
from corral.text.excerpt import fit, size_of

ROOMS = (3600, 1500)
"""Bytes, for the likeliest file and the next."""
LEAST_PROBABILITY = 0.02
CANDIDATES = 40
TERMS_SOUGHT = 20
"""Tests are often larger than the source, and a search for few terms is quick."""
IDF_OF_A_NEW_TERM = 4
"""One that the source lacks may still be in a test."""
WEIGHT_OF_A_NAME = 2
SET_UP = re.compile(r"(?i)_*(set_?up|before|let|subject)")


class NearestTests:
    def __init__(self, root: Path, tests: Sequence[str], ranking: Ranking) -> None:
        self._ranking = ranking
        self._source = ranking.files[:5]
        telling = {
            term: weight * ranking.corpus.idf.get(term, IDF_OF_A_NEW_TERM)
            for term, weight in ranking.query.terms.items()
        }
        self._terms = {term: ranking.query.terms[term] for term in heaviest(telling, TERMS_SOUGHT)}
        for term, weight in self._names_in_the_source():
            self._terms[term] = self._terms.get(term, 0) + weight
        self._corpus = Corpus(root, tests, TermCounter(self._terms))
        self.files = rank(self._candidates(), weights.TESTS)

    def excerpts(self, read: Callable[[str], str]) -> list[Excerpt]:
        found: list[Excerpt] = []
        for file, room in zip(self.files, ROOMS, strict=False):
            if file.probability >= LEAST_PROBABILITY or not found:
                self._corpus.divide(file, read(file.name))
                if file.pieces:
                    found.append(self._excerpt(file, room))
        return found

    def _names_in_the_source(self) -> Iterator[tuple[str, float]]:
        """What a test of the likeliest code would import or call."""
        for file in self._source:
            best = max(file.pieces, key=lambda piece: piece.probability).definition
            for name in filter(None, (file.stem, best.name, best.owner)):
                for term in [name] if name.isidentifier() and name.isascii() and is_compound(name) else stems(name):
                    yield term, WEIGHT_OF_A_NAME * file.probability

    def _candidates(self) -> list[File]:
        """Those that match best in their text or their path, with their features."""
        corpus = self._corpus
        paths = corpus.path_scores(self._ranking.query.terms | self._terms)
        by_text = nlargest(CANDIDATES, corpus.files, key=lambda file: corpus.score(file, self._terms))
        files = list(dict.fromkeys(by_text + nlargest(CANDIDATES, paths, key=paths.__getitem__)))
        for file in files:
            file.features = {
                "words": corpus.score(file, self._terms),
                "title": corpus.score(file, self._ranking.query.title),
                "path": paths[file],
                "named": file.name in self._ranking.mentions,
                "mirrors": sum(source.probability * _overlap(source.module, file.module) for source in self._source),
                "named_after": math.sqrt(
                    sum(source.probability * _overlap(source.stem, file.stem) for source in self._source)
                ),
                "size": math.log(file.size),
            }
        normalise(files, "words", "title", "path")
        return files

    def _excerpt(self, file: File, room: int) -> Excerpt:
        """The nearest test, the file's start, what that test is inside and set up by, and then the next nearest."""
        if file.size <= room:
            return excerpt_of(file, range(len(file.lines)))
        by_match = sorted(file.pieces, key=lambda piece: -self._corpus.score(piece, self._terms))
        groups = {piece.definition.owner for piece in file.pieces}
        starts = [piece for piece in by_match if piece.definition.header is not None]
        tests = [piece for piece in starts if piece.definition.name not in groups]
        nearest = (tests or by_match)[0]
        owner = nearest.definition.owner
        above = file.pieces[: file.pieces.index(nearest)][::-1]
        holder = [piece for piece in above if owner and piece.definition.name == owner][:1]
        set_up = [
            piece for piece in above if piece.definition.owner in (owner, "") and SET_UP.match(piece.definition.name)
        ]
        start = [number for piece in file.pieces for number in piece.code]
        most = room * 2 // 5
        chosen: set[int] = set()
        for numbers in [nearest.code, start, *(piece.code for piece in [*holder, *set_up[:2], *tests[1:3]])]:
            wanted = [number for number in numbers if number not in chosen]
            lines = fit((file.lines[number] for number in wanted), min(room, most))
            chosen.update(wanted[: len(lines)])
            room -= size_of("\n".join(lines))
            most = min(most, room * 3 // 4)
        return excerpt_of(file, chosen)


def _overlap(source: str, test: str) -> float:
    """The share of their words that both names have."""
    first = set(stems(source))
    second = set(stems(test)) - {"spec"}
    return len(first & second) / (len(first | second) or 1)
