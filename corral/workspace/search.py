"""The lines of a workspace's file that match a regular expression, as the model may see them."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from corral.errors import Refusal
from corral.text.excerpt import around
from corral.text.reading import read_pieces
from corral.workspace.workspace import Workspace

if TYPE_CHECKING:
    from regex import Pattern

SEARCH_SECONDS = 5
LINE_WIDTH = 200
WITHIN_A_LINE = re.compile(r"""(?:[\w .,:;=<>'"@/#*+|^$)-]|\((?!\?)|\\[bwd.()])*""")
"""A pattern that cannot look past its own line. Any other could tell of a secret nearby, by matching or not."""


class Hit(NamedTuple):
    name: str
    number: int
    """Of its line, counted from 0."""
    line: str
    column: int

    def __str__(self) -> str:
        return f"{self.name}:{self.number + 1}: {around(self.line, self.column, LINE_WIDTH)}"


def hits(workspace: Workspace, name: str, expression: "Pattern[str]", deadline: float) -> Iterator[Hit]:
    """One for each line that matches. Raises TimeoutError at the deadline."""
    lines_above = 0
    text = ""
    for piece in _readable_pieces(f"{workspace.root}/{name}"):
        lines_above += text.count("\n")
        text = piece
        # Asking about secrets costs more than searching, so only a file with a hit is asked about.
        if not expression.search(text, timeout=_seconds_left(deadline)):
            continue
        if workspace.kinds.secrets.hides(name):
            return
        lines = (hit.line for hit in _hits_in_text(name, text, lines_above, expression, deadline))
        if not WITHIN_A_LINE.fullmatch(expression.pattern) or workspace.mask.may_change(text, lines):
            text = workspace.mask(text)
        yield from _hits_in_text(name, text, lines_above, expression, deadline)


def _hits_in_text(name: str, text: str, number: int, expression: "Pattern[str]", deadline: float) -> Iterator[Hit]:
    """`number` is that of the text's first line."""
    position = 0
    while position < len(text):
        match = expression.search(text, position, timeout=_seconds_left(deadline))
        if not match:
            return
        start = text.rfind("\n", 0, match.start()) + 1
        if start == len(text):  # What follows the last line end is no line.
            return
        number += text.count("\n", position, start)
        position = text.find("\n", start) + 1 or len(text)
        yield Hit(name, number, text[start:position].removesuffix("\n"), match.start() - start)
        number += 1


def _readable_pieces(path: str) -> Iterator[str]:
    with suppress(OSError, Refusal):
        yield from read_pieces(path)


def _seconds_left(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds
