"""Tell what a killed command did from what the user has done since it died."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from corral.journal.changes import Change
from corral.journal.scan import Scan
from corral.journal.snapshot import Snapshot
from corral.journal.store import UNKNOWN, Version, is_folder


def changed_since(died_at: int, root: Path, name: str) -> bool:
    """The journal's own hard link moves a file's ctime too, but neither its mtime nor its folder's."""
    with suppress(OSError):
        status = os.lstat(root / name)
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and status.st_mtime_ns <= died_at:
            return min(status.st_ctime_ns, os.lstat((root / name).parent).st_ctime_ns) > died_at
        return status.st_ctime_ns > died_at
    return False


def follow_renames(died_at: int, root: Path, snapshot: Snapshot, found: Scan) -> None:
    """Make the user's renames in the snapshot too, so that they are no changes. A file is known by its stamp."""
    gone = {stamp[1:4]: name for name, stamp in snapshot.stamps.items() if stamp[1] and name not in found.stamps}
    renames = set()
    for name in found.stamps.keys() - snapshot.stamps.keys():
        old = gone.get(found.stamps[name][1:4])
        new = name
        # Go up to the folder that was renamed. Only its own ctime has moved.
        while old and old not in found.stamps and new not in snapshot.stamps:
            moved = old, new
            if os.path.basename(old) != os.path.basename(new):
                renames.add(moved)
                break
            old = os.path.dirname(old)
            new = os.path.dirname(new)
            if not (old and new) or old in found.stamps or new in snapshot.stamps:
                renames.add(moved)
                break
    for old, new in sorted(renames, reverse=True):
        if changed_since(died_at, root, new):
            snapshot.rename(old, new)


def without_later_work(changes: list[Change], later: set[str]) -> list[Change]:
    kept = []
    for change in changes:
        if change.path not in later or (is_folder(change.before) and is_folder(change.after)):
            kept.append(change)
        elif change.before and change.after:
            kept.append(change._replace(after=Version(stat.S_IFREG, UNKNOWN)))
    return kept
