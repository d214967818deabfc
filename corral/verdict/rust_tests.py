"""Rust keeps tests inside its source files. This finds them, and exchanges them between two versions of a file."""

import re
from collections import Counter
from collections.abc import Iterator

RUST_TESTS = re.compile(
    rb"^(?:[ \t]*(?:#\[|///).*\n){0,20}?"  # Its other attributes, and its documentation.
    rb"(?P<indent>[ \t]+)?#\[(?:cfg\((?:all\()?test\b[^\]\n]*|test)\]\s*(?:(?:#\[|//).*\n\s*)*"
    rb"(?:pub(?:\(\w+\))?\s+)?(?P<name>(?(indent)mod|(?:mod|fn))\s+\w+)",
    re.M,
)
RUST_TOKEN = re.compile(rb"""[][{};]|\b[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'\\?.'|//[^\n]*|/\*.*?\*/""", re.S)
"""Brackets, and the literals and comments in which one does not count."""


def rust_tests(code: bytes) -> dict[tuple[bytes, int], bytes]:
    """Each block of tests, by its name and by how many of that name came before it."""
    return {key: code[start:end] for key, start, end in _rust_blocks(code)}


def with_rust_tests_of(other: bytes, code: bytes) -> bytes:
    """`code`, with the tests of `other` in the place of its own."""
    wanted = rust_tests(other)
    pieces = []
    position = 0
    for key, start, end in _rust_blocks(code):
        pieces += [code[position:start], wanted.pop(key, b"")]
        position = end
    return b"".join([*pieces, code[position:], *(b"\n%s\n" % block for block in wanted.values())])


def _rust_blocks(code: bytes) -> Iterator[tuple[tuple[bytes, int], int, int]]:
    seen = Counter[bytes]()
    end = 0
    while start := RUST_TESTS.search(code, end):
        end = _end_of_item(code, start.end())
        yield (start["name"], seen[start["name"]]), start.start(), end
        seen[start["name"]] += 1


def _end_of_item(code: bytes, position: int) -> int:
    depth = 0
    for token in RUST_TOKEN.finditer(code, position):
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
        if depth == 0 and token[0] in (b"}", b";"):
            return token.end()
    return len(code)
