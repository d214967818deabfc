"""Rust keeps tests inside its source files. This finds them, and exchanges them between two versions of a file."""

import re
from collections import Counter

RUST_TESTS = re.compile(
    rb"^(?:[ \t]*(?:#\[|///).*\n){0,20}?"  # Its other attributes, and its documentation.
    rb"(?P<indent>[ \t]+)?#\[(?:cfg\((?:all\()?test\b[^\]\n]*|test)\]"  # #[cfg(test)] or #[test].
    rb"\s*(?:(?:#\[|//).*\n\s*)*"  # More attributes, and comments.
    # A module, or a function that is not indented.
    rb"(?:pub(?:\(\w+\))?\s+)?(?P<name>(?(indent)mod|(?:mod|fn))\s+\w+)",
    re.M,
)
RUST_TOKEN = re.compile(
    rb"[][{};]"
    rb"""|\b[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'\\?.'"""  # A raw string, a string or a character.
    rb"|//[^\n]*|/\*.*?\*/",
    re.S,
)
"""Brackets, and the literals and comments in which one does not count."""


def rust_tests(code: bytes) -> dict[bytes, bytes]:
    """Each block of tests, under a name that finds it again in another version of the file."""
    return {name: code[block] for name, block in _blocks(code).items()}


def with_rust_tests_of(other: bytes, code: bytes) -> bytes:
    """`code`, with the tests of `other` in the place of its own."""
    wanted = rust_tests(other)
    pieces = []
    position = 0
    for name, block in _blocks(code).items():
        pieces += [code[position : block.start], wanted.pop(name, b"")]
        position = block.stop
    pieces.append(code[position:])
    pieces += [b"\n%s\n" % tests for tests in wanted.values()]
    return b"".join(pieces)


def _blocks(code: bytes) -> dict[bytes, slice]:
    """Two blocks can have one name, so each name gets a count."""
    blocks = {}
    counts = Counter[bytes]()
    header = RUST_TESTS.search(code)
    while header:
        name = header["name"]
        counts[name] += 1
        end = _end_of_item(code, header.end())
        blocks[b"%s %d" % (name, counts[name])] = slice(header.start(), end)
        header = RUST_TESTS.search(code, end)
    return blocks


def _end_of_item(code: bytes, position: int) -> int:
    depth = 0
    for token in RUST_TOKEN.finditer(code, position):
        if token[0] in (b"{", b"["):
            depth += 1
        elif token[0] in (b"}", b"]"):
            depth -= 1
        if depth == 0 and token[0] in (b"}", b";"):
            return token.end()
    return len(code)
