"""Bring records of version 1 up to date. docs/formats.md has both versions."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from corral.errors import StateError
from corral.files.jsonl import read_lines, saving
from corral.files.kinds import Kind
from corral.journal.changes import Change, net
from corral.journal.journal import Reversal, change_entries
from corral.journal.scan import GitFiles
from corral.journal.seal import SEAL, PendingCommand
from corral.journal.sealed_log import LOG, Entry, SealedLog
from corral.journal.snapshot import Snapshot
from corral.journal.state_folder import StateFolder, started_at
from corral.journal.store import Store
from corral.journal.version import Version

HEADER_1 = b'{"version": 1}'
OLD_LOG = "journal-1.jsonl"


def migrate(state: StateFolder, scratch_folders: Iterable[Path]) -> None:
    """The workspace must be locked. A run is migrated once it has a seal, so a kill here only means doing it again."""
    for run_id in state.run_ids():
        folder = state.run_folder(run_id)
        if not (folder / SEAL).exists() and _is_version_1(folder):
            with saving():
                _migrate_run(state, run_id, scratch_folders)


def _is_version_1(folder: Path) -> bool:
    for name in (OLD_LOG, LOG, "record.jsonl"):
        with suppress(OSError), (folder / name).open("rb") as file:
            return file.read(len(HEADER_1)) == HEADER_1
    return False


def _migrate_run(state: StateFolder, run_id: str, scratch_folders: Iterable[Path]) -> None:
    folder = state.run_folder(run_id)
    if (folder / LOG).exists() and not (folder / OLD_LOG).exists():
        (folder / LOG).rename(folder / OLD_LOG)
    changes: list[Change] = []
    undone: list[Change] = []
    for entry in read_lines(folder / OLD_LOG):
        start = entry.get("undone_from")
        if start is None:
            changes.append(_change(entry))
        else:
            undone = changes[start:]
            del changes[start:]
    shared = Store(state.objects)
    own = Store(folder / "objects")
    for change in changes + undone:
        own.add_from(shared, change.before.content)
        own.add_from(shared, change.after.content)

    entries = change_entries(changes or undone)
    active = started_at(run_id)
    undone_at = 0
    if undone and not changes:
        undone_at = active
        steps = [change.inverse for change in net(undone)]
        undo = Reversal(is_redo=False, undone_parts=[0], steps=steps, began_at=undone_at)
        entries += [undo.to_entry(), {"reversed": True}]
    command = _killed_command(state, run_id, scratch_folders)
    SealedLog(folder).append(entries, active=active, changed=bool(entries), command=command, undone_at=undone_at)
    (folder / OLD_LOG).unlink(missing_ok=True)


def _change(entry: Entry) -> Change:
    change = Change(entry["path"], Version.from_json(entry["before"]), Version.from_json(entry["after"]))
    above, dot_git, _ = f"/{change.path}/".partition("/.git/")
    if dot_git:
        return change._replace(kind=Kind.GIT, area=f"{above}/.git".removeprefix("/"))
    return change


def _killed_command(state: StateFolder, run_id: str, scratch_folders: Iterable[Path]) -> PendingCommand | None:
    """Its snapshot is still read as it is. Copies of secrets lay in the run's temporary folder."""
    with suppress(StateError):
        for old in read_lines(state.command):
            if old["run_id"] != run_id:
                continue
            shared = Store(state.objects)
            for scratch in scratch_folders:
                for copy in scratch.glob("spares/*"):
                    if stat.S_ISREG(os.lstat(copy).st_mode):
                        shared.add_file(str(copy))
            snapshot = Snapshot(state.snapshot)
            return PendingCommand(
                snapshot=snapshot.checksum if snapshot.stamps else -1,
                left_out=old["unheld"],
                protected=old["protected"],
                git=GitFiles.ALL,
                guards_git=old["guards_git"],
                secrets=list(old["secrets"]),
                guards_secrets=old["fenced"],
            )
    return None
