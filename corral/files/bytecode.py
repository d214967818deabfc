"""Keep Python's cached bytecode from hiding a change."""

import glob
from contextlib import suppress
from pathlib import Path

from corral.text.reading import first_bytes


def outdate_bytecode(path: Path) -> None:
    """Python trusts a .pyc whose source has the same size and second, so one from that second is removed."""
    caches = path.parent / "__pycache__"
    if path.suffix != ".py" or caches.is_symlink():
        return
    with suppress(OSError):
        second = int(path.lstat().st_mtime)
        for cache in caches.glob(f"{glob.escape(path.stem)}.*.pyc"):
            if int.from_bytes(first_bytes(cache)[8:12], "little") == second:  # Its header has the source's time.
                cache.unlink()
