"""A Jupyter notebook as its cells: to read without its pictures, and to edit without touching its JSON."""

import json
import re
from contextlib import suppress
from typing import Any

from corral.errors import Refusal
from corral.text.command_output import as_on_a_terminal, shortened
from corral.text.edits import NotFound, Replacement, apply, find_replacements

SOURCE_KEY = re.compile(r'(?<!\\)"source"\s*:\s*')
LONGEST_OUTPUT = 600


def cells_of(text: str) -> list[Any] | None:
    """None if it is not a notebook after all."""
    with suppress(LookupError, RecursionError, TypeError, ValueError):
        cells = json.loads(text)["cells"]
        if all(isinstance("".join(cell["source"]) + cell["cell_type"], str) for cell in cells):
            return list(cells)
    return None


def as_cells(text: str) -> str:
    cells = cells_of(text)
    if cells is None:
        return text
    shown = []
    for number, cell in enumerate(cells, 1):
        shown.append(f"# %% cell {number}: {cell['cell_type']}\n{''.join(cell['source'])}\n")
        output = "".join(map(_output, cell.get("outputs") or ()))
        if output:
            shown.append(f"# %% its output\n{shortened(as_on_a_terminal(output), LONGEST_OUTPUT).rstrip()}\n")
    return "".join(shown)


def edit_cells(text: str, cells: list[Any], old: str, new: str, replace_all: bool) -> str:
    """Only the `source` of the cells that change is written anew."""
    only_ascii = text.isascii() and "\\u" in text
    changed = []
    position = 0
    for cell in cells:
        start, position = _place_of(cell["source"], text, position)
        with suppress(NotFound):
            source = "".join(cell["source"])
            edited = apply(source, find_replacements(source, old, new, replace_all))
            changed.append(Replacement(start, position, _as_json_like(text[start:position], edited, only_ascii)))
    if not changed:
        raise NotFound("old_text is not in any one cell.")
    if len(changed) > 1 and not replace_all:
        raise Refusal(f"old_text is in {len(changed)} cells. Quote more of the lines around it, or set replace_all.")
    for change in reversed(changed):
        text = text[: change.start] + change.text + text[change.end :]
    return text


def _place_of(source: Any, text: str, position: int) -> tuple[int, int]:
    for key in SOURCE_KEY.finditer(text, position):
        value, end = json.JSONDecoder().raw_decode(text, key.end())
        if value == source:
            return key.end(), end
    raise Refusal("The notebook's JSON is written in an unusual way. Change it with a command.")


def _as_json_like(old: str, source: str, only_ascii: bool) -> str:
    """The source as JSON, laid out as the old one was."""
    if old.startswith('"'):
        return json.dumps(source, ensure_ascii=only_ascii)
    inside = old[1:-1]
    opening = inside[: len(inside) - len(inside.lstrip())]
    closing = inside[len(inside.rstrip()) :]
    lines = (json.dumps(line, ensure_ascii=only_ascii) for line in re.findall(r".*\n|.+", source))
    return f"[{opening}{f',{opening}'.join(lines)}{closing}]"


def _output(output: Any) -> str:
    with suppress(AttributeError, TypeError):
        data = output.get("data", {})
        for kind in data:
            if kind.startswith("image/"):
                return f"[{kind}]\n"
        error = f"{output['ename']}: {output.get('evalue')}" if "ename" in output else ""
        return "".join(output.get("text") or data.get("text/plain") or error).removesuffix("\n") + "\n"
    return ""
