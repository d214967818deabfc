"""The files that the journal holds by a hard link, during one command.

Before the command writes to one, the journal takes a copy in the place of its link. So the user's file stays the same
file, for every program that has it open.
"""

import os
from collections import defaultdict
from functools import cached_property

from corral.files.atomic import copy_into_place, link_into_place
from corral.files.kinds import Kind
from corral.journal.recorder import Recorder
from corral.journal.scan import Scan
from corral.journal.version import InodeKey


class Links:
    def __init__(self, recorder: Recorder, found: Scan) -> None:
        self._recorder = recorder
        self._found = found

    def in_snapshot(self) -> list[str]:
        """The names of the linked files."""
        contents = self._recorder.snapshot.contents
        return [name for name, key in contents.items() if InodeKey.matches(key) and self._found.is_file(name)]

    def inodes_in_run(self) -> set[int]:
        """Of the linked files that the run has replaced or moved. One may now be in a cache, where no scan looks."""
        return {InodeKey(key).stamp.inode for key in self._recorder.journal.store.keys if InodeKey.matches(key)}

    def unshare(self, inode: int) -> bool:
        """Whether the file may now be written in place. Not if it is an installed package's, or has a name outside."""
        names = self._names_by_inode[inode]
        if not names or any(self._recorder.kinds.of(name) in (Kind.INSTALLED, Kind.GIT) for name in names):
            return False
        links = [path for path in self._stored_by_inode[inode] if os.lstat(path).st_ino == inode]
        if not links or os.lstat(links[0]).st_nlink > len(links) + len(names):
            return False
        first, *others = links
        copy_into_place(first, first)  # This gives the store an inode of its own.
        for path in others:
            link_into_place(first, path)
        return True

    @cached_property
    def _names_by_inode(self) -> dict[int, list[str]]:
        names = defaultdict(list)
        for name in self._found.stamps:
            names[self._found.stamps.of(name).inode].append(name)
        return names

    @cached_property
    def _stored_by_inode(self) -> dict[int, list[str]]:
        """The files in the snapshot's store and in those of the runs."""
        state = self._recorder.journal.state
        stored = defaultdict(list)
        for folder in (state.objects, *state.folder.glob("runs/*/objects")):
            for entry in os.scandir(folder):
                stored[entry.inode()].append(entry.path)
        return stored
