"""Take hold of a workspace for one run, and leave it in order however the run ends."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from corral.errors import Refusal
from corral.journal.journal import Journal, prune
from corral.journal.recorder import Recorder
from corral.journal.state_folder import StateFolder
from corral.sandbox.policy import Policy
from corral.sandbox.sandbox import Sandbox
from corral.text.mask import Mask
from corral.workspace.dry_run import copy_workspace
from corral.workspace.paths import matcher
from corral.workspace.scratch import Scratch
from corral.workspace.secrets import Secrets
from corral.workspace.seen import Seen
from corral.workspace.shell import Shell, recover_command
from corral.workspace.tree import walk
from corral.workspace.workspace import Workspace


@contextmanager
def hold(root: Path) -> Iterator[StateFolder]:
    """Lock the workspace, and first complete the journal of any run that was killed in it."""
    state = StateFolder(root)
    with state.locked():
        _tidy(state)
        try:
            yield state
        finally:
            _tidy(state)


def look_at(root: Path) -> StateFolder:
    """The records of a workspace, for reading. A run that is at work there is no obstacle."""
    state = StateFolder(root)
    if state.command.exists():
        with suppress(Refusal), hold(root):
            pass
    return state


def _tidy(state: StateFolder) -> None:
    scratch = Scratch(state)
    recover_command(Recorder(state, Secrets(state.root), scratch))
    scratch.remove()


@contextmanager
def open_workspace(
    state: StateFolder,
    policy: Policy,
    mask: Mask,
    script_timeout: float,
    protected: Sequence[str] = (),
    run_id: str | None = None,
    dry_run: bool = False,
) -> Iterator[Workspace]:
    """Start a run in a workspace that is held, or go on with `run_id`. A dry run gets a copy."""
    root, scratch = state.root, Scratch(state)
    opened = [path.relative_to(root).as_posix() for path in map(Path, policy.readable) if path.is_relative_to(root)]
    protected = [_checked_glob(root, glob) for glob in protected]
    if dry_run:
        copy = scratch.folder("copy") / root.name
        policy = copy_workspace(policy, copy, Secrets(root, opened))
        root, objects, state = copy, state.objects, StateFolder(copy, scratch.folder("state"))
        state.objects = objects  # The same contents need not be stored again.
    journal = Journal(state, run_id or state.new_run())
    if not run_id:
        prune(state)
    secrets = Secrets(root, opened)
    with closing(Sandbox(policy, scratch)) as sandbox:
        shell = Shell(sandbox, Recorder(state, secrets, scratch, journal), secrets, mask, protected)
        yield Workspace(root, secrets, Seen(root), journal, shell, protected, policy.workspace_writable, script_timeout)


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
