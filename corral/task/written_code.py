"""Small models write the mended function in their reply, and call no tool. This makes an edit of it."""

import re
from collections.abc import Iterator, Mapping

from corral.engine.messages import Call
from corral.text.definitions import definitions

BLOCK = re.compile(r'^(?:```\w*|<file path="[^"\n]*">)\n(.*?)^(?:```|</file>)', re.M | re.S)
LEFT_OUT = re.compile(r"(?im)^[\s#/*]*(?:\.\.\.|…)|(?:#|//).*\b(?:rest of|unchanged|existing code)")


def edits_in(reply: str, files: Mapping[str, str]) -> list[Call]:
    """An edit for each function that the reply gives anew in full, and that these files define exactly once."""
    written = {header: code for block in BLOCK.findall(reply) for header, code in _functions(block)}
    present = [(header, name, code) for name, text in files.items() for header, code in _functions(text)]
    headers = [header for header, _, _ in present]
    return [
        Call("edit_file", {"file_path": name, "old_text": old, "new_text": new})
        for header, name, old in present
        if (new := written.get(header, old)) != old and headers.count(header) == 1 and not LEFT_OUT.search(new)
    ]


def _functions(text: str) -> Iterator[tuple[str, str]]:
    """Each by its first line up to the parameters, so that indentation must agree too."""
    lines, pieces = text.split("\n"), definitions(text)[0]
    names = [piece.name for piece in pieces]
    owners = {piece.owner for piece in pieces}
    for _, end, name, _, header in pieces:
        if header is not None and name not in owners and names.count(name) == 1:  # A long one is in several pieces.
            yield lines[header].partition("(")[0], "\n".join(lines[header:end]).rstrip()
