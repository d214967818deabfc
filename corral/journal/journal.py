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
from corral.journal.changes import Author, Change
from corral.journal.sealed_log import SealedLog
from corral.journal.state_folder import StateFolder
from corral.journal.store import Store, Version, version_at


@dataclass(frozen=True)
class Reversal:
    """An undo of some parts, or with `parts` None a redo of the latest undo."""

    parts: Sequence[int] | None
    plan: Sequence[Change]
    """What it does to the workspace. A redo is the reversal of this."""
    at: int


class Journal:
    def __init__(self, state: StateFolder, run_id: str) -> None:
        self.state = state
        self.run_id = run_id
        self.folder = state.run_folder(run_id)
        self.store = Store(self.folder / "objects")
        self.log = SealedLog(self.folder)
        self.parts: list[list[Change]] = [[]]
        """The changes of each prompt: the first, and each follow-up."""
        self.undos: list[Reversal] = []
        """Those that have not been redone, oldest first."""
        self.unfinished: Reversal | None = None
        self.made: list[Change] = []
        """All that Corral has done to the workspace, reversals included."""
        self.command_ended_at = time.monotonic()
        self.recent: list[Change] = []
        """All that it has done since the latest command, swaps included."""
        self.swapped: list[Change] | None = None
        """During a swap, its changes and those of the check. They are no part of the run."""
        entries, self.is_whole = self.log.read()
        for entry in entries:
            self._replay(entry)

    @classmethod
    def create(cls, state: StateFolder) -> "Journal":
        now = time.time()
        run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 0x10000):04x}"
        with saving():  # A run has its seal from the moment that it exists.
            (state.folder / "runs").mkdir(0o700, parents=True, exist_ok=True)
            (draft := state.folder / "runs" / "new").mkdir(0o700, exist_ok=True)
            log = SealedLog(draft)
            log.seal = {}
            log.commit(active=time.time_ns())
            draft.rename(state.run_folder(run_id))
        return cls(state, run_id)

    @property
    def damage(self) -> str | None:
        if not self.is_whole:
            return f"The journal of run {self.run_id} is damaged: part of it is missing."
        if self.log.seal.get("command") or self.log.seal.get("gap"):
            return f"Run {self.run_id} was killed in a command, and the record of what that changed is damaged."
        return None

    @property
    def standing(self) -> list[int]:
        """The parts that have not been undone."""
        undone = {part for undo in self.undos for part in undo.parts or ()}
        return [part for part in range(len(self.parts)) if part not in undone]

    @property
    def changes(self) -> list[Change]:
        return self.changes_of(self.standing)

    def changes_of(self, parts: Iterable[int]) -> list[Change]:
        return [change for part in parts for change in self.parts[part]]

    def go_on(self, as_new_part: bool) -> None:
        if self.damage or self.unfinished:
            problem = self.damage or f"An undo or redo of run {self.run_id} was cut short."
            raise StateError(f"{problem} It cannot go on; start a new run.")
        is_undone = len(self.parts) - 1 not in self.standing
        self._write([{"part": len(self.parts)}] if as_new_part or is_undone else [], active=time.time_ns())

    def add(self, changes: Iterable[Change], **facts: Any) -> None:
        entries = [{"change": change} for change in changes]
        self._write(entries, **facts, **({"changed": True} if entries else {}))

    @contextmanager
    def writing(self, name: str, data: bytes, mode: int, folder_mode: int) -> Iterator[None]:
        """Put a write on record before it takes place, with the folders that it will make."""
        root = self.state.root
        missing = [folder for folder in parents(name) if not os.path.lexists(root / folder)]
        changes = [Change(folder, None, Version(stat.S_IFDIR | folder_mode)) for folder in missing]
        with saving():
            before = version_at(str(root / name), self.store.add_file)
            changes.append(Change(name, before, Version(stat.S_IFREG | mode, self.store.add(data)), author=Author.TOOL))
        self.add(changes)
        try:
            yield
        finally:
            # It may have failed, or the system may have had its own ideas about a mode.
            made = [
                change._replace(before=change.after, after=version_at(str(root / change.path))) for change in changes
            ]
            if corrections := [change for change in made if change.before != change.after]:
                self.add(corrections)

    def begin_reversal(self, parts: Sequence[int] | None, plan: Sequence[Change]) -> None:
        now = time.time_ns()
        self._write([{"reversal": {"parts": parts, "plan": plan, "at": now}}], half_done=True, undone_at=now)

    def end_reversal(self, done: bool) -> None:
        self._write([{"reversed": done}], half_done=False)
        self.log.commit(undone_at=self.undos[-1].at if self.undos else 0)

    def begin_swap(self, plan: Sequence[Change]) -> None:
        self._write([{"swap": plan}])

    def end_swap(self, staying: Iterable[Change]) -> None:
        self._write([{"swapped_back": True}, *({"change": change} for change in staying)])

    def _write(self, entries: list[dict[str, Any]], **facts: Any) -> None:
        if not self.is_whole:  # A forced undo goes on from what can be read, and the gap stays on record.
            self.log.seal = {}
            self.log.commit(self.log.read()[0], gap=True, changed=True)
            self.is_whole = True
        self.log.commit(entries, **facts)
        for entry in entries:
            self._replay(entry)

    def _replay(self, entry: dict[str, Any]) -> None:
        match entry:
            case {"swap": plan}:
                self.swapped = [Change.from_json(step)._replace(author=Author.SWAP) for step in plan]
                self.recent += self.swapped
            case {"swapped_back": _}:
                self.recent += self.swapped or ()
                self.swapped = None
            case {"change": stored} if self.swapped is not None:
                self.swapped.append(Change.from_json(stored))
            case {"change": stored}:
                self.parts[-1].append(change := Change.from_json(stored))
                self.made.append(change)
                self.recent.append(change)
            case {"part": _}:
                self.parts.append([])
            case {"reversal": {"parts": parts, "plan": plan, "at": at}}:
                self.unfinished = Reversal(parts, [*map(Change.from_json, plan)], at)
            case {"reversed": done} if self.unfinished:
                if done:
                    self.made += self.unfinished.plan
                    self.recent += self.unfinished.plan
                    self.undos = self.undos[:-1] if self.unfinished.parts is None else [*self.undos, self.unfinished]
                self.unfinished = None
