"""The tools that every conversation has."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from corral.engine.tools import ToolRegistry
from corral.library.arithmetic import calculator

Create = Callable[[str, str], None]
"""Writes a new file with this relative name and text, or raises FileExistsError."""


def get_current_time() -> str:
    """Return the local date and time, with its offset from UTC."""
    return datetime.now().astimezone().isoformat(sep=" ", timespec="seconds")


def save_note(create: Create, title: str, content: str) -> str:
    """Save a note as a new Markdown file. An earlier note is never overwritten.

    Args:
        title: A short title; the file is named after it.
        content: The text of the note.
    """
    stem = "-".join(re.findall(r"\w+", title.lower()))[:50] or "untitled"
    name = f"notes/{stem}.md"
    number = 1
    while True:
        with suppress(FileExistsError):
            create(name, f"# {title}\n\n{content}\n")
            return f"Saved the note as {name}."
        number += 1
        name = f"notes/{stem}-{number}.md"


def _create_in_current_folder(name: str, text: str) -> None:
    path = Path(name)
    try:
        path.parent.mkdir(exist_ok=True)
    except FileExistsError:
        raise NotADirectoryError(f"{path.parent} is not a directory") from None
    with path.open("xb") as file:
        file.write(text.encode(errors="replace"))


def register_builtin_tools(registry: ToolRegistry, create: Create = _create_in_current_folder) -> None:
    registry.register_tool(calculator)
    registry.register_tool(get_current_time)
    registry.register_tool(partial(save_note, create))
