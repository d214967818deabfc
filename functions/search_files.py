import math
import time
from itertools import islice
from typing import TYPE_CHECKING

from corral.errors import Refusal
from corral.files.paths import matcher, with_literal_start
from corral.text.definitions import definitions
from corral.text.excerpt import clip, fit
from corral.text.reading import read_pieces
from corral.workspace.search import LINE_WIDTH, SEARCH_SECONDS, hits
from corral.workspace.workspace import Workspace

if TYPE_CHECKING:
    from regex import Pattern

FEW_HITS = 12
"""Up to this many come with the code around them."""
LARGEST_SHOWN = 2_000_000
MOST_REPEATS = 1_000_000


def search_files(
    workspace: Workspace, pattern: str, directory: str = ".", glob: str | None = None, files_only: bool = False
) -> str:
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
            for hit in islice(hits(workspace, name, expression, deadline), 1 if files_only else None):
                count += 1
                if room > 0:
                    listed_numbers.setdefault(name, []).append(hit.number)
                    listed.append(name if files_only else str(hit))
                    room -= len(listed[-1]) + 1
    except TimeoutError:
        notes.append(f"[Stopped after {SEARCH_SECONDS} s, in {name}. Simplify the pattern, or search less.]")
    if count > len(listed):
        what = "files" if files_only else "hits"
        notes.append(f"[The first {len(listed)} of {count:,} {what}. Narrow the pattern, directory or glob.]")
    if count <= FEW_HITS and not files_only:
        code = (_code_around(workspace, name, numbers, count) for name, numbers in listed_numbers.items())
        notes += fit(filter(None, code), workspace.limits.characters // 2)
    if listed or notes:
        return "\n".join(listed + notes)
    nothing = f"No file matches the glob {glob!r}." if glob and not names else "No hits."
    return f"{nothing} Not searched: ignored, binary and secret files."


def _code_around(workspace: Workspace, name: str, numbers: list[int], hits_in_all_files: int) -> str:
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
    for hit in numbers:
        around = range(max(hit - min(reach, 8), 0), min(hit + min(reach, 20), len(lines)))
        for definition in short_definitions:
            if definition.start <= hit < definition.end:
                around = range(definition.start, definition.end)
        wanted.update(around)
    if wanted.issubset(numbers):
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
    matches = matcher([with_literal_start(glob, folder, workspace.root)])
    prefix = f"{workspace.name(folder)}/"
    return [name for name in names if matches(name) or matches(name.removeprefix(prefix))]
