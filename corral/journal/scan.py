"""Look at every path that the journal holds, reading none of them."""

import os
import stat
import time
from collections import Counter
from collections.abc import Collection, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from corral.files.kinds import Folder, Kind, Kinds
from corral.files.secrets import may_be_secret
from corral.files.tree import Access

Stamp = tuple[int, int, int, int, int]
"""Mode, inode, size, mtime and ctime. A file with the same stamp has the same content."""

SECOND = 10**9
LISTABLE = stat.S_IRUSR | stat.S_IXUSR
LONGEST_PATH = 3500
MOST_IN_ONE_AREA = {Kind.IGNORED: 200_000, Kind.BUILD: 200_000, Kind.INSTALLED: 1_000_000}
COMPILED = (".class", ".o")
GIT_CONTROLS = ("config", "config.worktree", "commondir", "hooks")


class GitFiles(StrEnum):
    """How much of an existing .git is looked at."""

    NONE = "none"
    CONTROLS = "controls"
    """What can make git run a program."""
    ALL = "all"


@dataclass
class Packages:
    """One folder of installed packages, as a scan found it."""

    folder_times: dict[str, int] = field(default_factory=dict)
    stamps: dict[str, Stamp] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def is_unchanged(self) -> bool:
        """Where a write replaces a file by a copy, every change moves the time of some folder."""
        with suppress(OSError):
            return all(os.lstat(path).st_ctime_ns == ctime for path, ctime in self.folder_times.items())
        return False


@dataclass
class Scan:
    stamps: dict[str, Stamp] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """Paths that the journal does not hold, with all that is under them."""
    unheld: list[str] = field(default_factory=list)
    """Those of them that are no build output, and so may not change."""
    too_deep: list[str] = field(default_factory=list)
    git_folders: list[str] = field(default_factory=list)
    secret_candidates: list[str] = field(default_factory=list)
    sockets: list[str] = field(default_factory=list)
    links: dict[str, int] = field(default_factory=dict)
    """The number of hard links, of each file that has several. Packages and build output are not counted."""
    packages: dict[str, Packages] = field(default_factory=dict)
    started: int = field(default_factory=time.time_ns)

    def linked_elsewhere(self) -> list[str]:
        """The regular files that also have a name outside the workspace."""
        linked = [name for name in self.links if name in self.stamps]
        names_here = Counter(self.stamps[name][1] for name in linked)
        return [name for name in linked if names_here[self.stamps[name][1]] < self.links[name]]

    def give_up(self, area: str, kind: Kind) -> None:
        self.left_out.append(area)
        if kind is not Kind.BUILD:
            self.unheld.append(area)
        for name in [name for name in self.stamps if name.startswith(f"{area}/")] if self.is_folder(area) else ():
            del self.stamps[name]
        self.stamps.pop(area, None)
        self.packages.pop(area, None)

    def look_again(self, root: Path, names: Collection[str]) -> None:
        """At a few paths of work that are known to have changed."""
        for name in names:
            self.stamps.pop(name, None)
            with suppress(FileNotFoundError, NotADirectoryError):
                status = os.lstat(root / name)
                file = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                self.stamps[name] = (status.st_mode, *((0, 0, 0, 0) if stat.S_ISDIR(status.st_mode) else file))

    def is_folder(self, name: str) -> bool:
        return name in self.stamps and stat.S_ISDIR(self.stamps[name][0])


