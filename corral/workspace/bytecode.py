"""Keep Python's cached bytecode from hiding a change."""

import glob
import os
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.text.reading import read_bytes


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
