"""End a command: put back what it had no right to change, where the sandbox could not stop it, and log the rest."""

from dataclasses import replace

from corral.errors import StateError
from corral.files.kinds import Kind
from corral.files.paths import parents
from corral.journal.changes import Change
from corral.journal.recorder import Recorder
from corral.journal.restore import restore
from corral.journal.seal import PendingCommand
from corral.journal.undo import set_aside


def finish_command(recorder: Recorder, pending: PendingCommand, died_at: int | None = None) -> dict[str, Kind]:
    """Returns the paths that were put back. `died_at` is for a command that was killed."""
    observed = recorder.observe(pending, died_at)
    forbidden = {change.path: change for change in observed.changes if _is_forbidden(change, pending)}
    if forbidden:
        _put_back(recorder, list(forbidden.values()), observed.changes, must_succeed=died_at is None)
        # Only the first observation can tell the user's later work from the command's, so its changes are logged.
        again = recorder.observe(pending)
        remaining = {change.path: change for change in again.changes}
        changes = [change for change in observed.changes if change.path in remaining]
        changes = [remaining[change.path] if change.path in forbidden else change for change in changes]
        observed = replace(again, changes=changes)
    recorder.finish(observed)
    return {name: change.kind for name, change in forbidden.items()}


def _is_forbidden(change: Change, pending: PendingCommand) -> bool:
    if change.after.is_unknown:
        return False
    return (
        change.kind is Kind.PROTECTED
        or (change.kind is Kind.GIT and pending.guards_git)
        or change.path in pending.secrets
        or (change.kind is Kind.SECRET and change.before.is_link)
    )


def _put_back(recorder: Recorder, forbidden: list[Change], changes: list[Change], must_succeed: bool) -> None:
    """What the command wrote is set aside, in case it was the user who wrote it."""
    expendable = []
    for change in forbidden:
        if change.after.is_file:
            try:
                set_aside(recorder.journal, change.path, recorder.store.read(change.after.content))
            except OSError:  # A full disk does not let a forbidden change stand.
                expendable.append(change.path)
    needed_folders = {folder for change in forbidden if change.before for folder in parents(change.path)}
    removed_folders = [change for change in changes if change.path in needed_folders and not change.after.is_folder]
    steps = {change.inverse for change in forbidden + removed_folders}
    failed = restore(recorder.kinds.root, steps, recorder.store, expendable)
    for change in forbidden:
        is_new_folder = not change.before and change.after.is_folder  # It may have to stay, for a cache inside it.
        if must_succeed and change.path in failed and not is_new_folder:
            raise StateError(f"A command changed {change.path}, and it cannot be put back: {failed[change.path]}.")
