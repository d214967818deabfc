"""Take hold of a workspace for one run, and leave it in order however the run ends."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from workspace.errors import Refusal
from workspace.guarded import Workspace
from workspace.journal.runs import Journal, prune
from workspace.journal.store import Store
from workspace.journal.watch import Watcher
from workspace.paths import matcher
from workspace.rehearsal import copy_workspace
from workspace.sandbox.policy import Permissions
from workspace.sandbox.sandbox import Sandbox
from workspace.scratch import Scratch
from workspace.secrets import Secrets
from workspace.seen import Seen
from workspace.shell import Shell
from workspace.state import State
from workspace.tree import walk


@contextmanager
def hold(root: Path) -> Iterator[State]:
    """Lock the workspace, and first finish the books of any run that was killed in it."""
    state = State(root)
    with state.locked():
        _tidy(state)
        try:
            yield state
        finally:
            _tidy(state)


def look_at(root: Path) -> State:
    """The records of a workspace, for reading. A run that is at work there is no obstacle."""
    state = State(root)
    if state.command.exists():
        with suppress(Refusal), hold(root):
            pass
    return state


def _tidy(state: State) -> None:
    scratch = Scratch(state)
    Watcher(state, Store(state.objects), Secrets(state.root), scratch).recover()
    scratch.remove()


def open_workspace(
    state: State,
    permissions: Permissions,
    *,
    protected: Sequence[str] = (),
    script_timeout: float = 30,
    run_id: str | None = None,
    dry_run: bool = False,
) -> Workspace:
    """Start a run in a workspace that is held, or go on with `run_id`. A dry run gets a copy."""
    root, scratch, original = state.root, Scratch(state), None
    opened = [path.relative_to(root).as_posix() for path in permissions.readable if path.is_relative_to(root)]
    protected = [_checked_glob(root, glob) for glob in protected]
    if dry_run:
        copy = scratch.folder("copy") / root.name
        original = copy_workspace(root, copy, Secrets(root, opened))
        root, objects, state = copy, state.objects, State(copy, scratch.folder("state"))
        state.objects = objects  # The same contents need not be stored again.
    journal = Journal(state, run_id or state.new_run())
    if not run_id:
        prune(state)
    secrets = Secrets(root, opened)
    sandbox = Sandbox(root, scratch, permissions, original)
    shell = Shell(sandbox, journal, Watcher(state, journal.store, secrets, scratch), secrets, protected)
    return Workspace(root, secrets, Seen(root), journal, sandbox, shell, protected, script_timeout)


def _checked_glob(root: Path, glob: str) -> str:
    """A glob that matches nothing is a typing mistake, and would leave the files it meant unguarded."""
    readings = (
        glob,
        glob.removeprefix(f"{root}{os.sep}"),
        glob.removeprefix("./").removeprefix(f"{root.name}/"),
    )
    for reading in dict.fromkeys(readings):
        names = (name for name, _ in walk(root, lambda name, entry: entry.name != ".git"))
        if reading and any(map(matcher([reading]), names)):
            return reading
    raise Refusal(f"--protect {glob!r} matches nothing in {root}. Give it relative to the workspace, in quotes.")
