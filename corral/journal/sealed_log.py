"""A file that is only added to, and beside it a seal with its length and checksum.

An entry counts once the seal covers it. So a kill leaves a whole log, and one that was cut short is known to be.
"""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from corral.files.jsonl import HEADER, encoded, read_lines, saving
from corral.journal.seal import Seal

LOG = "journal.jsonl"
Entry = dict[str, Any]


class SealedLog:
    def __init__(self, folder: Path) -> None:
        self._path = folder / LOG
        self.seal = Seal.read(folder)

    def read(self) -> tuple[list[Entry], bool]:
        """The entries that can be read, and whether they are all that were written."""
        seal = self.seal
        with suppress(OSError):
            data = self._path.read_bytes()[: seal.length]
            if data and len(data) == seal.length and zlib.crc32(data) == seal.checksum:
                return [json.loads(line) for line in data.split(b"\n")[1:]], True
        return list(read_lines(self._path)), False

    def append(self, entries: Sequence[Entry] = (), **seal_fields: Any) -> None:
        """The entries and the seal's new fields take effect together, or not at all."""
        start = self.seal.length
        data = encoded(entries)
        if start == 0:
            data = HEADER.encode() + data
        seal = replace(
            self.seal, length=start + len(data), checksum=zlib.crc32(data, self.seal.checksum), **seal_fields
        )
        with saving():
            if data:
                self._path.touch(0o600)
                with self._path.open("r+b") as file:
                    file.seek(start)
                    file.write(data)
                    file.truncate()
            seal.write(self._path.parent)
        self.seal = seal
