"""What every path held when it was last looked at. Only a path whose stamp has moved is read again."""

import os
import stat
from collections.abc import Callable, Container
from pathlib import Path

from corral.journal.changes import Change
from corral.journal.jsonl import read_lines, write_lines
from corral.journal.scan import Scan, Stamp
from corral.journal.store import Store, Version, version_at
from corral.workspace.tree import Access

DISTRUSTED: Stamp = (0, 0, 0, 0, 0)
SECOND = 10**9

Keep = Callable[[str, str], str]
"""Gives the digest of a file from its name and path, and may store it on the way."""


class Snapshot:
    def __init__(self, root: Path, path: Path) -> None:
        self._root, self._path = root, path
        self.stamps: dict[str, Stamp] = {}
        self.versions: dict[str, Version] = {}
        self._saved = True
        for entry in read_lines(path):
            self.stamps = dict(zip(entry["paths"], map(tuple, entry["stamps"]), strict=True))
            self.versions = dict(zip(entry["paths"], map(Version._make, entry["versions"]), strict=True))

    def not_in(self, store: Store) -> set[str]:
        """The files whose content the store does not hold."""
        held = store.digests
        return {name for name, (mode, content) in self.versions.items() if content not in held and stat.S_ISREG(mode)}

    def compare(self, scan: Scan, access: Access, keep: Keep, again: Container[str] = ()) -> list[Change]:
        """Read each path whose stamp has moved, and those named in `again`."""
        old = self.stamps
        gone = [Change(name, self.versions[name], None) for name in old.keys() - scan.stamps.keys()]
        return gone + [
            Change(name, self.versions.get(name), self._read(name, stamp[0], access, keep))
            for name, stamp in scan.stamps.items()
            if old.get(name) != stamp or name in again
        ]

    def update(self, scan: Scan, found: list[Change]) -> None:
        for name, before, after in found:
            old = self.stamps.pop(name, None)
            if after is None:
                self.versions.pop(name, None)
            else:
                stamp = scan.stamps[name]
                self.versions[name] = after
                self.stamps[name] = stamp if _settled(stamp[4], scan.started) else DISTRUSTED
            self._saved &= before == after and old == self.stamps.get(name)

    def save(self) -> None:
        if not self._saved:
            paths = list(self.versions)
            entry = {
                "paths": paths,
                "stamps": [self.stamps.get(name, DISTRUSTED) for name in paths],
                "versions": list(self.versions.values()),
            }
            write_lines(self._path, [entry])
            self._saved = True

    def _read(self, name: str, mode: int, access: Access, keep: Keep) -> Version | None:
        if stat.S_ISDIR(mode):
            return Version(mode)
        path = os.path.join(self._root, name)
        if not mode & stat.S_IRUSR:
            access.grant(path, stat.S_IRUSR)
        version = version_at(path, lambda path: keep(name, path))
        return version and version._replace(mode=mode)


def _settled(changed_at: int, scanned_at: int) -> bool:
    """A file can change again within one tick of the file system's clock, and keep its stamp."""
    tick = 2 * SECOND if changed_at % SECOND == 0 else SECOND // 50
    return changed_at < scanned_at - tick
