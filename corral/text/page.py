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
    """Whether the file goes on."""
    is_line_cut: bool
    """Its only line did not fit."""


def read_page(blocks: Iterator[str], first: int, last: int | None, limit: int) -> Page:
    """Lines `first` to `last`, counted from 1, or as many of them as fit in `limit` characters."""
    read = ""
    for block in _from_line(blocks, first):
        read += block
        if len(read) > limit:
            break
    text = read
    if last is not None and read.count("\n") > last - first:
        text = read.removesuffix(read.split("\n", last - first + 1)[-1])
    is_line_cut = len(text) > limit and "\n" not in text[:limit]
    if len(text) > limit:
        text = text[: text.rfind("\n", 0, limit) + 1 or limit]
    return Page(text, first + text.removesuffix("\n").count("\n"), len(text) < len(read), is_line_cut)


def _from_line(blocks: Iterator[str], first: int) -> Iterator[str]:
    lines_passed = 0
    last_block = "\n"
    for block in blocks:
        to_skip = first - 1 - lines_passed
        lines_passed += block.count("\n")
        last_block = block or last_block
        if lines_passed < first - 1:
            continue
        rest = block.split("\n", to_skip)[-1]
        if rest or first == 1:  # An empty file has a first line too.
            yield rest
            yield from blocks
            return
    if not last_block.endswith("\n"):
        lines_passed += 1
    raise Refusal(f"The file has only {lines_passed} lines.")
