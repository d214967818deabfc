"""Versioned JSON Lines files, in which all records are kept."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from corral.errors import StateError
from corral.files.atomic import write_atomically

VERSION = 3
HEADER = json.dumps({"version": VERSION})


@contextmanager
def saving() -> Iterator[None]:
    """Turn a failure to keep records into the error that stops a run."""
    try:
        yield
    except OSError as error:
        raise StateError(
            f"Cannot keep the records that undo needs ({error}). Stopped before any change that could "
            "not be undone. Free some space, or set XDG_STATE_HOME."
        ) from error


def append_lines(path: Path, entries: Sequence[dict[str, Any]]) -> None:
    """Each entry starts a new line, so one that is cut short spoils no other."""
    with saving():
        if not path.exists():
            write_lines(path, [])
        with path.open("ab") as file:
            file.write(encoded(entries))


def write_lines(path: Path, entries: Sequence[dict[str, Any]]) -> None:
    write_atomically(path, [HEADER.encode(), encoded(entries)])


def encoded(entries: Sequence[dict[str, Any]]) -> bytes:
    return "".join("\n" + json.dumps(entry) for entry in entries).encode()


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    with saving(), suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            try:
                entry = json.loads(line)
            except ValueError:  # Cut short by a kill or a full disk, so what it records never took place.
                continue
            if not isinstance(entry, dict):
                continue
            if entry.get("version", VERSION) not in range(1, VERSION + 1):
                raise StateError(f"{path} has format version {entry['version']}. Upgrade Corral to open it.")
            if "version" not in entry:
                yield entry
