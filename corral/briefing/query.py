"""What to look for in the source: the words, names and literal text of a task."""

import math
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

from corral.briefing.stop_words import STOP_WORDS, WEAK_STEMS

TO_SPACES = bytes(byte if chr(byte) in string.ascii_letters + string.digits else 32 for byte in range(256))
"""All but letters and digits become spaces, so that a pattern can ask for the start of a word."""
IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SUFFIX = re.compile(r"(?<=\w{4})(?:ations?|ings?|ions?|ies|ied|ed|es|ly|[ey]|(?<!s)s)$|(?<=^\w\w[^s])s$")
NOISE = re.compile(r"<!--.*?-->|https?://\S+|^[\w -]{1,30}(?::| ==?|) +v?(?:\d+\.\d[^\n]{0,60}|None)\r?$", re.S | re.M)
"""A report's template, its links, and its list of versions."""
LONG_WORD = re.compile(r"[\w$]{100,}", re.ASCII)
"""It is data and no name, and would make the search slow to set up."""
INLINE_CODE = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
CODE_LIKE = re.compile(
    r"`[^`\n]+`|\b\w++(?=\()|(?<=\w\.)\w+|\b\w{0,60}(?:_|[a-z][A-Z])\w*|(?<=[a-z,] )[A-Z]\w+|(?<=, in )\w+"
)
MESSAGE = re.compile(r"""(?i:error|exception|warning|fatal|panic)\W.*|"[^"\n]*"|(?<!\w)['`][^'`\n]*['`]""")
"""What follows a word such as "error", and what is in quotation marks."""
WORD_PAIR = re.compile(r"\b([A-Za-z]{3,})[ -](?=([A-Za-z]{3,})\b)")
LONGEST_TEXT = 40_000
OPENING = 400
MOST_TERMS = 300
MOST_QUOTES = 1500
QUOTE_WORDS = 4

Weights = dict[str, float]


class Query:
    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_TEXT:
            text = text[: LONGEST_TEXT // 2] + text[-LONGEST_TEXT // 2 :]
        text = LONG_WORD.sub(" ", NOISE.sub(" ", text))
        title = text.strip().partition("\n")[0][:300]
        self.title = dict.fromkeys(terms_of(title), 1.0)
        self.terms = heaviest(self._weigh(text), MOST_TERMS)
        """Stems, whole identifiers and pairs of words, each with its weight."""
        self.symbols = {name for code in CODE_LIKE.findall(text) for name in IDENTIFIER.findall(code) if len(name) > 1}
        """What may be the name of a definition."""
        self.symbols |= {name for name in IDENTIFIER.findall(title) if name.lower() not in STOP_WORDS}
        self.messages = set(islice(_quotes("\n".join(MESSAGE.findall(text))), MOST_QUOTES))
        self.quotes = set(islice(_quotes(text), MOST_QUOTES)) | self.messages
        """Runs of words as they stand. Where the source has one, it is a message, or code that was pasted."""

    def _weigh(self, text: str) -> Weights:
        """A term counts for more if it is repeated, comes early, or is marked as code."""
        in_opening = set(terms_of(text[:OPENING]))
        in_code = set(terms_of(" ".join(INLINE_CODE.findall(text))))
        weights = {}
        for term, count in Counter(terms_of(text)).items():
            weights[term] = 1 + 0.4 * math.log(count) + 0.4 * (term in in_opening) + 0.7 * (term in in_code)
            if term in self.title:
                weights[term] += 1
            elif term in WEAK_STEMS:
                weights[term] *= 0.4
        return weights


class TermCounter:
    """Finds many terms and quotes in one pass over a text."""

    def __init__(self, terms: Iterable[str], quotes: Iterable[str] = ()) -> None:
        self._meanings = defaultdict(list, {quote: [quote] for quote in quotes})
        for term in terms:
            for pattern in _spellings(term):
                self._meanings[pattern].append(term)

    def count(self, data: bytes) -> dict[str, int]:
        counts: dict[str, int] = {}
        for pattern, count in Counter(self._search(_spaced(data), overlapping=True)).items():
            for term in self._meanings[pattern]:
                counts[term] = counts.get(term, 0) + count
        return counts

    @cached_property
    def _search(self) -> Callable[..., list[str]]:
        from ahocorasick_rs import AhoCorasick

        return AhoCorasick(self._meanings, store_patterns=True).find_matches_as_strings


def heaviest(weights: Weights, count: int) -> Weights:
    return {term: weights[term] for term in sorted(weights, key=lambda term: -weights[term])[:count]}


def stems(text: str) -> list[str]:
    words = map(str.lower, WORD.findall(text))
    return [SUFFIX.sub("", word) for word in words if len(word) > 1 and word not in STOP_WORDS]


def terms_of(text: str) -> Iterator[str]:
    yield from stems(text)
    yield from filter(is_compound, IDENTIFIER.findall(text))
    for first, second in WORD_PAIR.findall(text):
        if STOP_WORDS.isdisjoint((first.lower(), second.lower())):
            yield f"{first.lower()} {SUFFIX.sub('', second.lower())}"


def is_compound(identifier: str) -> bool:
    """Such as cell_width, cellWidth or E501."""
    return len(WORD.findall(identifier)) + identifier[-1].isdigit() > 1


def _spaced(data: bytes) -> str:
    return f" {data.translate(TO_SPACES).decode()} "


def _spellings(term: str) -> list[str]:
    """How the term may appear in source that `_spaced` has been over: in snake case, camel case or capitals."""
    if " " in term:
        first, second = term.split()
        return [f" {term}", f"{first.title()}{second.title()}", f" {first}{second.title()}", f" {first}{second}"]
    if is_compound(term):
        return [_spaced(term.encode())]
    starts = [f" {term}", term.title(), f" {term.upper()}"]
    if len(term) < 4:  # A short stem must be a whole word.
        return [start + end for start in starts for end in (" ", "s ")]
    return starts


def _quotes(text: str) -> Iterator[str]:
    for line in dict.fromkeys(map(_spaced, text.encode(errors="replace").split(b"\n"))):
        words = list(re.finditer(r"\w+", line))
        for first, last in zip(words, words[QUOTE_WORDS - 1 :], strict=False):
            quote = line[first.start() - 1 : last.end() + 1]
            if len(stems(quote)) > 1 and len(quote.replace(" ", "")) > 15:
                yield quote
