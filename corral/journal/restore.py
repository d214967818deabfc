"""Put paths back to earlier versions, without ever following a link."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from corral.journal.changes import Change
from corral.journal.store import Version, is_folder, version_at
from corral.workspace.atomic import draft_of, write_atomically
from corral.workspace.bytecode import outdate_bytecode
from corral.workspace.paths import parents
from corral.workspace.tree import Access

Read = Callable[[str], Iterator[bytes]]
LATER_WORK = "it has changed since"


def undo(root: Path, changes: Iterable[Change], read: Read) -> dict[str, str]:
    """Take the changes back. Returns the paths left as they are, each with the reason."""
    histories: dict[str, list[Change]] = {}
    for change in changes:
        histories.setdefault(change.path, []).append(change)
    targets, left = {}, {}
    for name, history in histories.items():
        try:
            with Access() as access:
                now = _current(root, name, access)
        except OSError as error:
            left[name] = str(error.strerror)
            continue
        if now != history[0].before:
            if _leads_back(now, history):
                targets[name] = history[0].before
            else:
                left[name] = LATER_WORK
    return left | restore(root, targets, read)


def _leads_back(version: Version | None, history: list[Change]) -> bool:
    """Whether only these changes stand between the first version and this one."""
    for change in reversed(history):
        if version not in (change.after, change.before):  # The latter: announced, but never made.
            return False
        version = change.before
    return True


def _current(root: Path, name: str, access: Access) -> Version | None:
    """What is at the name now. Also sweeps up a write that a kill cut short."""
    if not _open_way(root, name, access):
        return None
    path = os.path.join(root, name)
    with suppress(OSError):
        os.unlink(draft_of(path))
    try:
        return version_at(path)
    except PermissionError:
        mode = os.lstat(path).st_mode
        access.grant(path, stat.S_IRUSR)
        version = version_at(path)
        return version and version._replace(mode=mode)


def _open_way(root: Path, name: str, access: Access, create: bool = False) -> bool:
    """Make the folders above a name usable. False if one of them is a link, a file or missing."""
    for folder in [] if name == "." else ["", *reversed(list(parents(name)))]:
        path = os.path.join(root, folder) if folder else str(root)
        if create and not os.path.lexists(path):
            os.mkdir(path)
        if os.path.islink(path) or not os.path.isdir(path):
            return False
        access.grant(path, stat.S_IRWXU)
    return True


def restore(root: Path, targets: Mapping[str, Version | None], read: Read) -> dict[str, str]:
    """Make each path so. Returns those that could not be, each with the reason."""
    failed: dict[str, str] = {}
    top_down = sorted(targets, key=lambda name: (name != ".", name))
    for step, order in ((_clear, top_down[::-1]), (_put, top_down), (_set_folder_mode, top_down[::-1])):
        for name in (name for name in order if name not in failed):
            path, version = os.path.normpath(os.path.join(root, name)), targets[name]
            try:
                with Access() as access:
                    if _open_way(root, name, access, create=step is _put and version is not None):
                        step(path, version, read)
                    elif step is _put and version:
                        failed[name] = "a link or a file has taken the place of its folder"
            except OSError as error:
                failed[name] = "it holds later work" if step is _clear and os.path.isdir(path) else str(error)
    return failed


def _clear(path: str, version: Version | None, read: Read) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            if not is_folder(version):
                os.rmdir(path)
        elif not (version and version.is_file):  # A file takes the place of another in one step.
            os.unlink(path)


def _put(path: str, version: Version | None, read: Read) -> None:
    if version is None:
        return
    if version.is_file:
        write_atomically(path, read(version.content), stat.S_IMODE(version.mode))
        outdate_bytecode(Path(path))
    elif is_folder(version):
        os.makedirs(path, exist_ok=True)
    elif version.is_link:
        os.symlink(version.content, path)
    elif stat.S_ISFIFO(version.mode):
        os.mkfifo(path)
        os.chmod(path, stat.S_IMODE(version.mode))


def _set_folder_mode(path: str, version: Version | None, read: Read) -> None:
    if version and is_folder(version):
        os.chmod(path, stat.S_IMODE(version.mode))
