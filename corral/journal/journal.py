"""The changes of one run, in order. Each is on disk before it is made, or can be worked out afterwards."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from corral.errors import StateError
from corral.files.jsonl import saving
from corral.files.paths import parents
from corral.journal.changes import Author, Change, without_no_ops
from corral.journal.seal import Seal
from corral.journal.sealed_log import Entry, SealedLog
from corral.journal.state_folder import StateFolder, new_run_id
from corral.journal.store import Store
from corral.journal.version import Version, version_at

SET_ASIDE = "set-aside"
"""The folder in a run's records where the user finds files that had to make way."""


@dataclass(frozen=True)
class Reversal:
    """An undo, or a redo of the latest undo."""

    is_redo: bool
    undone_parts: Sequence[int]
    """The parts of the run that an undo takes back in full."""
    steps: Sequence[Change]
    """What it does to the workspace."""
    began_at: int

    def to_entry(self) -> Entry:
        parts = None if self.is_redo else self.undone_parts
        return {"reversal": {"parts": parts, "plan": [step.to_json() for step in self.steps], "at": self.began_at}}


class Journal:
    def __init__(self, state: StateFolder, run_id: str) -> None:
        self.state = state
        self.run_id = run_id
        self.folder = state.run_folder(run_id)
        self.set_aside_folder = self.folder / SET_ASIDE
        self.store = Store(self.folder / "objects")
        self.log = SealedLog(self.folder)
        self.parts: list[list[Change]] = [[]]
        """The changes of each prompt: the first, and each follow-up."""
        self.undos: list[Reversal] = []
        """Those that have not been redone, oldest first."""
        self.unfinished: Reversal | None = None
        self.made: list[Change] = []
        """All that the run has done to the workspace, with reversals and without swaps. Its length marks a moment."""
        self.swapped: list[Change] | None = None
        """During a swap, its changes and those of the check. They are no part of the run."""
        entries, self.is_whole = self.log.read()
        self._replay(entries)

    @classmethod
    def create(cls, state: StateFolder) -> "Journal":
        """The folder is made under another name, so that no run is ever without its seal."""
        run_id = new_run_id()
        draft = state.run_folder("new")
        with saving():
            draft.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.mkdir(0o700, exist_ok=True)
            log = SealedLog(draft)
            log.seal = Seal(active=time.time_ns())
            log.append()
            draft.rename(state.run_folder(run_id))
        return cls(state, run_id)

    @property
    def damage(self) -> str | None:
        if not self.is_whole:
            return f"The journal of run {self.run_id} is damaged: part of it is missing."
        if self.log.seal.command or self.log.seal.gap:
            return f"Run {self.run_id} was killed in a command, and the record of what that changed is damaged."
        return None

    @property
    def all_parts(self) -> range:
        return range(len(self.parts))

    @property
    def standing(self) -> list[int]:
        """The parts that have not been undone."""
        undone = {part for undo in self.undos for part in undo.undone_parts}
        return [part for part in self.all_parts if part not in undone]

    @property
    def last_part_is_undone(self) -> bool:
        return self.all_parts[-1] not in self.standing

    @property
    def changes(self) -> list[Change]:
        return self.changes_of(self.standing)

    def changes_of(self, parts: Iterable[int]) -> list[Change]:
        return [change for part in parts for change in self.parts[part]]

    def go_on(self, as_new_part: bool) -> None:
        """Start on a prompt. A part that has been undone is never added to."""
        if self.damage or self.unfinished:
            problem = self.damage or f"An undo or redo of run {self.run_id} was cut short."
            raise StateError(f"{problem} It cannot go on; start a new run.")
        entries = []
        if as_new_part or self.last_part_is_undone:
            entries.append({"part": len(self.parts)})
        self._write(entries, active=time.time_ns())

    def add(self, changes: Sequence[Change], **seal_fields: Any) -> None:
        if changes:
            seal_fields["changed"] = True
        self._write(change_entries(changes), **seal_fields)

    @contextmanager
    def writing(self, name: str, data: bytes, mode: int, folder_mode: int) -> Iterator[None]:
        """Put a write on record before it takes place, with the folders that it will make."""
        root = self.state.root
        new_folder = Version(stat.S_IFDIR | folder_mode)
        changes = [Change(folder, after=new_folder) for folder in parents(name) if not os.path.lexists(root / folder)]
        with saving():
            before = version_at(str(root / name), self.store.add_file)
            after = Version(stat.S_IFREG | mode, self.store.add(data))
        changes.append(Change(name, before, after, author=Author.TOOL))
        self.add(changes)
        try:
            yield
        finally:
            # The write may have failed, or the file system may have given it another mode.
            corrections = without_no_ops(
                change._replace(before=change.after, after=version_at(str(root / change.path))) for change in changes
            )
            if corrections:
                self.add(corrections)

    def begin_reversal(self, reversal: Reversal) -> None:
        self._write([reversal.to_entry()], half_done=True, undone_at=reversal.began_at)

    def end_reversal(self, done: bool) -> None:
        self._write([{"reversed": done}], half_done=False)
        self.log.append(undone_at=self.undos[-1].began_at if self.undos else 0)

    def begin_swap(self, steps: Iterable[Change]) -> None:
        self._write([{"swap": [step.to_json() for step in steps]}])

    def end_swap(self, staying: Iterable[Change]) -> None:
        """The changes that stay become the run's own."""
        self._write([{"swapped_back": True}, *change_entries(staying)])

    def _write(self, entries: list[Entry], **seal_fields: Any) -> None:
        if not self.is_whole:  # A forced undo goes on from what can be read, and the gap stays on record.
            readable, _ = self.log.read()
            self.log.seal = Seal(gap=True, changed=True)
            self.log.append(readable)
            self.is_whole = True
        self.log.append(entries, **seal_fields)
        self._replay(entries)

    def _replay(self, entries: list[Entry]) -> None:
        for entry in entries:
            match entry:
                case {"swap": steps}:
                    self.swapped = [Change.from_json(step)._replace(author=Author.SWAP) for step in steps]
                case {"swapped_back": _}:
                    self.swapped = None
                case {"change": stored} if self.swapped is not None:
                    self.swapped.append(Change.from_json(stored))
                case {"change": stored}:
                    change = Change.from_json(stored)
                    self.parts[-1].append(change)
                    self.made.append(change)
                case {"part": _}:
                    self.parts.append([])
                case {"reversal": {"parts": parts, "plan": steps, "at": began_at}}:
                    self.unfinished = Reversal(parts is None, parts or [], list(map(Change.from_json, steps)), began_at)
                case {"reversed": True} if self.unfinished:
                    self.made += self.unfinished.steps
                    if self.unfinished.is_redo:
                        del self.undos[-1:]
                    else:
                        self.undos.append(self.unfinished)
                    self.unfinished = None
                case {"reversed": False}:
                    self.unfinished = None


def change_entries(changes: Iterable[Change]) -> list[Entry]:
    return [{"change": change.to_json()} for change in changes]
