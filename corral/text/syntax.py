"""Tell the model at once when it has broken a file of Python, JSON or TOML."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path

from corral.text.excerpt import clip

LARGEST_CHECKED = 2_000_000
"""The compiler needs many times a file's size in memory."""


def syntax_error(path: Path, before: bytes, after: bytes, mask: Callable[[str], str]) -> str:
    """Some files that are called JSON have comments, so one that was not valid before is not checked."""
    if len(after) > LARGEST_CHECKED and path.suffix != ".ipynb":
        return ""
    if path.suffix in (".py", ".pyi"):
        return _python_error(after, mask)
    problem = _data_error(path.suffix, after)
    if not problem or (before and _data_error(path.suffix, before)):
        return ""
    return f"\nIt is no longer valid: {problem}"


def _python_error(data: bytes, mask: Callable[[str], str]) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "<edited>", "exec", dont_inherit=True)
    except SyntaxError as error:
        line = clip(mask(error.text or "").strip(), 200)
        return f"\nIt now has a syntax error at line {error.lineno}: {error.msg}\n{line}".rstrip()
    except (MemoryError, RecursionError, ValueError) as error:
        return f"\nPython cannot compile it: {error}"
    return ""


def _data_error(suffix: str, data: bytes) -> str:
    try:
        if suffix in (".json", ".ipynb"):
            json.loads(data)
        elif suffix == ".toml":
            import tomllib

            tomllib.loads(data.decode("utf-8-sig"))
    except (RecursionError, ValueError) as error:
        return str(error)
    return ""
