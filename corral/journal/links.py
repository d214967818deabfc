"""Before a command writes to a file that the journal holds by a hard link, the journal takes a copy in its place.

So the user's file stays the same file, for every program that has it open.
"""

import os
from functools import cached_property

from corral.files.atomic import copy_into_place, link_into_place
from corral.files.kinds import Kind, Kinds
from corral.journal.scan import Scan
from corral.journal.state_folder import StateFolder


class Links:
    """For one command."""

    def __init__(self, state: StateFolder, kinds: Kinds, found: Scan) -> None:
        self._state = state
        self._kinds = kinds
        self._found = found

    def release(self, inode: int) -> bool:
        """Whether the file may now be written in place. Not if it is an installed package's, or has a name outside."""
        names = self._names.get(inode, [])
        if not names or any(self._kinds.of(name) in (Kind.INSTALLED, Kind.GIT) for name in names):
            return False
        links = [path for path in self._stored.get(inode, []) if os.lstat(path).st_ino == inode]
        if not links or os.lstat(links[0]).st_nlink > len(links) + len(names):
            return False
        copy_into_place(links[0], links[0])
        for path in links[1:]:
            link_into_place(links[0], path)
        return True

    @cached_property
    def _names(self) -> dict[int, list[str]]:
        names: dict[int, list[str]] = {}
        for name, stamp in self._found.stamps.items():
            names.setdefault(stamp[1], []).append(name)
        return names

    @cached_property
    def _stored(self) -> dict[int, list[str]]:
        """The files in the snapshot's store and in those of past runs."""
        stored: dict[int, list[str]] = {}
        for folder in (self._state.objects, *self._state.folder.glob("runs/*/objects")):
            for entry in list(os.scandir(folder)):
                stored.setdefault(entry.inode(), []).append(entry.path)
        return stored
