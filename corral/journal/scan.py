"""Take the stamp of every path that the journal covers, reading none of them."""

import os
import stat
import time
from collections import Counter
from collections.abc import Collection, Container, Mapping
from contextlib import suppress
from enum import StrEnum

from corral.files.kinds import Folder, Kind, Kinds
from corral.files.secrets import may_be_secret
from corral.files.tree import Access
from corral.journal.stamp import UNSETTLED, Stamp, Stamps, is_settled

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


class Packages:
    """One folder of installed packages, as a scan found it."""

    def __init__(self) -> None:
        self.folder_ctimes: dict[str, int] = {}
        self.stamps = Stamps()
        self.left_out: list[str] = []

    def is_unchanged(self) -> bool:
        """The sandbox replaces a package's file by a copy before a write, so any change moves some folder's ctime."""
        with suppress(OSError):
            return all(os.lstat(path).st_ctime_ns == ctime for path, ctime in self.folder_ctimes.items())
        return False


class Scan:
    def __init__(self) -> None:
        self.started = time.time_ns()
        self.stamps = Stamps()
        self.left_out: list[str] = []
        """Paths that the journal does not cover, with all that is under them."""
        self.must_not_change: list[str] = []
        """Those of them that are neither a cache nor build output."""
        self.too_deep: list[str] = []
        self.git_folders: list[str] = []
        self.secret_candidates: list[str] = []
        self.sockets: list[str] = []
        self.link_counts: dict[str, int] = {}
        """Of each file that has several hard links. Packages and build output are not counted."""
        self.packages: dict[str, Packages] = {}

    def is_file(self, name: str) -> bool:
        return stat.S_ISREG(self.stamps.of(name).mode)

    def linked_elsewhere(self) -> list[str]:
        """The regular files that also have a name outside the workspace."""
        inodes = {name: self.stamps.of(name).inode for name in self.link_counts if name in self.stamps}
        names_here = Counter(inodes.values())
        return [name for name, inode in inodes.items() if names_here[inode] < self.link_counts[name]]

    def secrets(self, kinds: Kinds) -> list[str]:
        """Every name that leads to a secret file."""
        secrets = kinds.secrets
        secrets.learn(self.secret_candidates)
        candidates = filter(self.is_file, {*secrets.known, *self.link_counts})
        return sorted(name for name in candidates if self.stamps.of(name).inode in secrets.inodes)

    def leave_out(self, name: str, may_change: bool = False) -> None:
        """Take out a file, or a folder with all that is under it."""
        self.left_out.append(name)
        if not may_change:
            self.must_not_change.append(name)
        self.packages.pop(name, None)
        if stat.S_ISDIR(self.stamps.of(name).mode):
            for inner in [path for path in self.stamps if path.startswith(f"{name}/")]:
                del self.stamps[inner]
        self.stamps.pop(name, None)


def scan(
    kinds: Kinds,
    access: Access,
    git: GitFiles,
    in_snapshot: Container[str] = (),
    known_packages: Mapping[str, Packages] = {},
    left_out_before: Collection[str] | None = None,
) -> Scan:
    """A folder that is `in_snapshot` is entered even if it now looks like a cache. Unchanged packages are not entered.

    `left_out_before` is None before a command. After one, it is what the scan before left out, so that this is not
    taken for new files.
    """
    root = str(kinds.root)
    is_before_command = left_out_before is None
    skipped = set(left_out_before or ())
    entries_by_area = Counter[str]()
    found = Scan()
    found.stamps["."] = Stamp(os.lstat(root).st_mode)
    access.grant(root, LISTABLE)

    def should_enter(folder: Folder) -> bool:
        name = folder.prefix[:-1]
        if len(root) + len(name) > LONGEST_PATH:
            found.too_deep.append(name)
            return False
        if name in skipped or (folder.kind is Kind.CACHE and name not in in_snapshot):
            found.left_out.append(name)
            area = kinds.area(name)
            if area in found.packages:
                found.packages[area].left_out.append(name)
            return False
        known = known_packages.get(name)
        if known and folder.kind is Kind.INSTALLED and known.is_unchanged():
            found.packages[name] = known
            found.left_out += known.left_out
            return False
        return folder.area not in skipped

    kinds.refresh()
    for folder, entries in kinds.walk("", should_enter):
        name = folder.prefix[:-1]
        kind = folder.kind
        # A .git that the command has made is scanned whole, so that undo can remove it.
        if kind is Kind.GIT and folder.area == name and (is_before_command or name in in_snapshot):
            found.git_folders.append(name)
            if git is GitFiles.NONE:
                entries.clear()
            elif git is GitFiles.CONTROLS:
                entries[:] = [entry for entry in entries if entry.name in GIT_CONTROLS]

        stamps = found.stamps
        if kind is Kind.INSTALLED:
            packages = found.packages.setdefault(folder.area, Packages())
            stamps = packages.stamps
            path = f"{root}/{name}"
            with suppress(OSError):
                ctime = os.lstat(path).st_ctime_ns
                packages.folder_ctimes[path] = ctime if is_settled(ctime, found.started) else UNSETTLED
        _stamp_entries(folder, entries, stamps, found, access)

        if kind in (Kind.WORK, Kind.IGNORED):
            found.secret_candidates += may_be_secret(folder.prefix, [entry.name for entry in entries])
        elif kind is Kind.BUILD and is_before_command:  # Only masked, because a build must be free to rewrite them.
            bases = [entry.name for entry in entries if not entry.name.endswith(COMPILED)]
            kinds.secrets.mask_values(may_be_secret(folder.prefix, bases))

        if kind in MOST_IN_ONE_AREA and is_before_command:
            entries_by_area[folder.area] += len(entries)
            if entries_by_area[folder.area] > MOST_IN_ONE_AREA[kind]:
                found.leave_out(folder.area, may_change=kind is Kind.BUILD)
                skipped.add(folder.area)

    for packages in found.packages.values():
        found.stamps.update(packages.stamps)
    for name in (*skipped, *found.left_out, *found.too_deep):
        found.stamps.pop(name, None)
    return found


def _stamp_entries(
    folder: Folder, entries: list[os.DirEntry[str]], stamps: Stamps, found: Scan, access: Access
) -> None:
    # Holding a file by a hard link moves its ctime, so packages and build output go by their mtime alone.
    uses_ctime = folder.kind not in (Kind.INSTALLED, Kind.BUILD)
    prefix = folder.prefix
    for entry in entries:
        try:
            status = entry.stat(follow_symlinks=False)
        except (FileNotFoundError, PermissionError):
            continue
        name = prefix + entry.name
        mode = status.st_mode
        if stat.S_ISDIR(mode):
            stamps[name] = Stamp(mode)
            if mode & LISTABLE != LISTABLE:
                access.grant(entry.path, LISTABLE)
        elif stat.S_ISSOCK(mode):
            found.sockets.append(name)
        else:
            inode = status.st_ino or entry.inode()  # Windows gives none with a folder's listing.
            ctime = status.st_ctime_ns if uses_ctime else 0
            stamps[name] = (mode, inode, status.st_size, status.st_mtime_ns, ctime)
            if uses_ctime and status.st_nlink > 1 and stat.S_ISREG(mode):
                found.link_counts[name] = status.st_nlink
