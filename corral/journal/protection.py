"""Put back what a command had no right to change, where the sandbox could not stop it."""

from corral.errors import StateError
from corral.files.kinds import Kind
from corral.files.paths import parents
from corral.journal.changes import Change
from corral.journal.recorder import PendingCommand, Recorder
from corral.journal.restore import restore
from corral.journal.store import is_folder
from corral.journal.undo import set_aside


def put_back(recorder: Recorder, pending: PendingCommand, changes: list[Change], strictly: bool) -> list[Change]:
    """Returns the changes that were taken back. What they had made is set aside, in case it was the user's."""
    forbidden = [change for change in changes if _is_forbidden(change, pending)]
    needed = {folder for change in forbidden if change.before for folder in parents(change.path)}
    folders = [change for change in changes if change.path in needed and not is_folder(change.after)]
    not_kept = []
    for name, _, after, *_ in forbidden:
        try:
            if after and after.is_file:
                set_aside(recorder.journal, name, recorder.store.read(after.content))
        except OSError:  # A full disk does not let a forbidden change stand.
            not_kept.append(name)
    steps = {change.path: change.inverse for change in forbidden + folders}
    failed = restore(recorder.kinds.root, steps.values(), recorder.store, not_kept)
    # A new folder may stay for the sake of a cache that has appeared in it.
    if strictly and (stuck := [c.path for c in forbidden if c.path in failed and (c.before or not is_folder(c.after))]):
        raise StateError(f"A command changed {stuck[0]}, and it cannot be put back: {failed[stuck[0]]}.")
    return forbidden


def _is_forbidden(change: Change, pending: PendingCommand) -> bool:
    if change.after and change.after.is_unknown:
        return False
    is_secret_link = change.kind is Kind.SECRET and change.before is not None and change.before.is_link
    return (
        change.kind is Kind.PROTECTED
        or (change.kind is Kind.GIT and pending.guards_git)
        or change.path in pending.secrets
        or is_secret_link
    )
