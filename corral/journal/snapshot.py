"""What every path held when it was last looked at. Only a path whose stamp has moved is read again."""

import json
import stat
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from corral.files.atomic import write_atomically
from corral.files.jsonl import HEADER, encoded
from corral.journal.scan import Scan, Stamp, is_settled
from corral.journal.store import Version


class Snapshot:
    """One that is missing or damaged is empty. A killed command's record has the checksum, to tell the two apart."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_saved = False
        self.stamps: dict[str, Stamp] = {}
        self.contents: dict[str, str] = {}
        self.checksum = 0
        with suppress(OSError, LookupError, TypeError, ValueError):
            data = path.read_bytes()
            entry = json.loads(data.partition(b"\n")[2])
            stamps = entry["stamps"]
            contents = entry.get("contents")
            if contents is None:  # Version 1.
                stamps = [[mode, *stamp[1:]] for (mode, _), stamp in zip(entry["versions"], stamps, strict=True)]
                contents = [content for _, content in entry["versions"]]
            self.stamps = dict(zip(entry["paths"], map(tuple, stamps), strict=True))
            self.contents = dict(zip(entry["paths"], contents, strict=True))
            self.checksum = zlib.crc32(data)
            self._is_saved = True

    def version(self, name: str) -> Version | None:
        return Version(self.stamps[name][0], self.contents[name]) if name in self.stamps else None

    def files(self) -> Iterable[tuple[str, str]]:
        """The name and the key of each regular file."""
        return ((name, self.contents[name]) for name, stamp in self.stamps.items() if stat.S_ISREG(stamp[0]))

    def differing(self, found: Scan) -> list[str]:
        """The paths that are new, gone, or have another stamp."""
        old = self.stamps
        new = found.stamps
        if old == new:
            return []
        return [name for name, stamp in new.items() if old.get(name) != stamp] + [*(old.keys() - new.keys())]

    def update(self, found: Scan, versions: Mapping[str, Version | None]) -> None:
        for name, version in versions.items():
            if version is None or name not in found.stamps:
                self._is_saved &= self.stamps.pop(name, None) is None
                self.contents.pop(name, None)
                continue
            stamp = found.stamps[name]
            if stamp[4] and not is_settled(stamp[4], found.started):
                stamp = (*stamp[:4], -1)  # It matches no scan, so the file is read again next time.
            if self._is_saved:
                self._is_saved = (self.stamps.get(name), self.contents.get(name)) == (stamp, version.content)
            self.stamps[name] = stamp
            self.contents[name] = version.content

    def rename(self, old: str, new: str) -> None:
        for name in [name for name in self.stamps if name == old or name.startswith(f"{old}/")]:
            moved = new + name[len(old) :]
            self.stamps[moved] = self.stamps.pop(name)
            self.contents[moved] = self.contents.pop(name)
            self._is_saved = False

    def save(self) -> None:
        if not self._is_saved:
            paths = list(self.stamps)
            entry = {"paths": paths, "stamps": [*self.stamps.values()], "contents": [*map(self.contents.get, paths)]}
            data = HEADER.encode() + encoded([entry])
            write_atomically(self._path, [data])
            self.checksum = zlib.crc32(data)
            self._is_saved = True
