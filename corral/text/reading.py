"""Files as text, such that writing the text back gives the same bytes."""

import codecs
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from corral.errors import Refusal

LARGEST_EDITABLE = 20_000_000
BLOCK = 1 << 20
PAGE = 4096
SAMPLE = 8000
"""As much of a file's start as is searched for a NUL or for a declaration of its encoding."""
BOM = "\ufeff"
UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
NEWLINE = re.compile(r"\r\n|\r|\n")
STRAY_BYTE = re.compile("[\udc80-\udcff]")
"""What the error handler "surrogateescape" makes of a byte that is not UTF-8."""
DECLARATION = re.compile(
    r"""(?: (?:.*\n)?? [ \t]* (?:[#;%]|//|/\*|--|<!--) .*? coding[:=]  # Python, Ruby, Emacs and Vim
          | <\?xml [^>]* encoding \s* =
          | \s* (?=<|\{[%{#]) (?s:.*?) <meta \s [^<>]* charset \s* =  # HTML, or a template for it
          | @charset
        ) [ \t"']* ([\w-]+)""",
    re.IGNORECASE | re.VERBOSE,
)
OTHER_ENCODING = re.compile(r"(?i)(?!utf[-_]?8)(.*\d|(us-)?ascii|euc|gbk|latin|mac.?roman|(x-)?s(hift.?)?jis)")
"""Most encodings have a digit in their name. A word such as that in "# Encoding: notes" is none."""
NOT_UTF8 = "The file is not UTF-8, and \ufffd stands for each byte that could not be read"
HOW_TO_CONVERT = "To read those, run `iconv -f ENCODING -t UTF-8` on it, with GBK, SHIFT_JIS, CP1252 or the like"
# Windows lacks the first two, and only Windows has the last.
OPEN_FLAGS = sum(getattr(os, flag, 0) for flag in ("O_NONBLOCK", "O_NOFOLLOW", "O_BINARY"))


class Codec(NamedTuple):
    encoding: str
    errors: str
    """The error handler that loses nothing."""


UTF8 = Codec("utf-8", "surrogateescape")


def read_bytes(path: str | Path) -> Iterator[bytes]:
    """The blocks of a regular file. Never follows a link, and never waits on a pipe."""
    descriptor = os.open(path, OPEN_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise Refusal("It is a pipe, a socket or a device, not a regular file.")
        size = min(status.st_size + PAGE, BLOCK)  # A buffer of a whole block is slow for a small file.
        while block := os.read(descriptor, size):
            yield block
    finally:
        os.close(descriptor)


def first_bytes(path: str | Path) -> bytes:
    """The first block of a file, or nothing if it cannot be read."""
    with suppress(OSError, Refusal):
        return next(read_bytes(path), b"")
    return b""


def all_bytes(path: str | Path) -> bytes:
    """All of a file, or nothing if it cannot be read."""
    with suppress(OSError, Refusal):
        return b"".join(read_bytes(path))
    return b""


def _codec(start: bytes) -> Codec:
    """UTF-8, unless a byte order mark declares UTF-16."""
    encoding = UTF16.get(start[:2])
    if encoding and "\0" not in start[:SAMPLE].decode(encoding, "replace"):
        return Codec(encoding, "surrogatepass")
    if not encoding and b"\0" not in start[:SAMPLE]:
        return UTF8
    raise Refusal("It is a binary file (or UTF-32, or UTF-16 with no byte order mark), not text.")


def decode(data: bytes, errors: str = "strict") -> str:
    """Text that the user hands in whole, such as a prompt or a file of settings."""
    return data.decode(_codec(data).encoding, errors).removeprefix(BOM)


def read_blocks(path: str | Path) -> Iterator[str]:
    """A file of any size as the model sees it: no byte order mark, and every line ending in \\n."""
    blocks = read_bytes(path)
    first = next(blocks, b"")
    encoding = _codec(first).encoding
    second = next(blocks, b"")
    if not second:  # Most files are one block, and this is quicker than setting up a decoder.
        text = first.decode(encoding, "replace").removeprefix(BOM)
        yield text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        return
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    yield decoder.decode(first + second).removeprefix(BOM)
    yield from map(decoder.decode, blocks)
    yield decoder.decode(b"", final=True)


def read_pieces(path: str | Path) -> Iterator[str]:
    """The same in pieces that end with a line, unless a line is longer than a piece."""
    blocks = read_blocks(path)
    text = next(blocks)
    for block in blocks:
        rest, newline, after = block.partition("\n")
        yield text + rest + newline
        text = after
    yield text


@dataclass(frozen=True)
class TextFile:
    text: str
    """Without its byte order mark, and with its own line ends."""
    bom: str = ""
    codec: Codec = UTF8

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        if path.stat().st_size > LARGEST_EDITABLE:
            raise Refusal(f"The file is over {LARGEST_EDITABLE:,} bytes. Change it with a command, such as sed.")
        data = b"".join(read_bytes(path))
        codec = _codec(data)
        text = data.decode(*codec)
        return cls(text.removeprefix(BOM), BOM if text.startswith(BOM) else "", codec)

    @property
    def is_legacy(self) -> bool:
        """In an encoding that we cannot name, so only ASCII can safely be added to it."""
        return STRAY_BYTE.search(self.text) is not None

    def encode(self, text: str) -> bytes:
        """Refuses to add UTF-8 to a text that declares another encoding. A byte order mark outranks a declaration."""
        declared = None if self.bom else DECLARATION.match(shown(text[:SAMPLE]))
        if declared and OTHER_ENCODING.match(declared[1]) and not "".join(set(text) - set(self.text)).isascii():
            raise Refusal(
                f"The file declares the encoding {declared[1]}, in which new characters outside ASCII would be "
                "misread. Write them as the language's escapes, or change the declaration to UTF-8."
            )
        return (self.bom + text).encode(*self.codec)


def shown(text: str) -> str:
    """Text from a `TextFile` as the model sees it."""
    return STRAY_BYTE.sub("\ufffd", NEWLINE.sub("\n", text))


def line_end_at(text: str, position: int = 0) -> tuple[str, int]:
    """The line end to use at a place in a text, and up to where it holds. A lone CR counts only where no LF is."""
    holds_until = text.find("\n", position)
    if holds_until < 0:
        holds_until = len(text)
    newline = text.rfind("\n", 0, holds_until + 1)
    if newline < 0 and "\r" in text:
        return "\r", holds_until
    return "\r\n" if text.endswith("\r\n", 0, newline + 1) else "\n", holds_until
