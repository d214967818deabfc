"""Some lines of a file of any size, in constant memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from corral.errors import Refusal


@dataclass(frozen=True)
class Page:
    text: str
    last: int
    """The number of its last line."""
    more: bool
    torn: bool
    """Its only line did not fit."""


def read_page(blocks: Iterator[str], first: int, last: int | None, limit: int) -> Page:
    ahead = ""
    for block in _from_line(blocks, first):
        ahead += block
        if len(ahead) > limit:
            break
    text = ahead
    if last is not None and ahead.count("\n") > last - first:
        text = ahead.removesuffix(ahead.split("\n", last - first + 1)[-1])
    torn = len(text) > limit and "\n" not in text[:limit]
    if len(text) > limit:
        text = text[:limit] if torn else text[: text.rindex("\n", 0, limit) + 1]
    return Page(text, first + text.removesuffix("\n").count("\n"), len(text) < len(ahead), torn)


def _from_line(blocks: Iterator[str], first: int) -> Iterator[str]:
    line = 1
    unfinished = False
    for block in blocks:
        ends = block.count("\n")
        if line + ends >= first and ((rest := block.split("\n", first - line)[-1]) or first == 1):
            yield rest
            yield from blocks
            return
        line += ends
        unfinished = not block.endswith("\n") if block else unfinished
    raise Refusal(f"The file has only {line - 1 + unfinished} lines.")
