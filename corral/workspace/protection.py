"""Put back what a command had no right to change, where the sandbox could not stop it."""

import os
from contextlib import suppress
from pathlib import Path

from corral.errors import StateError
from corral.journal.changes import Change
from corral.journal.jsonl import saving
from corral.journal.recorder import PendingCommand, Recorder
from corral.journal.restore import restore
from corral.journal.scan import Scan
from corral.journal.store import is_folder
from corral.workspace.atomic import draft_of, write_atomically
from corral.workspace.paths import in_git, matcher, parents


def put_back(recorder: Recorder, pending: PendingCommand, found: Scan, changes: list[Change]) -> list[str]:
    """Returns the paths that were put back."""
    root, forbidden = recorder.state.root, _forbidden(recorder, pending, found, changes)
    needed = {folder for change in forbidden if change.before for folder in parents(change.path)}
    folders = [change for change in changes if change.path in needed and not is_folder(change.after)]
    with saving():
        _set_aside(recorder, pending, forbidden)
        failed = restore(root, {change.path: change.before for change in forbidden + folders}, recorder.read)
    _relink(root, pending.secrets, {change.path for change in forbidden} - failed.keys())
    if failed and pending.died_at is None:
        name, reason = next(iter(failed.items()))
        raise StateError(f"A command changed {name}, which it may not, and it cannot be put back: {reason}.")
    return sorted(change.path for change in forbidden)


def _forbidden(recorder: Recorder, pending: PendingCommand, found: Scan, changes: list[Change]) -> list[Change]:
    is_protected, inodes = matcher(pending.protected), set(pending.secrets.values())
    changes = [change for change in changes if change.before != change.after]
    later = {change.path for change in changes if recorder.is_later(change, pending)}
    guards_git = pending.guards_git and not any(map(in_git, later))

    def touches_secret(name: str) -> bool:
        moved_here = name in found.stamps and found.stamps[name][1] in inodes
        return moved_here or any(path in pending.secrets for path in (name, *parents(name)))

    return [
        change
        for change in changes
        if change.path not in later
        and (
            is_protected(change.path)
            or (guards_git and in_git(change.path))
            or (not pending.fenced and touches_secret(change.path))
            or (change.before and change.before.is_link and recorder.secrets.named(change.path))
        )
    ]


def _relink(root: Path, secrets: dict[str, int], restored: set[str]) -> None:
    """A restored file is a new one. Its hard links must follow it, or they would stop being secret."""
    restored_as = {inode: name for name, inode in secrets.items() if name in restored}
    for name, inode in secrets.items():
        if restored_as.get(inode, name) != name:
            with suppress(OSError):
                os.link(root / restored_as[inode], draft := draft_of(str(root / name)))
                os.replace(draft, root / name)


def _set_aside(recorder: Recorder, pending: PendingCommand, forbidden: list[Change]) -> None:
    """The change may have been the user's, made while the command ran, so its content is not thrown away."""
    for name, _, after in forbidden:
        if after and after.is_file and after.content in recorder.store.digests:
            with suppress(OSError):
                copy = Path(recorder.state.run_folder(pending.run_id), "set-aside", name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(copy, recorder.store.read(after.content))
