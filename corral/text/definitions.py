"""Divide source code into its definitions, in any language, by how their first lines look and are indented."""

import bisect
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from corral.text.excerpt import fit

MODIFIERS = (
    r"(?:(?:export|default|pub(?:\([\w ]+\))?|public|private|protected|static|final|abstract|async|unsafe|const|extern"
    r"|typedef|declare|sealed|override|inline|suspend) )*"
)
HEADER = re.compile(
    r"^(?P<indent>[ \t]{0,24}+)(?:"
    rf"{MODIFIERS}(?:class|struct|interface|enum|trait|impl(?:<[^\n]*?>)?(?: [\w:<>', ]+ for)?|mod|module"
    r"|namespace|object|type|record|union) +(?P<container>\w+)"
    rf"|{MODIFIERS}(?:def|fn|fun|function\*?|macro_rules!|func(?: \((?:\w+ )?\*?(?P<receiver>\w+)[^\n)]*\))?)"
    r" +(?P<function>[\w$]+)"
    # name = function, and name = (...) =>
    rf"|{MODIFIERS}(?:let |var )?(?:[\w$]+\.)*(?P<assigned>[\w$]+)(?:: [^\n=]{{1,80}})? ?[=:] (?:async )?"
    r"(?:function\b|(?:<[^\n(]*>)?\([^\n()]*(?:\)[^\n=]{0,80}=>|$(?=[^;=]{0,400}=>)))"
    # A function or method in the manner of C: its types, its name, and then a brace before any semicolon.
    r"|(?!(?:if|for|while|switch|catch|return|else|do|new|try|throw|await|match|with|elif|case|go|defer|function)\b)"
    r"(?:[\w:<>\[\],.?@()]++[ *&]++){0,7}?#?(?P<method>\w+)(?:<[^\n(]*>)?"
    r"\([^;{}=]{0,400}?\)[^;{}()=\n]{0,100}\n?[ \t]*\{"
    r")",
    re.M,
)
PROSE = re.compile(r'^[ \t]*+(?:r?"""(?s:.*?)"""|/\*(?s:.*?)\*/|(?:(?://|#(?![a-z\[])).*\n[ \t]*+){3,})', re.M)
LEADS_IN = re.compile(r"[ \t]*(?:@|#|//|/?\*)")
LONGEST = 90
"""Lines. A longer definition comes in several pieces."""
SHORTEST_PROSE = 6


class Definition(NamedTuple):
    """Lines are counted from 0, and `end` is past the last. Code between definitions is one with no name."""

    start: int
    end: int
    name: str = ""
    owner: str = ""
    header: int | None = None
    """The line that names it, if this is its first piece."""


def definitions(text: str) -> tuple[list[Definition], set[int]]:
    """Pieces that cover the text in order, and the lines that are inside long comments or docstrings."""
    lines = text.split("\n")[: None if not text.endswith("\n") else -1]
    offsets = list(itertools.accumulate((len(line) + 1 for line in lines), initial=0))

    def line_at(position: int) -> int:
        return bisect.bisect(offsets, position) - 1

    spans = [
        (line_at(match.start()), line_at(match.start() + len(match[0].rstrip()) - 1)) for match in PROSE.finditer(text)
    ]
    in_prose = {line for first, last in spans for line in range(first, last + 1)}
    headers = [(line, match) for match in HEADER.finditer(text) if (line := line_at(match.start())) not in in_prose]
    starts = dict(_starts(lines, headers, in_prose))
    bounds = itertools.pairwise([*sorted(starts), len(lines)])
    pieces = [piece for start, end in bounds if start < end for piece in _pieces(starts[start], end)]
    return pieces, {line for first, last in spans if last - first >= SHORTEST_PROSE for line in range(first + 2, last)}


def outline(text: str, limit: int) -> str:
    """The first line of each definition with its number. Where that is too long, the outer ones alone."""
    lines = text.split("\n")
    found = [piece for piece in definitions(text)[0] if piece.header is not None]
    shown: list[str] = []
    for width, nested in ((100, True), (45, True), (60, False)):
        numbers = (piece.header or 0 for piece in found if nested or not piece.owner)
        shown = [f"{number + 1}: {lines[number].rstrip(' {:')[:width]}" for number in numbers]
        if len(fit(shown, limit)) == len(shown):
            break
    return "\n".join(fit(shown, limit))


def _starts(
    lines: list[str], headers: list[tuple[int, re.Match[str]]], in_prose: set[int]
) -> Iterator[tuple[int, Definition]]:
    """Where each definition starts, and where what surrounds it goes on. A short function is not divided."""
    yield 0, Definition(0, 0)
    around: list[tuple[str, int]] = []
    whole_until = 0
    for line, match in headers:
        if line < whole_until:
            continue
        around = [(name, end) for name, end in around if end > line]
        name = match[str(match.lastgroup)]
        owner = match["receiver"] or (around[-1][0] if around else "")
        start = line
        end = _end(lines, line, len(match["indent"]), in_prose)
        while start > whole_until and (start - 1 in in_prose or LEADS_IN.match(lines[start - 1])):
            start -= 1
        yield start, Definition(start, 0, name, owner, line)
        yield end, Definition(end, 0, "", around[-1][0] if around else "")
        whole_until = end if not match["container"] and end - line <= LONGEST else line + 1
        around.append((name, end))


def _end(lines: list[str], header: int, indent: int, in_prose: set[int]) -> int:
    for number in range(header + 1, len(lines)):
        line = lines[number]
        is_outdented = line[: indent + 1].strip() and (number not in in_prose or LEADS_IN.match(line))
        if is_outdented and not re.match(r"\s*(?:[{})\]>]|where\b|#\s*(?:if|el|end)|\w+:$|end\b)", line):
            return number
    return len(lines)


def _pieces(first: Definition, end: int) -> Iterator[Definition]:
    count = -((first.start - end) // LONGEST)
    bounds = [first.start + (end - first.start) * number // count for number in range(count + 1)]
    for start, stop in itertools.pairwise(bounds):
        header = first.header if first.header is not None and start <= first.header < stop else None
        yield Definition(start, stop, first.name, first.owner, header)
