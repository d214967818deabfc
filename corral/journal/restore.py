"""Make paths what they should be, without ever following a link."""

import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from corral.journal.store import Store, Version, is_folder
from corral.workspace.bytecode import outdate_bytecode
from corral.workspace.tree import Access, remove_tree


class Route:
    """Opens the folders on the way to a path, and knows where a link or a file is in the way."""

    def __init__(self, root: Path, access: Access) -> None:
        self._root, self._access, self._open = str(root), access, set[str]()

    def to(self, name: str) -> str | None:
        """The name's path, if each folder above it is one."""
        if name == ".":
            return self._root
        if (parent := name.rpartition("/")[0]) not in self._open:
            folder = self._root
            for part in ["", *parent.split("/")]:
                folder = os.path.join(folder, part) if part else folder
                if os.path.islink(folder) or not os.path.isdir(folder):
                    return None
                self._access.grant(folder, stat.S_IRWXU)
            self._open.add(parent)
        return os.path.join(self._root, name)


def restore(
    root: Path, targets: Mapping[str, Version | None], store: Store, disposable: Collection[str] = ()
) -> dict[str, str]:
    """Returns the paths that could not be made so, each with the reason. `disposable` ones are deleted first."""
    failed: dict[str, str] = {}
    top_down = sorted(targets, key=lambda name: (name != ".", name))
    with Access() as access:
        route = Route(root, access)
        for path in filter(None, map(route.to, disposable)):
            remove_tree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
    for step, order in ((_clear, top_down[::-1]), (_put, top_down)):
        with Access() as access:
            route = Route(root, access)
            for name in (name for name in order if name not in failed):
                try:
                    if place := route.to(name):
                        step(place, targets[name], store)
                    elif step is _put and targets[name]:
                        failed[name] = "a link or a file has taken the place of its folder"
                except OSError as error:
                    failed[name] = error.strerror or str(error)
    for name in reversed(top_down):
        if (version := targets[name]) and is_folder(version) and name not in failed:
            _set_folder_mode(root, name, version.mode, failed)
    return failed


def _clear(path: str, version: Version | None, store: Store) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            if not is_folder(version):
                os.rmdir(path)
        elif not (version and version.is_file):  # A file takes the place of another in one step.
            os.unlink(path)


def _put(path: str, version: Version | None, store: Store) -> None:
    if version is None:
        return
    if version.is_file:
        store.restore(version, path)
        if not version.is_hard_linked:
            outdate_bytecode(Path(path))
    elif is_folder(version):
        os.makedirs(path, exist_ok=True)
    elif version.is_link:
        os.symlink(version.content, path)
    elif stat.S_ISFIFO(version.mode):
        os.mkfifo(path)
        os.chmod(path, stat.S_IMODE(version.mode))


def _set_folder_mode(root: Path, name: str, mode: int, failed: dict[str, str]) -> None:
    try:
        with Access() as access:
            if (path := Route(root, access).to(name)) and os.lstat(path).st_mode != mode:
                os.chmod(path, stat.S_IMODE(mode))
    except OSError as error:
        failed[name] = error.strerror or str(error)
