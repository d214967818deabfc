"""What to look for in the source: the words, names and literal text of a task."""

import itertools
import math
import re
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from corral.briefing.stop_words import STOP_WORDS

SPACED = bytes(byte if chr(byte) in string.ascii_letters + string.digits else 32 for byte in range(256))
"""All but letters and digits become spaces, so that a pattern can ask for the start of a word."""
IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
ENDING = re.compile(r"(?<=\w{4})(?:ations?|ings?|ions?|ies|ied|ed|es|ly|[ey]|(?<!s)s)$|(?<=^\w\w[^s])s$")
NOISE = re.compile(r"<!--.*?-->|https?://\S+|^[\w -]{1,30}(?::| ==?|) +v?(?:\d+\.\d[^\n]{0,60}|None)\r?$", re.S | re.M)
"""A report's template, its links, and its list of versions."""
CODE_LIKE = re.compile(
    r"`[^`\n]+`|\b\w++(?=\()|(?<=\w\.)\w+|\b\w{0,60}(?:_|[a-z][A-Z])\w*|(?<=[a-z,] )[A-Z]\w+|(?<=, in )\w+"
)
FRAME = re.compile(r", line \d+, in (\w+)|\.\w+ in (\w+)\(|\bat (?:[\w$]+\.){0,20}([\w$]+) ?\(")
DEFINING = ("def", "class", "fn", "func", "function", "struct", "type", "interface", "enum", "trait", "const")
LONGEST_TEXT = 40_000
MOST_TERMS = 300
MOST_QUOTES = 1500
QUOTE_WORDS = 4


def spaced(data: bytes) -> str:
    return f" {data.translate(SPACED).decode()} "


def stems(text: str) -> list[str]:
    words = (word.lower() for word in WORD.findall(text))
    return [ENDING.sub("", word) for word in words if len(word) > 1 and word not in STOP_WORDS]


class Query:
    def __init__(self, text: str) -> None:
        text = NOISE.sub(
            " ", text if len(text) < LONGEST_TEXT else text[: LONGEST_TEXT // 2] + text[-LONGEST_TEXT // 2 :]
        )
        title = text.strip().partition("\n")[0][:300]
        self.title_terms = set(_terms(title))
        counts = Counter(_terms(text))
        weights = {term: 1 + 0.4 * math.log(count) + (term in self.title_terms) for term, count in counts.items()}
        self.terms = dict(Counter(weights).most_common(MOST_TERMS))
        """Stems, whole identifiers and pairs of words, each with its weight."""
        self.symbols = {name for code in CODE_LIKE.findall(text) for name in IDENTIFIER.findall(code) if len(name) > 1}
        self.title_symbols = {name for name in IDENTIFIER.findall(title) if name.lower() not in STOP_WORDS}
        self.symbols |= self.title_symbols
        self.frames = {"".join(names) for names in FRAME.findall(text)}
        """The functions in a traceback."""

        self._keys: dict[str, list[str]] = {}
        for pattern, key in itertools.chain(self._patterns(), itertools.islice(_quotes(text), MOST_QUOTES)):
            self._keys.setdefault(pattern, []).append(key)

    @cached_property
    def _search(self) -> Callable[..., list[str]]:
        from ahocorasick_rs import AhoCorasick

        return AhoCorasick(list(self._keys), store_patterns=True).find_matches_as_strings

    def count(self, data: bytes) -> Counter[str]:
        """How often each term is in the text. `=name` counts definitions of a symbol, and `"text` a quotation."""
        counts = Counter[str]()
        for pattern, count in Counter(self._search(spaced(data), overlapping=True)).items():
            for key in self._keys[pattern]:
                counts[key] = counts.get(key, 0) + count
        return counts

    def _patterns(self) -> Iterator[tuple[str, str]]:
        for term in self.terms:
            if term.startswith("."):
                forms: Iterable[str] = [spaced(term[1:].encode())]
            elif " " in term:
                first, second = term.split()
                forms = [
                    f" {term}",
                    f"{first.title()}{second.title()}",
                    f" {first}{second.title()}",
                    f" {first}{second}",
                ]
            else:  # A short stem must be a whole word.
                ends = [" ", "s "] if len(term) < 4 else [""]
                forms = {f"{start}{end}" for start in (f" {term}", term.title(), f" {term.upper()}") for end in ends}
            yield from ((form, term) for form in forms)
        for name in sorted(self.symbols)[:MOST_TERMS]:
            yield from ((spaced(f"{keyword} {name}".encode()), f"={name}") for keyword in DEFINING)


def _terms(text: str) -> Iterator[str]:
    yield from stems(text)
    yield from (f".{name}" for name in IDENTIFIER.findall(text) if len(WORD.findall(name)) > 1)
    for first, second in re.findall(r"\b([A-Za-z]{3,})[ -](?=([A-Za-z]{3,})\b)", text):
        if STOP_WORDS.isdisjoint((first.lower(), second.lower())):
            yield f"{first.lower()} {ENDING.sub('', second.lower())}"


def _quotes(text: str) -> Iterator[tuple[str, str]]:
    """Runs of words as they stand. Where the source has one, it is an error message, or code that was pasted."""
    for line in dict.fromkeys(spaced(line.encode(errors="replace")) for line in text.split("\n")):
        words = list(re.finditer(r"\w+", line))
        for first, last in zip(words, words[QUOTE_WORDS - 1 :], strict=False):
            quote = line[first.start() - 1 : last.end() + 1]
            if len(stems(quote)) > 1 and len(quote.replace(" ", "")) > 15:
                yield quote, f'"{quote}'
