"""Rank the source files, and then the definitions in the best of them, by how likely a task is to change them.

docs/benchmarks.md says how the weights are fitted, and what each feature is worth.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from posixpath import dirname

from corral.briefing import weights
from corral.briefing.corpus import Corpus, File, Piece
from corral.briefing.mentions import Mentions
from corral.briefing.query import Query, TermCounter, stems
from corral.briefing.scoring import normalise, rank

FILES_OPENED = 24
BEST_TERMS = 5


class Ranking:
    def __init__(
        self, root: Path, source: Sequence[str], query: Query, mentions: Mentions, read: Callable[[str], str]
    ) -> None:
        self.query = query
        self.mentions = mentions
        self.corpus = Corpus(root, source if query.terms else [], TermCounter(query.terms, query.quotes))
        self._add_file_features()
        self.matching = [file for file in self.corpus.files if file.matches or file.name in mentions]
        leading = rank(self.matching, weights.FIRST_PASS)[:FILES_OPENED]
        for file in leading:
            self.corpus.divide(file, read(file.name))
        opened = [file for file in leading if file.pieces]
        self._add_folder_feature(opened)
        self._add_piece_features(opened)
        self.files = rank(opened, weights.FILES)
        """The best first."""
        for file in self.files:
            rank(file.pieces, weights.PIECES)

    @property
    def evidence(self) -> float:
        """How clearly the task points at the best files, where 1 is a word that a single file has."""
        best = self.files[:3]
        terms = self.query.terms.keys() & {term for file in best for term in file.matches}
        rarest = math.log(1 + len(self.corpus.files) / 1.5) or 1
        named = sum(file.features["named"] for file in best)
        defined = any(piece.definition.name in self.query.symbols for file in best for piece in file.pieces)
        return named + defined / 2 + sum(self.corpus.idf[term] for term in sorted(terms)) / rarest

    def _add_file_features(self) -> None:
        corpus = self.corpus
        files_named = sum(file.name in self.mentions for file in corpus.files)
        for file, path_score in corpus.path_scores(self.query.terms).items():
            term_scores = sorted(corpus.term_scores(file, self.query.terms))
            file.features = {
                "words": sum(term_scores),
                "best_words": sum(term_scores[-BEST_TERMS:]),
                "title": corpus.score(file, self.query.title),
                "path": path_score,
                "named": 1 / math.sqrt(files_named) if file.name in self.mentions else 0,
                "quoted": math.log1p(sum(1 / corpus.files_with[quote] for quote in self._quotes_in(file))),
                "message": max(
                    (1 / corpus.files_with[term] for term in file.matches if term in self.query.messages), default=0
                ),
                "size": math.log(file.size),
            }
        normalise(corpus.files, "words", "best_words", "title", "path")

    def _add_folder_feature(self, opened: list[File]) -> None:
        """How likely the other files in each one's folder are."""
        folders = defaultdict(list)
        for file in self.matching:
            folders[dirname(file.name)].append(file.probability)
        for file in opened:
            in_folder = folders[dirname(file.name)]
            file.features["folder"] = (sum(in_folder) - file.probability) / math.sqrt(len(in_folder))

    def _add_piece_features(self, files: list[File]) -> None:
        pieces = [piece for file in files for piece in file.pieces]
        times_defined = Counter(piece.definition.name for piece in pieces)
        for file in files:
            pieces_with = Counter(term for piece in file.pieces for term in piece.matches if term in self.query.terms)
            rare_here = {
                term: self.query.terms[term] * math.log((len(file.pieces) + 1) / n) for term, n in pieces_with.items()
            }
            for piece in file.pieces:
                start, end, name, owner, _ = piece.definition
                piece.features = {
                    "words": self.corpus.score(piece, self.query.terms),
                    "words_in_file": self.corpus.score(piece, rare_here),
                    "name": self._name_score(name),
                    "owner": self._name_score(owner),
                    "symbol": (name in self.query.symbols) / math.sqrt(times_defined[name]),
                    "named_line": any(start < line <= end for line in self.mentions.get(file.name, ())),
                    "quoted": any(self.corpus.files_with[term] == 1 for term in self._quotes_in(piece)),
                    "starts_file": start == 0,
                    "special": name.startswith("__"),
                    "size": math.log1p(piece.size),
                }
            normalise(file.pieces, "words_in_file")
        normalise(pieces, "words", "name", "owner")
        for file in files:
            for feature in ("name", "owner"):
                file.features[f"piece_{feature}"] = max(piece.features[feature] for piece in file.pieces)

    def _name_score(self, name: str) -> float:
        words = stems(name)
        score = sum(self.query.terms[word] * self.corpus.idf[word] for word in words if word in self.corpus.idf)
        return score / math.sqrt(len(words) or 1)

    def _quotes_in(self, text: File | Piece) -> list[str]:
        return [term for term in text.matches if term in self.query.quotes]
