"""A SQLite database and its side files are one unit: an old file under a new log is corrupt."""

import os
from contextlib import suppress

from corral.errors import Refusal
from corral.text.reading import read_bytes

SIDE_FILE_SUFFIXES = ("wal", "shm", "journal")


def unit_of(name: str) -> tuple[str, ...]:
    """The names of the database and its side files, if this were one of them. The database is first."""
    stem, dash, ending = name.rpartition("-")
    database = stem if dash and ending in SIDE_FILE_SUFFIXES else name
    return database, *(f"{database}-{suffix}" for suffix in SIDE_FILE_SUFFIXES)


def is_text(path: str) -> bool:
    """A text file is no part of a database, whatever its name."""
    with suppress(OSError, Refusal):
        return b"\0" not in next(read_bytes(path), b"\0")
    return False


def is_in_use(path: str) -> bool:
    """A program that has a database open in WAL mode holds a lock on it."""
    if not hasattr(os, "lockf"):
        return False
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            os.lockf(descriptor, os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            return True
        finally:
            os.close(descriptor)
    return False
