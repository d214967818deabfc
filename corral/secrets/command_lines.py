"""Credentials on the command lines of other programs, which only the full level of the sandbox hides from `ps`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from corral.secrets.credentials import PASSWORD_WORD
from corral.text.reading import all_bytes

ARGUMENT = re.compile(rf"(?i)\0(?!--no-)(-[\w-]*?{PASSWORD_WORD}(?=\0[^-])|[\w.-]*?{PASSWORD_WORD}(?==)).([^\0]+)")
"""The name and the value, in `--token VALUE`, `--db-password=VALUE` or `PGPASSWORD=VALUE`."""
SHORTEST_START = 8


def credentials_of_running_programs(output: str) -> Iterator[str]:
    """Those that the output shows beside their names. Of one that `ps` has cut short, its start too."""
    if not re.search(PASSWORD_WORD, output, re.I):
        return
    running = {found for process in Path("/proc").glob("[0-9]*") for found in _credentials_of(process)}
    for name, value in running - _credentials_of(Path("/proc/self")):  # Corral's own has the prompt.
        start = output.find(value[:SHORTEST_START])
        if name in output and start >= 0:
            yield value
            yield os.path.commonprefix([value, output[start : start + len(value)]])  # noqa: RUF071


def _credentials_of(process: Path) -> set[tuple[str, str]]:
    return set(ARGUMENT.findall(os.fsdecode(all_bytes(process / "cmdline"))))
