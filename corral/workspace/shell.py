"""Run a command in the workspace: sandboxed, recorded, and with what it may not change put back."""

import os
import stat
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from corral.files.kinds import Kind
from corral.files.paths import matcher
from corral.files.secrets import start_of
from corral.files.tree import Access
from corral.journal.changes import Author
from corral.journal.links import Links
from corral.journal.protection import put_back
from corral.journal.recorder import PendingCommand, Recorder, secrets_in
from corral.journal.scan import GitFiles, Scan, scan
from corral.sandbox.policy import Guards, Level
from corral.sandbox.private_folders import Owner
from corral.sandbox.result import CommandResult
from corral.sandbox.sandbox import Sandbox
from corral.secrets.stand_ins import stand_in
from corral.text.excerpt import first_few

MOST_MOUNTED = 200
"""Read-only paths of one kind. Each makes the next slower. Protected paths past this are still put back."""


class Shell:
    def __init__(self, sandbox: Sandbox, recorder: Recorder, check: str | None = None) -> None:
        self.sandbox = sandbox
        self._recorder = recorder
        self._kinds = recorder.kinds
        self._root = recorder.kinds.root
        self.check = check
        self._grants = sandbox.grants

    def run(self, command: str, timeout: float, watch_pipeline: bool = False) -> CommandResult:
        owner = Owner.CHECK if self.is_check(command) else Owner.MODEL
        if not self._grants.workspace_writable:
            with Access() as access:
                found = scan(self._kinds, access, GitFiles.NONE, left_out=None)
                guards = self._guards(found, secrets_in(found, self._kinds))
            return self.sandbox.run(command, owner, guards, timeout, None, watch_pipeline)
        self.recover()
        found, pending = self._recorder.begin(self._terms(command), self.sandbox.copies_on_write)
        try:
            guards = self._guards(found, pending.secrets)
            result = self.sandbox.run(command, owner, guards, timeout, self._recorder.heartbeat, watch_pipeline)
        finally:
            restored = finish_command(self._recorder, pending)
        if not restored:
            return result
        note = f"These may not change, and were put back: {first_few(sorted(restored), 5)}."
        where = self._recorder.journal.folder / "set-aside"
        note += f" What had been written there is in {where}." if where.exists() else ""
        protected = [name for name, kind in restored.items() if kind is Kind.PROTECTED]
        tampered = any((self._root / name).is_file() for name in protected)
        return replace(result, notes=[*result.notes, note], rewrote_protected_file=tampered)

    def recover(self) -> None:
        """Complete the journal for a command that an interruption cut short."""
        if pending := self._recorder.pending:
            finish_command(self._recorder, pending)

    def is_check(self, command: str) -> bool:
        return self.check is not None and command.strip() == self.check.strip()

    def _terms(self, command: str) -> PendingCommand:
        level = self.sandbox.level
        git = {Level.OFF: GitFiles.ALL, Level.BASIC: GitFiles.CONTROLS}.get(level, GitFiles.NONE)
        return PendingCommand(
            git=GitFiles.NONE if self._grants.opens_git else git,
            guards_git=level is not Level.OFF and not self._grants.opens_git,
            guards_secrets=level is not Level.OFF,
            author=Author.CHECK if self.is_check(command) else Author.COMMAND,
            protected=self._kinds.protected,
        )

    def _guards(self, found: Scan, secrets: Sequence[str]) -> Guards:
        kinds = self._kinds
        root = self._root
        hidden = [name for name in secrets if name not in kinds.secrets.opened and not self._is_committed(name)]
        git = [] if self._grants.opens_git else [*found.git_folders, *([".git"] if _is_file(found, ".git") else [])]
        read_only = {*found.unheld, *secrets, *git, *self._protected_in(found), *_own_environment(root)}
        # Writing into a file that has a name elsewhere, in the journal or outside, would change it there too.
        contents = self._recorder.snapshot.contents if self._grants.workspace_writable else {}
        stamps = found.stamps
        linked = (name for name, key in contents.items() if "_" in key and name in stamps)
        shared = [*found.linked_elsewhere(), *(name for name in linked if stat.S_ISREG(stamps[name][0]))]
        # A file that the run has moved into a cache is out of the scan's sight.
        replaced = self._recorder.journal.store.keys if self._grants.workspace_writable else ()
        inodes = {stamps[name][1] for name in shared} | {int(key.partition("_")[0]) for key in replaced if "_" in key}
        if not self.sandbox.copies_on_write:
            areas = {kinds.area(name) for name in shared if kinds.of(name) is not Kind.BUILD}
            # On macOS installers clone files rather than link them.
            read_only.update(sorted(areas - kinds.installed if sys.platform == "darwin" else areas)[:MOST_MOUNTED])
        return Guards(
            read_only=[f"{root}/{name}" for name in sorted(read_only)],
            hidden={
                **{f"{root}/{name}": stand_in(name, start_of(root / name)) for name in hidden},
                **{f"{root}/{name}": "" for name in found.sockets},  # Each leads to a process outside.
            },
            secret_inodes={found.stamps[name][1] for name in hidden},
            shared_inodes=inodes if self.sandbox.copies_on_write else set(),
            unshare=Links(self._recorder.journal.state, kinds, found).release,
        )

    def _is_committed(self, name: str) -> bool:
        return bool(self._kinds.repository and self._kinds.repository.shows(name))

    def _protected_in(self, found: Scan) -> list[str]:
        if not self._kinds.protected:
            return []
        matching = filter(matcher(self._kinds.protected), found.stamps)
        names = {name for name in matching if name != "." and self._kinds.of(name) is Kind.PROTECTED}
        topmost = sorted(name for name in names if os.path.dirname(name) not in names)
        return [name for name in topmost if not stat.S_ISLNK(found.stamps[name][0])][:MOST_MOUNTED]


def finish_command(recorder: Recorder, pending: PendingCommand, died_at: int | None = None) -> dict[str, Kind]:
    """Record what the command did. Returns the paths that were put back."""
    observed = recorder.observe(pending, died_at)
    if restored := put_back(recorder, pending, observed.changes, strictly=died_at is None):
        again = recorder.observe(pending)
        paths = {change.path for change in restored}
        standing = {change.path: change for change in again.changes}
        kept = [standing[c.path] if c.path in paths else c for c in observed.changes if c.path in standing]
        observed = replace(again, changes=kept)
    recorder.finish(observed)
    return {change.path: change.kind for change in restored}


def _is_file(found: Scan, name: str) -> bool:
    return name in found.stamps and stat.S_ISREG(found.stamps[name][0])


def _own_environment(root: Path) -> list[str]:
    """The packages that Corral itself runs on must not change under it."""
    prefix = Path(sys.prefix).resolve()
    return [prefix.relative_to(root).as_posix()] if prefix != root and prefix.is_relative_to(root) else []
