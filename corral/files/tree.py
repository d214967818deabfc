"""Get at files and folders of ours that were closed with chmod."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


class Access:
    """Adds the permissions that are needed, and takes them away again on exit."""

    def __init__(self) -> None:
        self.modes: dict[str, int] = {}
        """The modes that they get back."""

    def __enter__(self) -> "Access":
        return self

    def __exit__(self, *exception: object) -> None:
        for path, mode in reversed(self.modes.items()):
            with suppress(OSError):
                if stat.S_IFMT(os.lstat(path).st_mode) == stat.S_IFMT(mode):
                    os.chmod(path, stat.S_IMODE(mode))

    def grant(self, path: str, needed: int) -> None:
        with suppress(OSError):
            mode = os.lstat(path).st_mode
            if mode & needed != needed and not stat.S_ISLNK(mode):
                os.chmod(path, stat.S_IMODE(mode) | needed)
                self.modes.setdefault(path, mode)

    def set_mode(self, path: str, mode: int) -> None:
        """A path that has been granted more keeps that for now, and gets this mode on exit."""
        if path in self.modes:
            self.modes[path] = mode
        elif os.lstat(path).st_mode != mode:
            os.chmod(path, stat.S_IMODE(mode))


def is_real_folder(path: str | Path) -> bool:
    return not os.path.islink(path) and os.path.isdir(path)


def remove_tree(path: str | Path) -> None:
    """Remove all of it that can be removed, following no link."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if not is_real_folder(path):
        return
    # What is left was closed with chmod, or is nested too deeply for rmtree. The list grows as it is read.
    folders = [path]
    for folder in folders:
        with suppress(OSError):
            os.chmod(folder, stat.S_IRWXU)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    os.unlink(entry.path)
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)
