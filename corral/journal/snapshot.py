"""What every path held when it was last looked at. Only a path whose stamp has changed is read again."""

import json
import zlib
from contextlib import suppress
from pathlib import Path

from corral.files.atomic import write_atomically
from corral.files.jsonl import HEADER, encoded
from corral.journal.scan import Scan
from corral.journal.stamp import UNSETTLED, Stamps, is_settled
from corral.journal.version import ABSENT, Version

Versions = dict[str, Version]


class Snapshot:
    """One that is missing or damaged is empty. A killed command's record has the checksum, to tell the two apart."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_saved = False
        self.stamps = Stamps()
        self.contents: dict[str, str] = {}
        """As the records hold them. `version` gives one its type."""
        self.checksum = 0
        with suppress(OSError, LookupError, TypeError, ValueError):
            data = path.read_bytes()
            entry = json.loads(data.partition(b"\n")[2])
            stamps = entry["stamps"]
            contents = entry.get("contents")
            if contents is None:  # Format version 1.
                stamps = [[mode, *stamp[1:]] for (mode, _), stamp in zip(entry["versions"], stamps, strict=True)]
                contents = [content for _, content in entry["versions"]]
            self.stamps = Stamps(zip(entry["paths"], map(tuple, stamps), strict=True))
            self.contents = dict(zip(entry["paths"], contents, strict=True))
            self.checksum = zlib.crc32(data)
            self._is_saved = True

    def version(self, name: str) -> Version:
        if name not in self.stamps:
            return ABSENT
        return Version.from_json([self.stamps.of(name).mode, self.contents[name]])

    def differing(self, found: Scan) -> list[str]:
        """The paths that are new, gone, or have another stamp."""
        old = self.stamps
        new = found.stamps
        if old == new:
            return []
        return [name for name, stamp in new.items() if old.get(name) != stamp] + list(old.keys() - new.keys())

    def update(self, found: Scan, versions: Versions) -> None:
        for name, version in versions.items():
            if version and name in found.stamps:
                stamp = found.stamps[name]
                ctime = found.stamps.of(name).ctime
                if ctime and not is_settled(ctime, found.started):
                    stamp = tuple(found.stamps.of(name)._replace(ctime=UNSETTLED))
                if self.stamps.get(name) != stamp or self.contents[name] != version.content:
                    self._is_saved = False
                self.stamps[name] = stamp
                self.contents[name] = version.content
            elif name in self.stamps:
                del self.stamps[name], self.contents[name]
                self._is_saved = False

    def rename(self, old: str, new: str) -> None:
        for name in [name for name in self.stamps if name == old or name.startswith(f"{old}/")]:
            moved = new + name.removeprefix(old)
            self.stamps[moved] = self.stamps.pop(name)
            self.contents[moved] = self.contents.pop(name)
            self._is_saved = False

    def save(self) -> None:
        if self._is_saved:
            return
        paths = list(self.stamps)
        entry = {"paths": paths, "stamps": list(self.stamps.values()), "contents": list(map(self.contents.get, paths))}
        data = HEADER.encode() + encoded([entry])
        write_atomically(self._path, [data])
        self.checksum = zlib.crc32(data)
        self._is_saved = True
