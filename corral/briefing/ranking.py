"""Rank the files, and then the definitions in the best of them, by how likely a task is to change them.

Each is scored by a weighted sum of features. docs/benchmarks.md says how the weights were found and what they reach.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import dirname

from corral.briefing.history import Commit, churn, commit_similarity
from corral.briefing.mentions import Mentions
from corral.briefing.query import Matches, Query, stems
from corral.briefing.weights import FILE_WEIGHTS, FIRST_PASS_WEIGHTS, PIECE_WEIGHTS
from corral.text.definitions import definitions

FILES_OPENED = 24
USUAL_PIECE = 1500
"""Characters."""
CALL = re.compile(r"\b(\w{3,})\(")
CONSTRUCTORS = ("__init__", "__new__", "constructor", "new")

Features = dict[str, float]


@dataclass
class Piece:
    """A definition, a part of a long one, or the code between two."""

    name: str
    owner: str
    """The class or type that it belongs to."""
    starts_definition: bool
    span: range
    """Its lines, counted from 0."""
    text: str
    matches: Matches
    features: Features
    probability: float = 0


@dataclass(eq=False)
class File:
    name: str
    size: int
    matches: Matches
    features: Features = field(default_factory=dict)
    probability: float = 0
    lines: list[str] = field(default_factory=list)
    prose: set[int] = field(default_factory=set)
    """The lines that are inside long comments or docstrings."""
    pieces: list[Piece] = field(default_factory=list)


class Ranking:
    def __init__(self, query: Query, files: list[File], mentions: Mentions) -> None:
        self._query = query
        self._files = files
        self._mentions = mentions
        self._files_defining = Counter(symbol for file in files for symbol in file.matches.definitions)
        self._files_quoting = Counter(quote for file in files for quote in file.matches.quotes)
        files_with = Counter(term for file in files for term in file.matches.terms)
        self._idf = {term: math.log(1 + (len(files) - n + 0.5) / (n + 0.5)) for term, n in files_with.items()}
        """Inverse document frequency: the fewer files have a term, the more it counts."""

    def best(self, commits: list[Commit], read: Callable[[str], str]) -> list[File]:
        """The likeliest files in order, divided into pieces. Only those that lead after a first pass are read."""
        self._add_file_features(commits)
        files = [file for file in self._files if any(file.matches) or file.features["named"]]
        files.sort(key=lambda file: -_score(file.features, FIRST_PASS_WEIGHTS))
        for file in files[:FILES_OPENED]:
            self.divide(file, read(file.name))
        files = [file for file in files if file.pieces]
        self._add_features_from_pieces(files)

        odds = {file: math.exp(_score(file.features, FILE_WEIGHTS)) for file in files}
        for file in files:
            file.probability = odds[file] / sum(odds.values())
            for piece in file.pieces:
                piece.probability = file.probability / (1 + math.exp(-_score(piece.features, PIECE_WEIGHTS)))
        return sorted(files, key=lambda file: -file.probability)

    def evidence(self, files: Sequence[File]) -> float:
        """How clearly the task points at these files, where 1 is a word that a single file has."""
        terms = {term for file in files for term in file.matches.terms}
        named = sum(file.features["named"] + file.features["defines_title"] for file in files)
        return named + sum(self._idf[term] for term in terms) / math.log(1 + len(self._files) / 1.5)

    def divide(self, file: File, text: str) -> None:
        """Fill in the file's lines and pieces."""
        if not text:
            return
        found, file.prose = definitions(text)
        file.lines = text.removesuffix("\n").split("\n")
        for start, end, name, owner, header in found:
            body = "\n".join(file.lines[start:end])
            matches = self._query.matches(body.encode(errors="replace"))
            features = {"words": self._bm25(matches, len(body) / USUAL_PIECE, self._query.terms)}
            file.pieces.append(Piece(name, owner, header is not None, range(start, end), body, matches, features))

    def _bm25(self, matches: Matches, relative_size: float, weights: Mapping[str, float]) -> float:
        damping = 2.5 * (0.4 + 0.6 * relative_size)
        return sum(
            weights[term] * self._idf.get(term, 0) * count / (count + damping)
            for term, count in matches.terms.items()
            if term in weights
        )

    def _quoted(self, matches: Matches) -> float:
        return math.log1p(sum(1 / self._files_quoting.get(quote, 1) for quote in matches.quotes))

    def _add_file_features(self, commits: list[Commit]) -> None:
        query = self._query
        files = self._files
        changes = churn(commits)
        similarity = commit_similarity(commits, query)
        usual_size = sum(file.size for file in files) / len(files)
        title = dict.fromkeys(query.title_terms, 1)
        path_words = {file.name: query.terms.keys() & stems(file.name.rpartition(".")[0]) for file in files}
        paths_with = Counter(word for words in path_words.values() for word in words)
        path_weights = {word: query.terms[word] * math.log(len(files) / n) for word, n in paths_with.items()}
        named = [name for name in self._mentions if name in path_words]
        for file in files:
            shares = {symbol: 1 / self._files_defining[symbol] for symbol in file.matches.definitions}
            file.features = {
                "words": self._bm25(file.matches, file.size / usual_size, query.terms),
                "title": self._bm25(file.matches, file.size / usual_size, title),
                "path": sum(path_weights[word] for word in path_words[file.name]),
                "named": 1 / math.sqrt(len(named)) if file.name in named else 0,
                "named_last": file.name in named[-1:],
                "defines": math.log1p(sum(shares.values())),
                "defines_title": math.log1p(sum(shares[symbol] for symbol in shares if symbol in query.title_symbols)),
                "quoted": self._quoted(file.matches),
                "size": math.log1p(file.size),
                "churn": math.log1p(changes[file.name]),
                "commit_similarity": similarity[file.name],
            }
        _normalise(files, "words", "title", "path", "commit_similarity")

    def _add_features_from_pieces(self, files: list[File]) -> None:
        pieces = [piece for file in files for piece in file.pieces]
        times_defined = Counter(piece.name for piece in pieces if piece.starts_definition)
        for file in files:
            for piece in file.pieces:
                piece.features |= self._piece_features(file, piece, times_defined.get(piece.name, 1))
            self._compare_within(file)
        _normalise(pieces, "words", "name_words")

        called = _called_by(_top(pieces, 8, "words", "symbol", "frame"))
        for file in files:
            calls = max(called[piece.name] / times_defined.get(piece.name, 1) for piece in file.pieces)
            file.features["callee"] = math.log1p(calls)
            leading_folders = [dirname(other.name) for other in files[:3] if other is not file]
            file.features["sibling"] = dirname(file.name) in leading_folders
            for name in ("name_words", "symbol", "quoted"):
                file.features[f"best_{name}"] = max(piece.features[name] for piece in file.pieces)

    def _piece_features(self, file: File, piece: Piece, times_defined: int) -> Features:
        query = self._query
        name_words = stems(piece.name)
        matched = sum(query.terms[word] * self._idf[word] for word in name_words if word in self._idf)
        return {
            "intercept": 1,
            "name_words": matched / math.sqrt(len(name_words) or 1),
            "symbol": (piece.name in query.symbols) / math.sqrt(times_defined),
            "owner": piece.owner in query.symbols,
            "frame": piece.name in query.frames,
            "named_line": any(line - 1 in piece.span for line in self._mentions.get(file.name, ())),
            "quoted": self._quoted(piece.matches),
            "starts_file": piece.span.start == 0,
            "constructor": piece.name in CONSTRUCTORS or piece.name == piece.owner != "",
            "unnamed": not piece.name,
            "size": math.log1p(len(set(piece.span) - file.prose)),
            "pieces": math.log(len(file.pieces)),
        }

    def _compare_within(self, file: File) -> None:
        """Here a word counts by how rare it is in this one file, and a piece by its ties to the file's best."""
        pieces = file.pieces
        pieces_with = Counter(term for piece in pieces for term in piece.matches.terms)
        weights = {term: self._query.terms[term] * math.log((len(pieces) + 1) / n) for term, n in pieces_with.items()}
        for piece in pieces:
            piece.features["words_in_file"] = self._bm25(piece.matches, len(piece.text) / USUAL_PIECE, weights)
            piece.features["name_words_in_file"] = piece.features["name_words"]
        _normalise(pieces, "words_in_file", "name_words_in_file")

        best = _top(pieces, 3, "words_in_file", "name_words_in_file")
        called = _called_by(best)
        owners = {piece.owner for piece in best[:2] if piece.owner}
        calls = [f"{piece.name}(" for piece in best if piece.name]
        for number, piece in enumerate(pieces):
            neighbours = (other for other in pieces[max(number - 2, 0) : number + 3] if other is not piece)
            piece.features |= {
                "neighbours": max((other.features["words_in_file"] for other in neighbours), default=0),
                "callee": piece.name in called,
                "caller": any(call in piece.text for call in calls),
                "same_owner": piece.owner in owners,
            }


def _top(pieces: list[Piece], count: int, *features: str) -> list[Piece]:
    """Those with the largest sum of these features."""
    return sorted(pieces, key=lambda piece: -sum(piece.features[name] for name in features))[:count]


def _called_by(pieces: list[Piece]) -> Counter[str]:
    """For each function, how many of the pieces call it."""
    return Counter(name for piece in pieces for name in set(CALL.findall(piece.text)) - {piece.name})


def _score(features: Features, weights: Features) -> float:
    return sum(weight * features[name] for name, weight in weights.items())


def _normalise(scored: Sequence[File | Piece], *features: str) -> None:
    """Scale each feature so that its largest value is 1. A long report and a short one then weigh alike."""
    for name in features:
        largest = max((item.features[name] for item in scored), default=0) or 1
        for item in scored:
            item.features[name] /= largest
