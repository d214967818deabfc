"""The one place that takes changes back on disk. It removes no file that has no verified copy, and follows no link."""

import errno
import itertools
import os
import stat
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from corral.files.atomic import write_atomically
from corral.files.bytecode import outdate_bytecode
from corral.files.paths import parents
from corral.files.tree import Access, remove_tree
from corral.journal.changes import Change
from corral.journal.store import Store, Version, is_folder

COMPILED_INTO_OTHERS = (".h", ".hpp", ".inc", ".c", ".cc", ".cpp", ".rs")
"""Even a generated one gets a new time, because the user may have built from the version that it replaces."""
Failures = dict[str, str]
"""Paths that could not be made as they should be, each with the reason."""


class Route:
    """Opens the folders on the way to a path, and knows where a link or a file is in the way."""

    def __init__(self, root: Path, access: Access) -> None:
        self.access = access
        self._root = str(root)
        self._open: set[str] = set()

    def to(self, name: str) -> str | None:
        """The name's path, if each folder above it is one."""
        if name == ".":
            return self._root
        unopened = itertools.takewhile(lambda folder: folder not in self._open, itertools.chain(parents(name), [""]))
        for folder in reversed(list(unopened)):
            path = os.path.join(self._root, folder) if folder else self._root
            if os.path.islink(path) or not os.path.isdir(path):
                return None
            self.access.grant(path, stat.S_IRWXU)
            self._open.add(folder)
        return os.path.join(self._root, name)


def restore(root: Path, steps: Collection[Change], store: Store, expendable: Collection[str] = ()) -> Failures:
    """Take each path from its `before` to its `after`. The `expendable` ones need no copy, and go first."""
    steps = [step for step in steps if step.before != step.after or is_folder(step.after)]
    top_down = sorted(steps, key=lambda step: (step.path != ".", step.path))
    _for_each(root, [Change(name, None, None) for name in expendable], _drop)
    held = [step for step in top_down if step.before and step.before.is_file and step.path not in expendable]
    if failed := _for_each(root, held, partial(_hold, store)):
        return failed

    # What can be put in place is, before anything is removed. So a file that is moved back always has a name.
    leaving = {step.before: step.path for step in held if step.before and not step.after}
    wanted = [step for step in top_down if step.after]
    blocked = _for_each(root, wanted, partial(_put, store, leaving))
    going = [step for step in reversed(top_down) if step.before and (not step.after or step.path in blocked)]
    failed = _for_each(root, going, _clear)
    retried = [step for step in wanted if step.path in blocked and step.path not in failed]
    failed |= _for_each(root, retried, partial(_put, store, {}))
    folders = [step for step in reversed(wanted) if is_folder(step.after) and step.path not in failed]
    return failed | _for_each(root, folders, _set_mode)


def _for_each(root: Path, steps: Sequence[Change], action: Callable[[str, Change, Route], None]) -> Failures:
    failed = {}
    with Access() as access:
        route = Route(root, access)
        for step in steps:
            try:
                if path := route.to(step.path):
                    action(path, step, route)
                elif step.after and action is not _clear:
                    failed[step.path] = "a link or a file has taken the place of its folder"
            except OSError as error:
                failed[step.path] = error.strerror or str(error)
    return failed


def _drop(path: str, step: Change, route: Route) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        remove_tree(path)
    else:
        os.unlink(path)


def _hold(store: Store, path: str, step: Change, route: Route) -> None:
    assert step.before
    route.access.grant(path, stat.S_IRUSR)
    if not store.hold(path, step.before):
        raise OSError(errno.EAGAIN, "it is being written to")


def _clear(path: str, step: Change, route: Route) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            if not is_folder(step.after):
                os.rmdir(path)
        elif not (step.after and step.after.is_file):  # A file takes the place of another in one step.
            os.unlink(path)


def _put(store: Store, leaving: dict[Version, str], path: str, step: Change, route: Route) -> None:
    """`leaving` has the files that are about to be removed."""
    version = step.after
    assert version
    if not step.before and os.path.lexists(path):
        raise FileExistsError("something has taken its name")  # Where case does not count, that may be about to go.
    if is_folder(version):
        if os.path.islink(path) or not os.path.isdir(path):
            os.mkdir(path)
    elif version.is_link:
        os.symlink(version.content, path)
    elif stat.S_ISFIFO(version.mode):
        os.mkfifo(path)
        os.chmod(path, stat.S_IMODE(version.mode))
    elif version.is_file:
        twin = route.to(leaving.pop(version)) if version in leaving else None
        _put_file(store, path, step, twin)


def _put_file(store: Store, path: str, step: Change, twin: str | None) -> None:
    """`twin` is a file of the same version that is about to be removed."""
    version = step.after
    assert version
    if step.before and step.path.endswith(COMPILED_INTO_OTHERS):
        write_atomically(path, store.read(version.content), stat.S_IMODE(version.mode))
        return
    if twin and os.lstat(twin).st_nlink == 1:
        os.replace(twin, path)  # This needs no room.
    else:
        store.restore(version, path)
    if not version.is_hard_linked:  # Its time is part of its key.
        mtime = step.times[1] or time.time_ns()
        os.utime(path, ns=(mtime, mtime))
        outdate_bytecode(Path(path))


def _set_mode(path: str, step: Change, route: Route) -> None:
    assert step.after
    route.access.set_mode(path, step.after.mode)