def scan(
    kinds: Kinds,
    access: Access,
    git: GitFiles,
    held: Container[str] = (),
    left_out: Collection[str] | None = None,
    known: Mapping[str, Packages] | None = None,
) -> Scan:
    """A folder in `held` is entered even if it now looks like a cache. One that is `known` is not, if unchanged.

    After a command, `left_out` is what the scan before it left out. That must not be taken for the command's work.
    """
    root = str(kinds.root)
    is_after = left_out is not None
    skipped = set(left_out or ())
    found = Scan({".": (os.lstat(root).st_mode, 0, 0, 0, 0)})
    sizes = Counter[str]()
    access.grant(root, LISTABLE)

    def enter(folder: Folder) -> bool:
        name = folder.prefix[:-1]
        if len(root) + len(name) > LONGEST_PATH:
            found.too_deep.append(name)
        elif name in skipped or (folder.kind is Kind.CACHE and name not in held):
            found.left_out.append(name)
            if packages := found.packages.get(kinds.area(name)):
                packages.left_out.append(name)
        elif known and name in known and folder.kind is Kind.INSTALLED and known[name].is_unchanged():
            found.packages[name] = known[name]
            found.left_out += known[name].left_out
            return False
        else:
            return folder.area not in skipped
        return False

    kinds.refresh()
    for folder, entries in kinds.walk("", enter):
        name = folder.prefix[:-1]
        if folder.kind is Kind.GIT and folder.area == name and (name in held or not is_after):
            found.git_folders.append(name)
            if git is not GitFiles.ALL:
                entries[:] = [entry for entry in entries if git is GitFiles.CONTROLS and entry.name in GIT_CONTROLS]
        if folder.kind is Kind.INSTALLED:
            packages = found.packages.get(folder.area) or found.packages.setdefault(folder.area, Packages())
            with suppress(OSError):
                ctime = os.lstat(path := f"{root}/{name}").st_ctime_ns
                packages.folder_times[path] = ctime if is_settled(ctime, found.started) else -1
            _stamp(folder, entries, packages.stamps, found, access)
        else:
            _stamp(folder, entries, found.stamps, found, access)
        if folder.kind in (Kind.WORK, Kind.IGNORED):
            found.secret_candidates += may_be_secret(folder.prefix, [entry.name for entry in entries])
        elif folder.kind is Kind.BUILD and not is_after:  # A build must be free to rewrite its secrets.
            bases = [entry.name for entry in entries if not entry.name.endswith(COMPILED)]
            kinds.secrets.mask_values(may_be_secret(folder.prefix, bases))
        if folder.kind in MOST_IN_ONE_AREA and not is_after:
            sizes[folder.area] += len(entries)
            if sizes[folder.area] > MOST_IN_ONE_AREA[folder.kind]:
                found.give_up(folder.area, folder.kind)
                skipped.add(folder.area)
    for packages in found.packages.values():
        found.stamps.update(packages.stamps)
    for name in (*skipped, *found.left_out, *found.too_deep):
        found.stamps.pop(name, None)
    return found


def is_settled(changed_at: int, scanned_at: int) -> bool:
    """A file can change again within one tick of the file system's clock, and keep its stamp."""
    tick = 2 * SECOND if changed_at % SECOND == 0 else SECOND // 50
    return changed_at < scanned_at - tick


def _stamp(
    folder: Folder, entries: list[os.DirEntry[str]], stamps: dict[str, Stamp], found: Scan, access: Access
) -> None:
    # Holding a file by a hard link moves its ctime, so packages and build output go by their mtime alone.
    prefix = folder.prefix
    with_ctime = folder.kind not in (Kind.INSTALLED, Kind.BUILD)
    for entry in entries:
        try:
            status = entry.stat(follow_symlinks=False)
        except (FileNotFoundError, PermissionError):
            continue
        name = prefix + entry.name
        mode = status.st_mode
        if stat.S_ISDIR(mode):
            stamps[name] = (mode, 0, 0, 0, 0)
            if mode & LISTABLE != LISTABLE:
                access.grant(entry.path, LISTABLE)
        elif stat.S_ISSOCK(mode):
            found.sockets.append(name)
        else:
            inode = status.st_ino or entry.inode()  # Windows gives none with a folder's listing.
            stamps[name] = (mode, inode, status.st_size, status.st_mtime_ns, status.st_ctime_ns if with_ctime else 0)
            if with_ctime and status.st_nlink > 1 and stat.S_ISREG(mode):
                found.links[name] = status.st_nlink
