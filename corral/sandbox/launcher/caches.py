"""The user's caches at the basic level, which has no overlay to make them look writable.

In the private home a cache starts as a folder of links to the real one's entries. Just before a command writes through
a link or resolves it, the link is replaced: a file by a copy, and a folder by another folder of links.
"""

from __future__ import annotations

import os
from contextlib import suppress

from corral.sandbox.launcher import kernel
from corral.sandbox.launcher.caller import Caller
from corral.sandbox.launcher.copies import Folders, copy_over, opened

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

WALKED = "/.cache/uv/archive-"
"""uv walks the folders in here, and takes a link to one for a file. So they are all replaced together."""


class Caches:
    def __init__(self, real_by_private: Mapping[str, str]) -> None:
        self._real_by_private = real_by_private
        self._private = Folders(real_by_private)
        self._real = Folders(real_by_private.values())
        for private in real_by_private:
            with suppress(OSError):
                self._replace(private)

    def replace_links(self, path: str, including_last: bool) -> bool:
        """Those on the way to a path. Returns whether the path itself has been replaced."""
        path = os.path.normpath(path)
        if path not in self._private:
            return False
        self.replace_links(os.path.dirname(path), including_last=True)
        return including_last and self._replace(path)

    def read_link(self, caller: Caller, path: int, buffer: int, size: int, at: int = kernel.AT_FDCWD) -> int | None:
        """The caller may have seen already that it is a link. Told that it leads to itself, the caller looks again."""
        with suppress(OSError):
            link = caller.path(at, path)
            if self.replace_links(link, including_last=True):
                name = os.fsencode(os.path.basename(link))[:size]
                caller.write(buffer, name)
                return len(name)
        return None

    def _replace(self, place: str) -> bool:
        if not os.path.islink(place) or os.readlink(place) not in self._real:
            return False
        if os.path.realpath(os.path.dirname(place)) != os.path.dirname(place):  # Reached through the cache's own link.
            return False
        with opened(os.readlink(place), os.O_RDONLY) as source:
            if os.path.isdir(source):
                self._replace_folder(place, source)
            else:
                copy_over(place, source)
        return True

    def _replace_folder(self, place: str, source: int) -> None:
        real = os.readlink(place)
        parent, name = os.path.split(place)
        draft = f".corral-{os.urandom(4).hex()}"
        with opened(parent) as folder:
            os.mkdir(draft, 0o755, dir_fd=folder)
            with opened(f"{parent}/{draft}") as new, os.scandir(source) as entries:
                for entry in entries:
                    target = f"{real}/{entry.name}"
                    if entry.is_symlink():
                        target = self._in_private_home(os.readlink(entry.name, dir_fd=source))
                    os.symlink(target, entry.name, dir_fd=new)
            kernel.call("renameat2", folder, draft, folder, name, kernel.RENAME_EXCHANGE)
            os.unlink(draft, dir_fd=folder)
        if WALKED in place:
            for entry in os.scandir(place):
                if entry.is_dir():
                    self._replace(entry.path)

    def _in_private_home(self, target: str) -> str:
        for private, real in self._real_by_private.items():
            if target.startswith(f"{real}/"):
                return private + target.removeprefix(real)
        return target
