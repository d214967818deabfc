"""Tell the model at once when it has broken a Python file."""

import warnings
from pathlib import Path

from corral.text.excerpt import clip
from corral.text.mask import Mask

LARGEST_CHECKED = 2_000_000
"""The compiler needs many times a file's size in memory."""


def syntax_error(path: Path, data: bytes, mask: Mask) -> str:
    if path.suffix not in (".py", ".pyi") or len(data) > LARGEST_CHECKED:
        return ""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "<edited>", "exec", dont_inherit=True)
    except SyntaxError as error:
        line = clip(mask(error.text or "").strip(), 200)
        return f"\nIt now has a syntax error at line {error.lineno}: {error.msg}\n{line}".rstrip()
    except (MemoryError, RecursionError, ValueError) as error:
        return f"\nPython cannot compile it: {error}"
    return ""
