"""Walk everything in the workspace, ignored files included, without following a link."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path


class Access(ExitStack):
    """Opens up files and folders of ours that were closed with chmod, and closes them again on exit."""

    def grant(self, path: str, needed: int) -> None:
        with suppress(OSError):
            mode = os.lstat(path).st_mode
            if mode & needed != needed and not stat.S_ISLNK(mode):
                os.chmod(path, stat.S_IMODE(mode) | needed)
                self.callback(_set_mode, path, mode)


def _set_mode(path: str, mode: int) -> None:
    with suppress(OSError):
        if stat.S_IFMT(os.lstat(path).st_mode) == stat.S_IFMT(mode):
            os.chmod(path, stat.S_IMODE(mode))


def walk(root: Path, enter: Callable[[str, os.DirEntry[str]], bool]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each name with its entry, a folder before its content. `enter` chooses the folders to go into."""
    folders = [("", str(root))]
    while folders:
        prefix, folder = folders.pop()
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                yield name, entry
                if entry.is_dir(follow_symlinks=False) and enter(name, entry):
                    folders.append((name + "/", entry.path))
