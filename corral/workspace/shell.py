"""Run a command in the workspace: sandboxed, recorded, and with its secrets masked."""

import os
import stat
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from corral.journal.recorder import PendingCommand, Recorder
from corral.journal.scan import Scan, scan
from corral.sandbox.policy import Level, Policy
from corral.sandbox.result import CommandResult
from corral.sandbox.sandbox import Sandbox
from corral.text.excerpt import first_few
from corral.text.mask import Mask
from corral.workspace.kinds import Kind, folder_kind
from corral.workspace.paths import matcher
from corral.workspace.protection import put_back
from corral.workspace.secrets import Secrets
from corral.workspace.tree import Access

MOST_MOUNTED = 200
"""Mounts of one kind. Each makes the next slower. Protected paths past this are still put back."""


class Shell:
    def __init__(
        self, sandbox: Sandbox, recorder: Recorder, secrets: Secrets, mask: Mask, protected: Sequence[str]
    ) -> None:
        self._sandbox, self._recorder, self._secrets, self._mask = sandbox, recorder, secrets, mask
        self._root, self._protected = Path(sandbox.policy.workspace), list(protected)

    @property
    def level(self) -> Level:
        return self._sandbox.level

    def run(self, command: str, timeout: float) -> CommandResult:
        if not self._sandbox.policy.workspace_writable:
            with Access() as access:
                found = scan(self._root, access, lambda name, path, mode: folder_kind(path) is Kind.INSTALLED)
                return self._sandbox.run(command, self._policy(found, self._secrets.among(found.stamps)), timeout)
        self.recover()
        # The packages that Corral itself runs on must not change under it.
        own = [] if self.level is Level.FULL else _own_environment(self._root)
        protected = [*self._protected, *(f"/{name}".replace("[", "[[]") for name in own)]
        with self._recorder.recording(self.level, protected, own) as (pending, found):
            try:
                policy = self._policy(found, list(pending.secrets))
                result = self._sandbox.run(command, policy, timeout, self._recorder.heartbeat)
            finally:
                restored = _finish(self._recorder, pending)
        notes = [f"These may not change, and were put back: {first_few(restored, 5)}."] if restored else []
        return replace(result, notes=[*result.notes, *notes], put_back=restored)

    def recover(self) -> None:
        recover_command(self._recorder)

    def _policy(self, found: Scan, secrets: list[str]) -> Policy:
        hidden = [name for name in secrets if name not in self._secrets.opened]
        self._mask.learn(self._secrets.lines(hidden))
        # A socket leads to a process outside, wherever its file lies.
        hidden += [name for name, stamp in found.stamps.items() if stat.S_ISSOCK(stamp[0])]
        shared = found.linked_elsewhere()[:MOST_MOUNTED]  # Writing into one would change the file outside too.
        policy, read_only = self._sandbox.policy, [*found.left_out, *secrets, *shared, *self._protected_in(found)]
        return replace(
            policy,
            read_only=[f"{self._root}/{name}" for name in read_only],
            hidden=[*policy.hidden, *self._recorder.secret_copies_if_any(), *(f"{self._root}/{n}" for n in hidden)],
        )

    def _protected_in(self, found: Scan) -> list[str]:
        if not self._protected:
            return []
        names = set(filter(matcher(self._protected), found.stamps)) - {"."}
        topmost = sorted(name for name in names if os.path.dirname(name) not in names)
        return [name for name in topmost if not stat.S_ISLNK(found.stamps[name][0])][:MOST_MOUNTED]


def recover_command(recorder: Recorder) -> None:
    """Complete the journal for a command that an interruption or a kill cut short."""
    if pending := recorder.unfinished():
        _finish(recorder, pending)


def _finish(recorder: Recorder, pending: PendingCommand) -> list[str]:
    observed = recorder.observe(pending)
    restored = put_back(recorder, pending, *observed)
    recorder.finish(pending, *(recorder.observe(pending) if restored else observed))
    return restored


def _own_environment(root: Path) -> list[str]:
    prefix = Path(sys.prefix).resolve()
    return [prefix.relative_to(root).as_posix()] if prefix != root and prefix.is_relative_to(root) else []
