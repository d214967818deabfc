import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from corral.errors import Refusal
from corral.files.paths import literal_glob, matcher
from corral.text.definitions import definitions
from corral.text.excerpt import clip, fit
from corral.text.reading import read_pieces
from corral.workspace.workspace import Workspace

if TYPE_CHECKING:
    from regex import Pattern

SEARCH_SECONDS = 5
LINE_WIDTH = 200
FEW_HITS = 12
"""Up to this many come with the code around them."""
LARGEST_SHOWN = 2_000_000
MOST_REPEATS = 1_000_000


class Hit(NamedTuple):
    number: int
    """Of its line, counted from 0."""
    excerpt: str


def search_files(workspace: Workspace, pattern: str, directory: str = ".", glob: str | None = None) -> str:
    """Search files for a regular expression. A few hits come with the code around them."""
    expression = _compile(pattern)
    deadline = time.monotonic() + SEARCH_SECONDS
    names = _files_to_search(workspace, directory, glob)
    room = workspace.limits.listed_characters
    count = 0
    listed = []
    listed_numbers: dict[str, list[int]] = {}
    notes = []
    try:
        for name in names:
            for hit in _hits(workspace, name, expression, deadline):
                count += 1
                if room > 0:
                    listed_numbers.setdefault(name, []).append(hit.number)
                    listed.append(f"{name}:{hit.number + 1}: {hit.excerpt}")
                    room -= len(listed[-1]) + 1
    except TimeoutError:
        notes.append(f"[Stopped after {SEARCH_SECONDS} s, in {name}. Simplify the pattern, or search less.]")
    if count > len(listed):
        notes.append(f"[The first {len(listed)} of {count:,} hits. Narrow the pattern, directory or glob.]")
    if count <= FEW_HITS:
        code = (_code_around(workspace, name, numbers, count) for name, numbers in listed_numbers.items())
        notes += fit(filter(None, code), workspace.limits.characters // 2)
    if listed or notes:
        return "\n".join(listed + notes)
    nothing = f"No file matches the glob {glob!r}." if glob and not names else "No hits."
    return f"{nothing} Not searched: ignored, binary and secret files."


def _code_around(workspace: Workspace, name: str, hits: list[int], hits_in_all_files: int) -> str:
    """The definition that each hit is in, or where that is long the lines nearby. Fewer hits get more."""
    path = workspace.root / name
    if path.stat().st_size > LARGEST_SHOWN:
        return ""
    text = workspace.mask("".join(read_pieces(path)))
    lines = text.removesuffix("\n").split("\n")
    pieces, _ = definitions(text)
    reach = 6 * (FEW_HITS // hits_in_all_files)
    short_definitions = [piece for piece in pieces if piece.name and piece.end - piece.start <= 2 * reach]
    wanted: set[int] = set()
    for hit in hits:
        around = range(max(hit - min(reach, 8), 0), min(hit + min(reach, 20), len(lines)))
        for definition in short_definitions:
            if definition.start <= hit < definition.end:
                around = range(definition.start, definition.end)
        wanted.update(around)
    if wanted.issubset(hits):
        return ""
    code = ""
    for number in sorted(wanted):
        if number - 1 not in wanted:
            code += f"[from line {number + 1}]\n"
        code += clip(lines[number], LINE_WIDTH) + "\n"
    return f'\n<file path="{name}">\n{code}</file>'


def _compile(pattern: str) -> "Pattern[str]":
    import regex

    # The compiler writes counted repeats out in full, and has no timeout.
    if math.prod(int(count) or 1 for count in regex.findall(r"(?<!\\)\{(\d+)", pattern)) > MOST_REPEATS:
        raise Refusal("The pattern's repeat counts are too large. Use + or * instead.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise Refusal(f"That is not a regular expression: {error}. Escape ( [ . * + ? with a backslash.") from None


def _files_to_search(workspace: Workspace, directory: str, glob: str | None) -> list[str]:
    if workspace.existing(directory).is_file():
        return [workspace.name(workspace.file(directory))]
    folder = workspace.folder(directory)
    names = workspace.files(folder)
    if not glob:
        return names
    matches = matcher([glob, literal_glob(glob)])
    prefix = f"{workspace.name(folder)}/"
    return [name for name in names if matches(name) or matches(name.removeprefix(prefix))]


def _hits(workspace: Workspace, name: str, expression: "Pattern[str]", deadline: float) -> Iterator[Hit]:
    """One for each line that matches."""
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
        text = workspace.mask(text)
        yield from _hits_in_text(text, lines_above, expression, deadline)


def _hits_in_text(text: str, number: int, expression: "Pattern[str]", deadline: float) -> Iterator[Hit]:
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
        yield Hit(number, _excerpt(text[start:position].removesuffix("\n"), match.start() - start))
        number += 1


def _excerpt(line: str, column: int) -> str:
    """Of a long line, the part around this column."""
    start = max(0, min(column - LINE_WIDTH // 4, len(line) - LINE_WIDTH))
    end = start + LINE_WIDTH
    opening = "…" if start > 0 else ""
    closing = "…" if end < len(line) else ""
    return opening + line[start:end] + closing


def _readable_pieces(path: str) -> Iterator[str]:
    with suppress(OSError, Refusal):
        yield from read_pieces(path)


def _seconds_left(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds
