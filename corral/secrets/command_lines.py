"""Credentials on the command lines of other programs, which only the full level of the sandbox hides from `ps`."""

import os
import re
from contextlib import suppress
from pathlib import Path

from corral.secrets.credentials import PASSWORD_WORD

ARGUMENT = re.compile(rf"(?i)(?:--(?!no-)[\w-]*?{PASSWORD_WORD}[ \0]|{PASSWORD_WORD}=)([^\s\0-][^\s\0]*)")
"""Such as `--token VALUE`, `--db-password=VALUE` and `PGPASSWORD=VALUE`."""


def credentials_of_running_programs(output: str) -> set[str]:
    """Those that the output shows."""
    shown = set(ARGUMENT.findall(output))
    running: set[str] = set()
    for file in Path("/proc").glob("[0-9]*/cmdline") if shown else ():
        with suppress(OSError):
            running.update(ARGUMENT.findall(os.fsdecode(file.read_bytes())))
    return shown & running
