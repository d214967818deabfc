"""Tell what a killed command did from what the user has done since it died."""

import os
import stat
from contextlib import suppress
from os.path import basename, dirname
from pathlib import Path

from corral.journal.changes import Change
from corral.journal.scan import Scan
from corral.journal.snapshot import Snapshot
from corral.journal.version import UNKNOWN, InodeKey, Version


def changed_since(died_at: int, path: Path) -> bool:
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and status.st_mtime_ns <= died_at:
            # The journal's own hard link moves a file's ctime too, but neither its mtime nor its folder's ctime.
            return min(status.st_ctime_ns, os.lstat(path.parent).st_ctime_ns) > died_at
        return status.st_ctime_ns > died_at
    return False


def follow_renames(died_at: int, root: Path, snapshot: Snapshot, found: Scan) -> None:
    """Make the user's renames in the snapshot too, so that they do not count as the command's changes."""
    stamps = snapshot.stamps
    gone = {InodeKey.of(stamps.of(name)): name for name in stamps if name not in found.stamps and stamps.of(name).inode}
    renames = set()
    for new in found.stamps.keys() - stamps.keys():
        old = gone.get(InodeKey.of(found.stamps.of(new)))
        if not old:
            continue
        # Go up to the folder that was renamed, because only its own ctime has moved.
        while basename(old) == basename(new) and "/" in old and "/" in new:
            if dirname(old) in found.stamps or dirname(new) in stamps:
                break
            old = dirname(old)
            new = dirname(new)
        renames.add((old, new))
    for old, new in sorted(renames, reverse=True):
        if changed_since(died_at, root / new):
            snapshot.rename(old, new)


def without_later_work(changes: list[Change], changed_later: set[str]) -> list[Change]:
    """A later creation or deletion is the user's alone. A later modification may hide one of the command's."""
    kept = []
    for change in changes:
        if change.path not in changed_later or (change.before.is_folder and change.after.is_folder):
            kept.append(change)
        elif change.is_modification:
            kept.append(change._replace(after=Version(stat.S_IFREG, UNKNOWN)))
    return kept
