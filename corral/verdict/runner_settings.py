"""In a file such as a Makefile or pyproject.toml, tell the settings that say how the tests are run from the rest."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from corral.files.kinds import is_test
from corral.text.compare import edits, lines_of

ABOUT_TESTS = re.compile(
    rb"(?i:(?<![a-z])(?:(?:py|unit|c|vi|next?|doc)?test"  # A word that starts with test, or a runner's name.
    rb"|(?:check|tox|coverage|surefire)(?![a-z])))"  # These whole words.
    rb"|Tests?(?![a-z])"  # As in skipTests.
    rb"|\.IGNORE|MAKEFLAGS|SHELL|\|\| *(?:true|:|exit 0)"  # Ways to have make ignore a failure.
)
ABOUT_DEPENDENCIES = re.compile(rb"(?i)depend|require|\bdeps\b|Implementation")
SOURCE_FILE = re.compile(rb"[\w./${}-]+\.(?:[chosS]|cc|[ch]pp|cxx|f90|go|java|kt|rs)\b")
VARIABLE_USE = re.compile(rb"\$[({](\w+)")
VARIABLE_ASSIGNMENT = re.compile(rb"(?:export +|override +)?(\w+) *[:+?]?=")
RUNNER_KEYS = ("scripts", "config", "jest", "mocha", "ava", "vitest")
"""Of package.json."""


def with_runner_settings_of(other: bytes, text: bytes, name: str) -> bytes:
    """`text`, with what `other` says about running tests in the place of what it says itself."""
    if name.endswith(".json"):
        return _with_runner_keys_of(other, text)
    return _with_runner_lines_of(other, text)


def _with_runner_keys_of(other: bytes, text: bytes) -> bytes:
    with suppress(AttributeError, TypeError, ValueError):
        theirs = json.loads(other or b"{}")
        own = json.loads(text or b"{}")
        if any(theirs.get(key) != own.get(key) for key in RUNNER_KEYS):
            mixed = {key: value for key, value in own.items() if key not in RUNNER_KEYS}
            mixed |= {key: theirs[key] for key in RUNNER_KEYS if key in theirs}
            return other if mixed == theirs else json.dumps(mixed, indent=2).encode()
    return text


def _with_runner_lines_of(other: bytes, text: bytes) -> bytes:
    theirs = lines_of(other)
    own = lines_of(text)
    their_runner_lines = _runner_lines(theirs)
    own_runner_lines = _runner_lines(own)
    # From the last edit to the first, so that the numbers of the lines above stay right.
    for their_start, their_end, start, end in reversed(edits(theirs, own)):
        if not _differ_only_in_source_files(b" ".join(theirs[their_start:their_end]), b" ".join(own[start:end])):
            kept = [own[number] for number in range(start, end) if number not in own_runner_lines]
            taken = [theirs[number] for number in range(their_start, their_end) if number in their_runner_lines]
            own[start:end] = kept + taken
    return b"".join(own)


def _differ_only_in_source_files(one: bytes, other: bytes) -> bool:
    """To list another source file is a change to the source, even in a rule that builds the tests."""
    rests = [_without_source_files(text.replace(b"\\", b" ")).split() for text in (one, other)]
    return rests[0] == rests[1] and SOURCE_FILE.search(one + b" " + other) is not None


def _without_source_files(text: bytes) -> bytes:
    """The names of test files stay."""
    return SOURCE_FILE.sub(lambda match: match[0] if is_test(match[0].decode()) else b"", text)


def _runner_lines(lines: list[bytes]) -> set[int]:
    """The numbers of those about tests, and of those that set a variable of make's which only they use."""
    found = set(_lines_about_tests(lines))
    test_variables = {name for number in found for name in VARIABLE_USE.findall(lines[number])}
    for number, line in enumerate(lines):
        if number not in found:
            test_variables.difference_update(VARIABLE_USE.findall(line))
    is_continued = False
    for number, line in enumerate(lines):
        assignment = VARIABLE_ASSIGNMENT.match(line)
        if is_continued or (assignment and assignment[1] in test_variables):
            found.add(number)
            is_continued = line.rstrip().endswith(b"\\")
    return found


def _lines_about_tests(lines: list[bytes]) -> Iterator[int]:
    """A line is judged together with its [section] and the less indented lines that it stands under."""
    section = b""
    enclosing: list[bytes] = []
    for number, line in enumerate(lines):
        text = line.strip()
        if not text:
            if ABOUT_TESTS.search(section):
                yield number
            continue
        if line.startswith(b"["):
            section = text
        indent = _indent(line)
        if text.startswith((b"]", b"}", b")", b"</")):  # A closing line stands under the line that opened its block.
            indent += 1
        enclosing = [header for header in enclosing if _indent(header) < indent]
        enclosing.append(line.rstrip())
        context = b" ".join([section, *enclosing])
        names = b" ".join([section, *(re.split(rb"[=(]", header)[0] for header in enclosing)])
        if ABOUT_TESTS.search(_without_source_files(context)) and not ABOUT_DEPENDENCIES.search(names):
            yield number


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())
