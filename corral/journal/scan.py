"""Look at every path in the workspace, reading none of them."""

import os
import stat
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from corral.errors import Refusal
from corral.workspace.tree import Access, walk

Stamp = tuple[int, int, int, int, int]
"""Mode, inode, size, mtime and ctime. A file with the same stamp has the same content."""

LISTABLE = stat.S_IRUSR | stat.S_IXUSR
MOST_FILES = 100_000
MOST_BYTES = 2_000_000_000
LARGEST_HELD = 100_000_000
LONGEST_PATH = 3500


@dataclass
class Scan:
    stamps: dict[str, Stamp] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """Paths that the journal leaves out, with all that is under them."""
    links: dict[str, int] = field(default_factory=dict)
    """The number of hard links, of each file that has several."""
    started: int = field(default_factory=time.time_ns)

    def linked_elsewhere(self) -> list[str]:
        """The regular files that also have a name somewhere else."""
        names_here = Counter(self.stamps[name][1] for name in self.links)
        regular = (name for name in self.links if stat.S_ISREG(self.stamps[name][0]))
        return [name for name in regular if names_here[self.stamps[name][1]] < self.links[name]]


def scan(root: Path, access: Access, leave_out: Callable[[str, str, int], bool], limited: bool = False) -> Scan:
    """`leave_out` is asked about each folder and each large file, by name, path and mode."""
    found = Scan({".": (os.lstat(root).st_mode, 0, 0, 0, 0)})
    stamps, files, size = found.stamps, 0, 0
    access.grant(str(root), LISTABLE)
    for name, entry in walk(root, lambda name, entry: name in stamps):
        try:
            status = entry.stat(follow_symlinks=False)
        except (FileNotFoundError, PermissionError):
            continue
        mode = status.st_mode
        if stat.S_ISDIR(mode):
            if mode & LISTABLE != LISTABLE:
                access.grant(entry.path, LISTABLE)
            if leave_out(name, entry.path, mode):
                found.left_out.append(name)
            elif len(entry.path) > LONGEST_PATH:
                raise Refusal(f"No command can run: folders are nested too deeply to look at, under {name[:100]}.")
            else:
                stamps[name] = (mode, 0, 0, 0, 0)
        elif status.st_size > LARGEST_HELD and leave_out(name, entry.path, mode):
            found.left_out.append(name)
        else:
            inode = status.st_ino or entry.inode()  # Windows gives none with a folder's listing.
            stamps[name] = (mode, inode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if status.st_nlink > 1:
                found.links[name] = status.st_nlink
            files += 1
            size += status.st_size
            if limited and (files > MOST_FILES or size > MOST_BYTES):
                raise Refusal(
                    f"The workspace has over {MOST_FILES:,} files or {MOST_BYTES / 1e9:g} GB to keep for undo, so "
                    "no command can run in it. Choose a smaller directory with -C, or move the bulk out."
                )
    return found
