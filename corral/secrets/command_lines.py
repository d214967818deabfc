"""Credentials on the command lines of other programs, which only the full level of the sandbox hides from `ps`."""

import os
import re
from pathlib import Path

from corral.secrets.credentials import PASSWORD_WORD
from corral.text.reading import all_bytes

ARGUMENT = re.compile(rf"(?i)(?:--(?!no-)[\w-]*?{PASSWORD_WORD}[ \0]|{PASSWORD_WORD}=)([^\s\0-][^\s\0]*)")
"""Such as `--token VALUE`, `--db-password=VALUE` and `PGPASSWORD=VALUE`."""


def credentials_of_running_programs(output: str) -> set[str]:
    """Those that the output shows. Corral's own command line has the prompt, whose words are no credentials."""
    shown = set(ARGUMENT.findall(output))
    if not shown:
        return shown
    running = {value for process in Path("/proc").glob("[0-9]*") for value in _credentials_of(process)}
    return (shown & running) - _credentials_of(Path("/proc/self"))


def _credentials_of(process: Path) -> set[str]:
    return set(ARGUMENT.findall(os.fsdecode(all_bytes(process / "cmdline"))))
