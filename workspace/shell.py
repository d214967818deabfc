"""Run a command in the workspace: sandboxed, journalled, and with its secrets masked."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from workspace.journal.runs import Journal
from workspace.journal.scan import Scan, scan
from workspace.journal.watch import Terms, Watcher
from workspace.paths import matcher, parents
from workspace.sandbox.policy import Fences, Level
from workspace.sandbox.process import Finished
from workspace.sandbox.sandbox import Sandbox
from workspace.secrets import Secrets
from workspace.syntax import outdate_bytecode
from workspace.tree import Access, is_installed

MOST_MOUNTED = 200
"""Mounts of one kind. Each makes the next slower. Protected paths past this are still put back."""


class Shell:
    def __init__(
        self, sandbox: Sandbox, journal: Journal, watcher: Watcher, secrets: Secrets, protected: Sequence[str]
    ) -> None:
        self._sandbox, self._journal, self._watcher, self._secrets = sandbox, journal, watcher, secrets
        self._root = journal.state.root
        self._protected = list(protected)
        self._own_environment: list[str] = []
        if (prefix := Path(sys.prefix).resolve()) != self._root and prefix.is_relative_to(self._root):
            self._own_environment = [prefix.relative_to(self._root).as_posix()]

    def run(self, command: str | Sequence[str], timeout: float) -> Finished:
        log, known = self._journal.log, len(self._journal.log.changes)
        # The launcher starts first, to be ready in time, and is closed first, so that the books close on a still tree.
        with self._sandbox.launcher() as launcher, self._guarding() as (fences, pulse), closing(launcher):
            finished = self._sandbox.run(launcher, command, timeout, fences, pulse)
        for change in log.changes[known:]:
            if change.before and change.after and change.after.is_file:
                outdate_bytecode(self._root / change.path)
        output = self._secrets.scrub(finished.output, fences.secrets)
        return replace(finished, output=output, put_back=self._watcher.put_back)

    def settle(self) -> None:
        """Finish the books of a command, if an interruption cut that short."""
        self._watcher.recover(self._journal.log)

    @contextmanager
    def _guarding(self) -> Iterator[tuple[Fences, Path | None]]:
        """What the command must keep off, and the file on which its launcher notes that it is alive."""
        if self._sandbox.permissions.read_only:
            with Access() as access:
                found = scan(self._root, access, lambda name, path, mode: is_installed(path))
                secrets = self._secrets.among(found.stamps)
            yield self._fences(found, secrets), None
            return
        self.settle()
        terms, held = self._terms()
        with self._watcher.watching(terms, self._journal.log, held) as (watch, found):
            yield self._fences(found, list(watch.secrets)), self._watcher.marker

    def _terms(self) -> tuple[Terms, set[str]]:
        level = self._sandbox.level
        fenced = level is Level.FULL
        # What this run has made stays in the journal, even if it is large or looks installed.
        held = {name for change in self._journal.log.changes for name in (change.path, *parents(change.path))}
        # The packages that Corral itself runs on must not change under it.
        own = [] if fenced else self._own_environment
        protected = [*self._protected, *(f"/{name}".replace("[", "[[]") for name in own)]
        return Terms(self._journal.run_id, protected, fenced, level is not Level.OFF), held.union(own)

    def _fences(self, found: Scan, secrets: list[str]) -> Fences:
        hidden = [name for name in secrets if name not in self._secrets.opened]
        # A socket leads to a process outside, wherever its file lies.
        sockets = [name for name, stamp in found.stamps.items() if stat.S_ISSOCK(stamp[0])]
        shared = found.shared()[:MOST_MOUNTED]  # Writing into one would change the file outside too.
        return Fences(hidden, sockets, [*found.unheld, *secrets, *shared, *self._protected_in(found)])

    def _protected_in(self, found: Scan) -> list[str]:
        if not self._protected:
            return []
        names = set(filter(matcher(self._protected), found.stamps)) - {"."}
        topmost = sorted(name for name in names if os.path.dirname(name) not in names)
        return [name for name in topmost if not stat.S_ISLNK(found.stamps[name][0])][:MOST_MOUNTED]
