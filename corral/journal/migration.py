"""Bring records of version 1 up to date. docs/formats.md has both versions."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from corral.errors import StateError
from corral.files.jsonl import read_lines, saving
from corral.files.kinds import Kind
from corral.journal.changes import Change, net
from corral.journal.recorder import PendingCommand
from corral.journal.retention import started_at
from corral.journal.scan import GitFiles
from corral.journal.sealed_log import LOG, SEAL, SealedLog
from corral.journal.snapshot import Snapshot
from corral.journal.state_folder import StateFolder
from corral.journal.store import Store, Version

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
    changes = list[Change]()
    undone = list[Change]()
    for entry in read_lines(folder / OLD_LOG):
        if (start := entry.get("undone_from")) is not None:
            changes, undone = changes[:start], changes[start:]
        else:
            changes.append(_change(entry))
    shared = Store(state.objects)
    own = Store(folder / "objects")
    for side in (side for change in changes + undone for side in (change.before, change.after) if side):
        own.take_from(shared, side.content)

    entries: list[dict[str, Any]] = [{"change": change} for change in changes or undone]
    facts = {"active": started_at(run_id), "changed": bool(entries)} | _killed_command(state, run_id, scratch_folders)
    if undone and not changes:
        plan = [change.inverse for change in net(undone)]
        entries += [{"reversal": {"parts": [0], "plan": plan, "at": facts["active"]}}, {"reversed": True}]
        facts["undone_at"] = facts["active"]
    SealedLog(folder).commit(entries, **facts)
    (folder / OLD_LOG).unlink(missing_ok=True)


def _change(entry: dict[str, Any]) -> Change:
    before, after = (Version(*entry[side]) if entry[side] else None for side in ("before", "after"))
    above, dot_git, _ = f"/{entry['path']}/".partition("/.git/")
    return Change(entry["path"], before, after, *((Kind.GIT, f"{above}/.git"[1:]) if dot_git else (Kind.WORK, "")))


def _killed_command(state: StateFolder, run_id: str, scratch_folders: Iterable[Path]) -> dict[str, Any]:
    """Its snapshot is still read as it is. Copies of secrets lay in the run's temporary folder."""
    with suppress(StateError):
        for old in read_lines(state.command):
            if old["run_id"] == run_id:
                snapshot = Snapshot(state.snapshot)
                shared = Store(state.objects)
                for copy in (path for scratch in scratch_folders for path in scratch.glob("spares/*")):
                    if stat.S_ISREG(os.lstat(copy).st_mode):
                        shared.add_file(str(copy))
                pending = PendingCommand(
                    snapshot=snapshot.checksum if snapshot.stamps else -1,
                    left_out=old["unheld"],
                    protected=old["protected"],
                    git=GitFiles.ALL,
                    guards_git=old["guards_git"],
                    secrets=list(old["secrets"]),
                    guards_secrets=old["fenced"],
                )
                return {"command": vars(pending)}
    return {}
