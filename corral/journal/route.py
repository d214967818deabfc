"""Reach a path in the workspace without following a link, opening on the way any folder that chmod has closed."""

import os
import stat
from itertools import chain
from pathlib import Path

from corral.files.paths import parents
from corral.files.tree import Access, is_real_folder


class Route:
    def __init__(self, root: Path, access: Access) -> None:
        self.access = access
        self._root = str(root)
        self._opened: set[str] = set()

    def to(self, name: str) -> str | None:
        """The name's path, or None if something above it is not a folder."""
        if name == ".":
            return self._root
        unopened = []
        for folder in chain(parents(name), [""]):
            if folder in self._opened:
                break
            unopened.append(folder)
        for folder in reversed(unopened):
            path = os.path.join(self._root, folder) if folder else self._root
            if not is_real_folder(path):
                return None
            self.access.grant(path, stat.S_IRWXU)
            self._opened.add(folder)
        return os.path.join(self._root, name)
