"""Rank the files, and then the definitions in the best of them, by how likely a task is to change them.

Each is scored by a weighted sum of plain signs. docs/benchmarks.md says how the weights were found and what they reach.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from corral.briefing.history import Commit, alike, churn
from corral.briefing.query import Query, stems
from corral.briefing.weights import DEFINITION_WEIGHTS, FILE_WEIGHTS, FIRST_PASS_WEIGHTS
from corral.text.definitions import Definition, definitions

FILES_OPENED = 24
USUAL_PIECE = 1500
"""Characters."""
CALL = re.compile(r"\b(\w{3,})\(")
CONSTRUCTORS = ("__init__", "__new__", "constructor", "new")

Signs = dict[str, float]


@dataclass
class File:
    name: str
    size: int
    counts: Counter[str]
    signs: Signs = field(default_factory=dict)
    chance: float = 0
    lines: list[str] = field(default_factory=list)
    prose: set[int] = field(default_factory=set)
    pieces: list["Piece"] = field(default_factory=list)


@dataclass
class Piece:
    definition: Definition
    text: str
    counts: Counter[str]
    signs: Signs = field(default_factory=dict)
    chance: float = 0


class Ranking:
    def __init__(self, query: Query, files: list[File], mentions: Mapping[str, Sequence[int]]) -> None:
        """`mentions` are the files that the task names, in order, each with the lines that it names."""
        self._query = query
        self._files = files
        self._mentions = mentions
        self._holders = Counter(key for file in files for key in file.counts)
        self._rarity = {key: math.log(1 + (len(files) - n + 0.5) / (n + 0.5)) for key, n in self._holders.items()}

    def best(self, commits: list[Commit], read: Callable[[str], str | None]) -> list[File]:
        """In order, divided into pieces, and each with its chance."""
        self._first_pass(churn(commits), alike(commits, self._query))
        files = [file for file in self._files if file.counts or file.signs["named"]]
        files = sorted(files, key=lambda file: -_score(file.signs, FIRST_PASS_WEIGHTS))[:FILES_OPENED]
        files = [file for file in files if self.divide(file, read(file.name))]
        self._second_pass(files)
        odds = [math.exp(_score(file.signs, FILE_WEIGHTS)) for file in files]
        for file, own in zip(files, odds, strict=True):
            file.chance = own / sum(odds)
            for piece in file.pieces:
                piece.chance = file.chance / (1 + math.exp(-_score(piece.signs, DEFINITION_WEIGHTS)))
        return sorted(files, key=lambda file: -file.chance)

    def evidence(self, best: Sequence[File]) -> float:
        """How much the task has to go on, where 1 is a word that a single file has."""
        found = {term for file in best[:3] for term in file.counts if term in self._query.terms}
        named = sum(file.signs["named"] + file.signs["defines_title"] for file in best[:3])
        return named + sum(self._rarity[term] for term in found) / math.log(1 + len(self._files) / 1.5)

    def divide(self, file: File, text: str | None) -> bool:
        if text:
            found, file.prose = definitions(text)
            file.lines = text.removesuffix("\n").split("\n")
            for definition in found:
                body = "\n".join(file.lines[definition.start : definition.end])
                counts = self._query.count(body.encode(errors="replace"))
                words = self._bm25(counts, len(body) / USUAL_PIECE, self._query.terms)
                file.pieces.append(Piece(definition, body, counts, {"words": words}))
        return bool(file.pieces)

    def _bm25(self, counts: Counter[str], relative_size: float, weights: Mapping[str, float]) -> float:
        damping = 2.5 * (0.4 + 0.6 * relative_size)
        return sum(weights[t] * self._rarity.get(t, 0) * n / (n + damping) for t, n in counts.items() if t in weights)

    def _quoted(self, counts: Counter[str]) -> float:
        return math.log1p(sum(1 / self._holders.get(key, 1) for key in counts if key[0] == '"'))

    def _first_pass(self, changes: Mapping[str, float], similar: Mapping[str, float]) -> None:
        query = self._query
        files = self._files
        usual_size = sum(f.size for f in files) / len(files) or 1
        title = dict.fromkeys(query.title_terms, 1)
        path_words = {file.name: query.terms.keys() & stems(file.name.rpartition(".")[0]) for file in files}
        paths_with = Counter(word for words in path_words.values() for word in words)
        named = [name for name in self._mentions if name in path_words]
        for file in files:
            defined = [(key[1:], 1 / self._holders[key]) for key in file.counts if key[0] == "="]
            file.signs = {
                "words": self._bm25(file.counts, file.size / usual_size, query.terms),
                "title": self._bm25(file.counts, file.size / usual_size, title),
                "path": sum(query.terms[w] * math.log(len(files) / paths_with[w]) for w in path_words[file.name]),
                "named": 1 / math.sqrt(len(named)) if file.name in named else 0,
                "named_last": float([file.name] == named[-1:]),
                "defines": math.log1p(sum(share for _, share in defined)),
                "defines_title": math.log1p(sum(share for name, share in defined if name in query.title_symbols)),
                "quoted": self._quoted(file.counts),
                "size": math.log1p(file.size),
                "churn": math.log1p(changes.get(file.name, 0)),
                "alike": similar.get(file.name, 0),
            }
        _scale([file.signs for file in files], "words", "title", "path", "alike")

    def _second_pass(self, files: list[File]) -> None:
        pieces = [piece for file in files for piece in file.pieces]
        namesakes = Counter(piece.definition.name for piece in pieces if piece.definition.header is not None)
        for file in files:
            for piece in file.pieces:
                piece.signs |= self._own_signs(file, piece, namesakes[piece.definition.name] or 1)
            self._add_signs_within(file)
        _scale([piece.signs for piece in pieces], "words", "name_words")

        called = _called_by(sorted(pieces, key=lambda p: -p.signs["words"] - p.signs["symbol"] - p.signs["frame"])[:8])
        for file in files:
            names = {piece.definition.name for piece in file.pieces}
            folder = file.name.rpartition("/")[0]
            file.signs |= {
                "callee": math.log1p(max(called[name] / (namesakes[name] or 1) for name in names)),
                "sibling": float(any(f is not file and f.name.rpartition("/")[0] == folder for f in files[:3])),
                **{f"best_{s}": max(p.signs[s] for p in file.pieces) for s in ("name_words", "symbol", "quoted")},
            }

    def _own_signs(self, file: File, piece: Piece, namesakes: int) -> Signs:
        query = self._query
        (start, end, name, owner, _) = piece.definition
        name_words = stems(name)
        matched = sum(query.terms[word] * self._rarity.get(word, 0) for word in name_words if word in query.terms)
        return {
            "base": 1,
            "name_words": matched / math.sqrt(len(name_words) or 1),
            "symbol": (name in query.symbols) / math.sqrt(namesakes),
            "owner": float(owner in query.symbols),
            "frame": float(name in query.frames),
            "line": float(any(start < line <= end for line in self._mentions.get(file.name, ()))),
            "quoted": self._quoted(piece.counts),
            "top": float(start == 0),
            "constructor": float(name in CONSTRUCTORS or name == owner != ""),
            "unnamed": float(not name),
            "size": math.log1p(sum(line not in file.prose for line in range(start, end))),
            "pieces": math.log(len(file.pieces)),
        }

    def _add_signs_within(self, file: File) -> None:
        """Here a word counts by how rare it is in this one file, and a piece by how it stands to the file's best."""
        holders = Counter(term for piece in file.pieces for term in piece.counts)
        terms = {
            t: w * math.log((len(file.pieces) + 1) / holders[t]) for t, w in self._query.terms.items() if t in holders
        }
        for piece in file.pieces:
            local = self._bm25(piece.counts, len(piece.text) / USUAL_PIECE, terms)
            piece.signs |= {"local": local, "local_name": piece.signs["name_words"]}
        _scale([piece.signs for piece in file.pieces], "local", "local_name")
        best = sorted(file.pieces, key=lambda piece: -piece.signs["local"] - piece.signs["local_name"])[:3]
        called = _called_by(best)
        owners = {piece.definition.owner for piece in best[:2]} - {""}
        calls = [f"{piece.definition.name}(" for piece in best if piece.definition.name]
        for number, piece in enumerate(file.pieces):
            near = (other for other in file.pieces[max(number - 2, 0) : number + 3] if other is not piece)
            piece.signs |= {
                "neighbours": max((other.signs["local"] for other in near), default=0),
                "callee": float(piece.definition.name in called),
                "caller": float(any(call in piece.text for call in calls)),
                "same_owner": float(piece.definition.owner in owners),
            }


def _called_by(pieces: list[Piece]) -> Counter[str]:
    return Counter(name for piece in pieces for name in set(CALL.findall(piece.text)) - {piece.definition.name})


def _score(signs: Signs, weights: Mapping[str, float]) -> float:
    return sum(weight * signs[name] for name, weight in weights.items())


def _scale(all_signs: list[Signs], *names: str) -> None:
    """To a share of the largest, so that a long report and a short one weigh alike."""
    for name in names:
        largest = max((signs[name] for signs in all_signs), default=0) or 1
        for signs in all_signs:
            signs[name] /= largest
