"""--attach, and what is piped in: an attachment, or the prompt itself."""

import base64
import os
import select
import stat
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from corral.engine.events import Notice, Sink
from corral.engine.messages import Media, Part, Text
from corral.errors import ConfigurationError, Refusal
from corral.files.secrets import is_secret
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import Mask
from corral.task.events import Attached
from corral.text.command_output import as_on_a_terminal, shortened
from corral.text.media import LARGEST_MEDIA, media_type
from corral.text.reading import decode

STDIN = "-"
LONGEST_PROMPT = 4_000_000
STDIN_WAIT = 2
"""Seconds, for a pipe that nobody asked us to read."""
MOST_BYTES = 14_000_000
"""Of all attachments together."""
LONGEST_TEXT = 400_000
"""Characters. Of a longer one, such as a log, the ends and what failed are sent."""
NOTHING_ON_STDIN = f"Nothing came on stdin in {STDIN_WAIT} s, so it is left out. --attach - waits; </dev/null does not."


def read_prompt(given: str | None) -> str | None:
    if given == STDIN:
        data = sys.stdin.buffer.read(LONGEST_PROMPT + 1)
        if len(data) > LONGEST_PROMPT:
            raise ConfigurationError(f"The prompt is over {LONGEST_PROMPT:,} bytes. Put it in a file and name that.")
        try:
            given = decode(data)
        except ValueError:
            raise ConfigurationError(
                "The prompt on stdin is neither UTF-8 nor UTF-16 with a byte order mark. Convert it with iconv."
            ) from None
    if given is not None and not given.strip():
        raise ConfigurationError("The prompt is empty.")
    return given


def read_attachments(paths: Sequence[str], may_read_stdin: bool, emit: Sink) -> dict[str, bytes]:
    if may_read_stdin and STDIN not in paths and _is_piped(emit):
        paths = [*paths, STDIN]
    found = {}
    for path in paths:
        name = "stdin" if path == STDIN else path
        data = _read(path)
        if data:
            found[name] = data
        if len(data) > LARGEST_MEDIA or sum(map(len, found.values())) > MOST_BYTES:
            limits = f"{LARGEST_MEDIA / 1e6:g} MB each, and {MOST_BYTES / 1e6:g} MB together"
            raise ConfigurationError(f"{name} is too large: attachments may have {limits}.")
    return found


def as_parts(attachments: Mapping[str, bytes], mask: Mask, window: int, emit: Sink) -> Iterator[Part]:
    for name, data in attachments.items():
        kind = media_type(data)
        if kind:
            emit(Attached(name, kind, len(data), whole=True))
            yield Media(os.path.basename(name), kind, base64.b64encode(data).decode())
            continue
        text = as_on_a_terminal(_decoded(name, data))
        if is_secret(".", name.replace(os.sep, "/")):
            mask.learn(credentials_in(text))
        text = mask(text)
        short = shortened(text, min(LONGEST_TEXT, window * 3 // 2) // len(attachments))
        emit(Attached(name, "text/plain", len(data), whole=short == text))
        yield Text(f'<attachment name="{name}">\n{short}</attachment>', "attachment")


def _read(path: str) -> bytes:
    """At most one byte more than an attachment may have."""
    try:
        if path == STDIN:
            return sys.stdin.buffer.read(LARGEST_MEDIA + 1)
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(LARGEST_MEDIA + 1)
    except OSError as error:
        raise ConfigurationError(f"--attach {path}: {error.strerror}.") from None


def _decoded(name: str, data: bytes) -> str:
    """A diff or a log can hold a few lines in any encoding, so those are no reason to refuse it."""
    with suppress(Refusal):
        text = decode(data, "replace")
        if "\0" not in text and text.count("\ufffd") <= len(text) // 10:
            return text
    raise ConfigurationError(f"Cannot attach {name}: it is not PNG, JPEG, WebP or PDF, nor text in UTF-8 or UTF-16.")


def _is_piped(emit: Sink) -> bool:
    """A script's stdin may be a pipe that stays open and silent for ever."""
    with suppress(OSError):
        mode = os.fstat(0).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            return stat.S_ISREG(mode)
        if _has_input():
            return True
        emit(Notice(NOTHING_ON_STDIN))
    return False


def _has_input() -> bool:
    if sys.platform != "win32":
        return bool(select.select([0], [], [], STDIN_WAIT)[0])
    deadline = time.monotonic() + STDIN_WAIT
    while not os.fstat(0).st_size and time.monotonic() < deadline:
        time.sleep(0.02)
    return os.fstat(0).st_size > 0
