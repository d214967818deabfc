"""Learn how each stage of a command's last pipeline ended, and change nothing of what the command does."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from corral.text.reading import first_bytes

STATUS_FILE = ".pipeline-status"
ENDED_BY_SIGPIPE = 141


def reporting_its_stages(command: str, folder: Path) -> str:
    """The command, leaving a file in `folder`. The trap shares its first line, so lines keep their numbers."""
    report = f'{{ echo "${{PIPESTATUS[@]}}" > {shlex.quote(str(folder / STATUS_FILE))} || :; }} 2>/dev/null'
    return f"trap {shlex.quote(report)} EXIT; {command}"


def failed_stage(folder: Path) -> int | None:
    """The first failure before the last stage. A stage whose reader had seen enough has not failed."""
    codes = [int(code) for code in re.findall(rb"\d{1,3}", first_bytes(folder / STATUS_FILE))]
    with suppress(OSError):
        (folder / STATUS_FILE).unlink()
    return next((code for code in codes[:-1] if code not in (0, ENDED_BY_SIGPIPE)), None)
