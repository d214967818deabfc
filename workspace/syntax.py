"""Tell the model at once when it has broken a Python file, and keep stale bytecode from hiding a change."""

import glob
import os
import warnings
from contextlib import suppress
from pathlib import Path

from workspace.errors import Refusal
from workspace.excerpt import clip
from workspace.text import read_bytes

LARGEST_CHECKED = 2_000_000
"""The compiler needs many times a file's size in memory."""


def syntax_error(path: Path, data: bytes) -> str:
    if path.suffix not in (".py", ".pyi") or len(data) > LARGEST_CHECKED:
        return ""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "<edited>", "exec", dont_inherit=True)
    except SyntaxError as error:
        line = clip((error.text or "").strip(), 200)
        return f"\nIt now has a syntax error at line {error.lineno}: {error.msg}\n{line}".rstrip()
    except (MemoryError, RecursionError, ValueError) as error:
        return f"\nPython cannot compile it: {error}"
    return ""


def outdate_bytecode(path: Path) -> None:
    """Python trusts a .pyc whose source has the same size and second. Move such a source on a second."""
    if path.suffix != ".py":
        return
    with suppress(OSError, Refusal):
        status = path.lstat()
        caches = path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc")
        compiled = {int.from_bytes(next(read_bytes(cache), b"")[8:12], "little") for cache in caches}
        if int(status.st_mtime) in compiled and not path.is_symlink():
            os.utime(path, (status.st_atime, max(compiled) + 1))
