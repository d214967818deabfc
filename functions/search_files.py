import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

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
LARGEST_SHOWN = 2_000_000
MOST_REPEATS = 1_000_000


def search_files(workspace: Workspace, pattern: str, directory: str = ".", glob: str | None = None) -> str:
    """Search files for a regular expression. A few hits come with the code around them."""
    expression = _compile(pattern)
    deadline = time.monotonic() + SEARCH_SECONDS
    shown = []
    count = 0
    room = workspace.limits.listed_characters
    notes = []
    names = _names(workspace, directory, glob)
    places = dict[str, list[int]]()
    try:
        for name in names:
            for number, line in _hits(workspace, name, expression, deadline):
                count += 1
                if room > 0:
                    places.setdefault(name, []).append(number - 1)
                    shown.append(f"{name}:{number}: {line}")
                    room -= len(shown[-1]) + 1
    except TimeoutError:
        notes.append(f"[Stopped after {SEARCH_SECONDS} s, in {name}. Simplify the pattern, or search less.]")
    if count > len(shown):
        notes.append(f"[The first {len(shown)} of {count:,} hits. Narrow the pattern, directory or glob.]")
    if count <= FEW_HITS:
        around = (_surroundings(workspace, name, lines, FEW_HITS // count) for name, lines in places.items())
        notes += fit(filter(None, around), workspace.limits.characters // 2)
    nothing = "No hits." if names or not glob else f"No file matches the glob {glob!r}."
    return "\n".join(shown + notes) or f"{nothing} Not searched: ignored, binary and secret files."


def _surroundings(workspace: Workspace, name: str, hits: list[int], share: int) -> str:
    """The definition that each hit is in, or where that is long the lines nearby. Fewer hits get more."""
    if (path := workspace.root / name).stat().st_size > LARGEST_SHOWN:
        return ""
    text = workspace.mask("".join(read_pieces(path)))
    lines = text.removesuffix("\n").split("\n")
    pieces = definitions(text)[0]
    reach = min(6 * share, 90)
    wanted = set[int]()
    for hit in hits:
        start, end, is_named = next((p[:3] for p in pieces if p.start <= hit < p.end), (hit, hit, ""))
        fits = is_named and end - start <= 2 * reach
        wanted.update(
            range(start, end) if fits else range(max(hit - min(reach, 8), 0), min(hit + min(reach, 20), len(lines)))
        )
    marked = (
        f"[from line {number + 1}]\n" * (number - 1 not in wanted) + clip(lines[number], LINE_WIDTH)
        for number in sorted(wanted)
    )
    return f'\n<file path="{name}">\n' + "\n".join(marked) + "\n</file>" if wanted - {*hits} else ""


def _compile(pattern: str) -> "Pattern[str]":
    import regex

    # The compiler writes counted repeats out in full, and has no timeout.
    if math.prod(int(count) or 1 for count in regex.findall(r"(?<!\\)\{(\d+)", pattern)) > MOST_REPEATS:
        raise Refusal("The pattern's repeat counts are too large. Use + or * instead.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise Refusal(f"That is not a regular expression: {error}. Escape ( [ . * + ? with a backslash.") from None


def _names(workspace: Workspace, directory: str, glob: str | None) -> list[str]:
    if workspace.existing(directory).is_file():
        return [workspace.name(workspace.file(directory))]
    folder = workspace.folder(directory)
    names = workspace.files(folder)
    if not glob:
        return names
    matches = matcher([glob, literal_glob(glob)])
    prefix = f"{workspace.name(folder)}/"
    return [name for name in names if matches(name) or matches(name.removeprefix(prefix))]


def _hits(workspace: Workspace, name: str, expression: "Pattern[str]", deadline: float) -> Iterator[tuple[int, str]]:
    """The number and the text of each line that matches."""
    number = 1
    counted = 0
    text = ""
    for piece in _whole_lines(f"{workspace.root}{os.sep}{name}"):
        number = number + text.count("\n", counted)
        counted = 0
        text = piece
        # Asking about secrets costs more than searching, so only a file with a hit is asked about.
        if not expression.search(text, timeout=_left(deadline)):
            continue
        if workspace.kinds.secrets.hides(name):
            return
        text = workspace.mask(text)
        for start, hit, end in _matching_lines(text, expression, deadline):
            number = number + text.count("\n", counted, start)
            counted = start
            yield number, _around(text[start:end], hit - start)


def _matching_lines(text: str, expression: "Pattern[str]", deadline: float) -> Iterator[tuple[int, int, int]]:
    """Where each such line starts, where its first match starts, and where it ends."""
    position = 0
    while position < len(text) and (match := expression.search(text, position, timeout=_left(deadline))):
        start = text.rfind("\n", 0, match.start()) + 1
        end = text.find("\n", match.start())
        if start == len(text):  # What follows the last line end is no line.
            return
        end = len(text) if end < 0 else end
        yield start, match.start(), end
        position = end + 1


def _around(line: str, column: int) -> str:
    left = max(0, min(column - LINE_WIDTH // 4, len(line) - LINE_WIDTH))
    return "…" * (left > 0) + line[left : left + LINE_WIDTH] + "…" * (left + LINE_WIDTH < len(line))


def _whole_lines(path: str) -> Iterator[str]:
    with suppress(OSError, Refusal):
        yield from read_pieces(path)


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
