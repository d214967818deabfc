"""A file that is only added to, and beside it a seal with its length and checksum.

An entry counts once the seal covers it. So a kill leaves a whole log, and one that was cut short is known to be.
"""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from corral.files.jsonl import HEADER, encoded, read_lines, saving, write_lines

LOG = "journal.jsonl"
SEAL = "seal.jsonl"


def read_seal(folder: Path) -> dict[str, Any]:
    """It also has the few facts about a run that must be quick to read. Empty if it is missing or damaged."""
    return next((entry for entry in read_lines(folder / SEAL) if "length" in entry), {})


class SealedLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.seal = read_seal(folder)

    def read(self) -> tuple[list[dict[str, Any]], bool]:
        """The entries that can be read, and whether they are all that were written."""
        with suppress(OSError, KeyError):
            data = (self._folder / LOG).read_bytes()[: self.seal["length"]]
            if (len(data), zlib.crc32(data)) == (self.seal["length"], self.seal["checksum"]):
                return [json.loads(line) for line in data.split(b"\n")[1:]], True
        return list(read_lines(self._folder / LOG)), False

    def commit(self, entries: Sequence[dict[str, Any]] = (), **facts: Any) -> None:
        length = self.seal.get("length", 0)
        checksum = self.seal.get("checksum", 0)
        data = (b"" if length else HEADER.encode()) + encoded(entries)
        seal = self.seal | facts | {"length": length + len(data), "checksum": zlib.crc32(data, checksum)}
        with saving():
            if data:
                (self._folder / LOG).touch(0o600)
                with (self._folder / LOG).open("r+b") as file:
                    file.seek(length)
                    file.write(data)
                    file.truncate()
            write_lines(self._folder / SEAL, [seal])
        self.seal = seal
