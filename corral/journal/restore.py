"""The one place that takes changes back on disk. It backs up each file that it removes, and follows no link."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from corral.files.atomic import write_atomically
from corral.files.bytecode import outdate_bytecode
from corral.files.tree import Access, is_real_folder, remove_tree
from corral.journal.changes import Change
from corral.journal.plan import Reasons
from corral.journal.route import Route
from corral.journal.store import Store
from corral.journal.version import Version

COMPILED_INTO_OTHERS = (".h", ".hpp", ".inc", ".c", ".cc", ".cpp", ".rs")
"""Even a generated one gets a new time, because the user may have built from the version that it replaces."""


def restore(root: Path, steps: Iterable[Change], store: Store, expendable: Collection[str] = ()) -> Reasons:
    """Take each path from its `before` to its `after`. The `expendable` ones need no copy, and are removed first.

    Returns the paths that failed.
    """
    steps = [step for step in steps if step.before != step.after or step.after.is_folder]
    top_down = sorted(steps, key=lambda step: (step.path != ".", step.path))  # The root comes first.
    _run_phase(root, _remove_without_copy, map(Change, expendable))
    outgoing = [step for step in top_down if step.before.is_file and step.path not in expendable]
    failed = _run_phase(root, partial(_back_up, store), outgoing)
    if failed:
        return failed

    # What can be put in place is, before anything is removed. So a file that is moved back always has a name.
    movable = {step.before: step.path for step in outgoing if not step.after}
    incoming = [step for step in top_down if step.after]
    blocked = _run_phase(root, partial(_put, store, movable), incoming)
    to_clear = [step for step in reversed(top_down) if step.before and (not step.after or step.path in blocked)]
    failed = _run_phase(root, _clear, to_clear)
    unblocked = [step for step in incoming if step.path in blocked and step.path not in failed]
    failed |= _run_phase(root, partial(_put, store, {}), unblocked)
    folders = [step for step in reversed(incoming) if step.after.is_folder and step.path not in failed]
    return failed | _run_phase(root, _set_mode, folders)


def _run_phase(root: Path, action: Callable[[str, Change, Route], None], steps: Iterable[Change]) -> Reasons:
    """Apply the action to each step's path. One that fails does not stop the others."""
    failed = {}
    with Access() as access:
        route = Route(root, access)
        for step in steps:
            try:
                path = route.to(step.path)
                if path:
                    action(path, step, route)
                elif step.after:
                    failed[step.path] = "a link or a file has taken the place of its folder"
            except OSError as error:
                failed[step.path] = error.strerror or str(error)
    return failed


def _remove_without_copy(path: str, step: Change, route: Route) -> None:
    if is_real_folder(path):
        remove_tree(path)
    else:
        os.unlink(path)


def _back_up(store: Store, path: str, step: Change, route: Route) -> None:
    route.access.grant(path, stat.S_IRUSR)
    if not store.back_up(path, step.before):
        raise OSError("it is being written to")


def _clear(path: str, step: Change, route: Route) -> None:
    with suppress(FileNotFoundError):
        if is_real_folder(path):
            if not step.after.is_folder:
                os.rmdir(path)
        elif not step.after.is_file:  # A file takes the place of another in one step.
            os.unlink(path)


def _put(store: Store, movable: dict[Version, str], path: str, step: Change, route: Route) -> None:
    """`movable` has the files that are about to be removed, and so can be renamed to where their version is wanted."""
    version = step.after
    if not step.before and os.path.lexists(path):
        raise FileExistsError("something has taken its name")  # Where case does not count, that may be about to go.
    if version.is_folder:
        if not is_real_folder(path):
            os.mkdir(path)
    elif version.is_link:
        os.symlink(version.content, path)
    elif stat.S_ISFIFO(version.mode):
        os.mkfifo(path)
        os.chmod(path, stat.S_IMODE(version.mode))
    elif version.is_file:
        source = route.to(movable.pop(version)) if version in movable else None
        _put_file(store, path, step, source)


def _put_file(store: Store, path: str, step: Change, source: str | None) -> None:
    version = step.after
    if step.before and step.path.endswith(COMPILED_INTO_OTHERS):
        write_atomically(path, store.read(version.content), stat.S_IMODE(version.mode))
        return
    if source and os.lstat(source).st_nlink == 1:
        os.replace(source, path)  # This needs no room.
    else:
        store.restore(version, path)
    if not version.is_hard_linked:  # There the mtime is part of the key.
        mtime = step.mtime_after or time.time_ns()
        os.utime(path, ns=(mtime, mtime))
        outdate_bytecode(Path(path))


def _set_mode(path: str, step: Change, route: Route) -> None:
    route.access.set_mode(path, step.after.mode)
