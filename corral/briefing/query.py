"""What to look for in the source: the words, names and literal text of a task."""

import math
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from corral.briefing.stop_words import STOP_WORDS

TO_SPACES = bytes(byte if chr(byte) in string.ascii_letters + string.digits else 32 for byte in range(256))
"""All but letters and digits become spaces, so that a pattern can ask for the start of a word."""
IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SUFFIX = re.compile(r"(?<=\w{4})(?:ations?|ings?|ions?|ies|ied|ed|es|ly|[ey]|(?<!s)s)$|(?<=^\w\w[^s])s$")
NOISE = re.compile(r"<!--.*?-->|https?://\S+|^[\w -]{1,30}(?::| ==?|) +v?(?:\d+\.\d[^\n]{0,60}|None)\r?$", re.S | re.M)
"""A report's template, its links, and its list of versions."""
CODE_LIKE = re.compile(
    r"`[^`\n]+`|\b\w++(?=\()|(?<=\w\.)\w+|\b\w{0,60}(?:_|[a-z][A-Z])\w*|(?<=[a-z,] )[A-Z]\w+|(?<=, in )\w+"
)
FRAME = re.compile(r", line \d+, in (\w+)|\.\w+ in (\w+)\(|\bat (?:[\w$]+\.){0,20}([\w$]+) ?\(")
DEFINING_KEYWORDS = "def class fn func function struct type interface enum trait const"
WORD_PAIR = re.compile(r"\b([A-Za-z]{3,})[ -](?=([A-Za-z]{3,})\b)")
LONGEST_TEXT = 40_000
MOST_TERMS = 300
MOST_QUOTES = 1500
QUOTE_WORDS = 4


class Matches(NamedTuple):
    """What one text has of a query, and how often."""

    terms: dict[str, int]
    definitions: dict[str, int]
    """Of the query's symbols."""
    quotes: list[str]


class Query:
    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_TEXT:
            text = text[: LONGEST_TEXT // 2] + text[-LONGEST_TEXT // 2 :]
        text = NOISE.sub(" ", text)
        title = text.strip().partition("\n")[0][:300]

        self.title_terms = set(_terms(title))
        counts = Counter(_terms(text))
        weights = {term: 1 + 0.4 * math.log(count) + (term in self.title_terms) for term, count in counts.items()}
        self.terms = dict(Counter(weights).most_common(MOST_TERMS))
        """Stems, whole identifiers and pairs of words, each with its weight."""
        self.title_symbols = {name for name in IDENTIFIER.findall(title) if name.lower() not in STOP_WORDS}
        self.symbols = {name for code in CODE_LIKE.findall(text) for name in IDENTIFIER.findall(code) if len(name) > 1}
        """What may be the name of a definition."""
        self.symbols |= self.title_symbols
        self.frames = set(map("".join, FRAME.findall(text)))
        """The functions in a traceback."""

        self._quotes = set(islice(_quotes(text), MOST_QUOTES))
        self._terms_by_pattern = defaultdict(list)
        for term in self.terms:
            for pattern in _spellings(term):
                self._terms_by_pattern[pattern].append(term)
        self._symbols_by_pattern = defaultdict(list)
        for symbol in sorted(self.symbols)[:MOST_TERMS]:
            for keyword in DEFINING_KEYWORDS.split():
                self._symbols_by_pattern[_spaced(f"{keyword} {symbol}".encode())].append(symbol)

    def matches(self, data: bytes) -> Matches:
        found = Counter(self._search(_spaced(data), overlapping=True))
        quotes = [pattern for pattern in found if pattern in self._quotes]
        return Matches(_tally(found, self._terms_by_pattern), _tally(found, self._symbols_by_pattern), quotes)

    @cached_property
    def _search(self) -> Callable[..., list[str]]:
        from ahocorasick_rs import AhoCorasick

        patterns = {*self._terms_by_pattern, *self._symbols_by_pattern, *self._quotes}
        return AhoCorasick(patterns, store_patterns=True).find_matches_as_strings


def stems(text: str) -> list[str]:
    words = map(str.lower, WORD.findall(text))
    return [SUFFIX.sub("", word) for word in words if len(word) > 1 and word not in STOP_WORDS]


def _spaced(data: bytes) -> str:
    return f" {data.translate(TO_SPACES).decode()} "


def _tally(found: Counter[str], meanings: Mapping[str, list[str]]) -> dict[str, int]:
    """From how often each pattern was found, how often each thing that the patterns stand for."""
    counts: dict[str, int] = {}
    for pattern, count in found.items():
        for meaning in meanings.get(pattern, ()):
            counts[meaning] = counts.get(meaning, 0) + count
    return counts


def _terms(text: str) -> Iterator[str]:
    yield from stems(text)
    yield from filter(_is_compound, IDENTIFIER.findall(text))
    for first, second in WORD_PAIR.findall(text):
        if STOP_WORDS.isdisjoint((first.lower(), second.lower())):
            yield f"{first.lower()} {SUFFIX.sub('', second.lower())}"


def _is_compound(identifier: str) -> bool:
    return len(WORD.findall(identifier)) > 1


def _spellings(term: str) -> list[str]:
    """How the term may appear in source that `_spaced` has been over: in snake case, camel case or capitals."""
    if " " in term:
        first, second = term.split()
        return [f" {term}", f"{first.title()}{second.title()}", f" {first}{second.title()}", f" {first}{second}"]
    if _is_compound(term):
        return [_spaced(term.encode())]
    starts = [f" {term}", term.title(), f" {term.upper()}"]
    if len(term) < 4:  # A short stem must be a whole word.
        return [start + end for start in starts for end in (" ", "s ")]
    return starts


def _quotes(text: str) -> Iterator[str]:
    """Runs of words as they stand. Where the source has one, it is an error message, or code that was pasted."""
    for line in dict.fromkeys(map(_spaced, text.encode(errors="replace").split(b"\n"))):
        words = list(re.finditer(r"\w+", line))
        for first, last in zip(words, words[QUOTE_WORDS - 1 :], strict=False):
            quote = line[first.start() - 1 : last.end() + 1]
            if len(stems(quote)) > 1 and len(quote.replace(" ", "")) > 15:
                yield quote
