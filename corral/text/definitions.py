"""Divide source code into its definitions, in any language, by how their first lines look and are indented."""

import bisect
import itertools
import math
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
    # What holds other definitions.
    rf"(?:{MODIFIERS}(?:class|struct|interface|enum|trait|impl(?:<[^\n]*?>)?(?: [\w:<>', ]+ for)?|mod|module"
    r"|namespace|object|type|record|union) +"
    r"""|RSpec\.describe[( ]\W*|(?:describe|context|suite)(?:\.\w+)?[( ]['"`]\W*)(?P<container>\w++(?!,$))"""
    # A test or its set-up that is a call with a block.
    r"""|(?P<block>(?:it|test)(?=(?:\.\w+)?[( ]['"`{])|(?:before(?:Each|All)?|setup|let|subject)(?=!?\(| do| \{))"""
    # A function that has a keyword. In Go, its receiver comes before its name.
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
"""A docstring, a block comment, or three lines of comments."""
DECORATOR_OR_COMMENT = re.compile(r"[ \t]*(?:@|#|//|/?\*)")
CONTINUATION = re.compile(r"\s*(?:[{})\]>]|where\b|#\s*(?:if|el|end)|\w+:$|end\b)")
"""A line that belongs to a definition although it is not indented under it: a bracket, a label, an #if."""
LONGEST = 90
"""Lines. A longer definition comes in several pieces."""
SHORTEST_PROSE = 3


class Definition(NamedTuple):
    """Lines are counted from 0, and `end` is past the last. Code between definitions is one with no name."""

    start: int
    end: int
    name: str = ""
    owner: str = ""
    header: int | None = None
    """The line that names it, if this is its first piece."""


def names_defined(text: str) -> set[str]:
    pieces, _ = definitions(text)
    return {f"{piece.owner}.{piece.name}".lstrip(".") for piece in pieces if piece.name}


def definitions(text: str) -> tuple[list[Definition], set[int]]:
    """Pieces that cover the text in order, and the lines that are inside long comments or docstrings."""
    lines = text.removesuffix("\n").split("\n")
    offsets = list(itertools.accumulate((len(line) + 1 for line in lines), initial=0))

    def line_at(position: int) -> int:
        return bisect.bisect(offsets, position) - 1

    in_prose: set[int] = set()
    in_long_prose: set[int] = set()
    for match in PROSE.finditer(text):
        first = line_at(match.start())
        last = first + match[0].rstrip().count("\n")
        in_prose.update(range(first, last + 1))
        if last - first >= SHORTEST_PROSE:
            in_long_prose.update(range(first + 2, last))
    headers = {line_at(match.start()): match for match in HEADER.finditer(text)}
    starts = {definition.start: definition for definition in _starts(lines, headers, in_prose)}
    pieces: list[Definition] = []
    for start, end in itertools.pairwise(sorted({*starts, len(lines)})):
        pieces += _pieces(starts[start], end)
    return pieces, in_long_prose


def outline(text: str, limit: int) -> str:
    """The first line of each definition with its number. Where that is too long, the outer ones alone."""
    lines = text.split("\n")
    pieces, _ = definitions(text)
    headers = [piece.header for piece in pieces if piece.header is not None]
    outer_headers = [piece.header for piece in pieces if piece.header is not None and not piece.owner]
    for numbers, width in ((headers, 100), (headers, 45), (outer_headers, 60)):
        shown = fit((f"{number + 1}: {lines[number].rstrip(' {:')[:width]}" for number in numbers), limit)
        if len(shown) == len(numbers):
            break
    return "\n".join(shown)


def _starts(lines: list[str], headers: dict[int, re.Match[str]], in_prose: set[int]) -> Iterator[Definition]:
    """Each definition, and then the code that goes on after it. A short function is not divided."""
    yield Definition(0, len(lines))
    enclosing: list[Definition] = []
    undivided_until = 0
    for line, match in headers.items():
        if line < undivided_until or line in in_prose:
            continue
        enclosing = [outer for outer in enclosing if outer.end > line]
        owner = enclosing[-1].name if enclosing else ""
        start = line
        while start > undivided_until and (start - 1 in in_prose or DECORATOR_OR_COMMENT.match(lines[start - 1])):
            start -= 1
        end = _end(lines, line, len(match["indent"]), in_prose)
        definition = Definition(start, end, match[str(match.lastgroup)], match["receiver"] or owner, line)
        yield definition
        yield Definition(end, len(lines), owner=owner)
        is_short_function = not match["container"] and end - line <= LONGEST
        undivided_until = end if is_short_function else line + 1
        enclosing.append(definition)


def _end(lines: list[str], header: int, indent: int, in_prose: set[int]) -> int:
    for number in range(header + 1, len(lines)):
        line = lines[number]
        is_outdented = line[: indent + 1].strip() and (number not in in_prose or DECORATOR_OR_COMMENT.match(line))
        if is_outdented and not CONTINUATION.match(line):
            return number
    return len(lines)


def _pieces(first: Definition, end: int) -> Iterator[Definition]:
    """The definition as far as `end`, where the next one starts, in equal pieces that are not too long."""
    count = math.ceil((end - first.start) / LONGEST)
    bounds = [first.start + (end - first.start) * number // count for number in range(count + 1)]
    for start, stop in itertools.pairwise(bounds):
        header = first.header if first.header in range(start, stop) else None
        yield Definition(start, stop, first.name, first.owner, header)
