"""Take hold of a workspace for one run, and leave it in order however the run ends."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from corral.engine.events import Notice, Sink
from corral.errors import Refusal
from corral.files.jsonl import read_lines, saving
from corral.files.kinds import Kind, Kinds
from corral.files.listing import work_files
from corral.files.paths import literal_glob, matcher, within
from corral.files.repository import find_repository
from corral.files.scratch import Scratch
from corral.files.secrets import Secrets, learn_from_git
from corral.journal.journal import Journal
from corral.journal.migration import migrate
from corral.journal.recorder import Recorder
from corral.journal.state_folder import DAYS_KEPT, StateFolder
from corral.journal.swap import WorkSetAside, swap_back
from corral.sandbox.policy import Grants, Surroundings
from corral.sandbox.sandbox import Sandbox
from corral.secrets.mask import Mask
from corral.text.excerpt import first_few
from corral.workspace.dry_run import copy_workspace
from corral.workspace.seen import Seen
from corral.workspace.shell import Shell, finish_command
from corral.workspace.surroundings import surroundings
from corral.workspace.workspace import Limits, Workspace


@contextmanager
def hold(root: Path, emit: Sink) -> Iterator[StateFolder]:
    """Lock the workspace, and first complete the journal of any run that was killed in it."""
    state = StateFolder(root)
    with state.locked():
        if state.expired:
            emit(Notice(f"After {DAYS_KEPT} days unused, the records of {first_few(state.expired, 5)} have expired."))
        scratch = Scratch(state.root, state.folder)
        migrate(state, scratch.left_behind())
        _recover_killed_command(state)
        _recover_killed_swap(state, emit)
        scratch.remove()
        try:
            yield state
        finally:
            scratch.remove()


def look_at(root: Path, emit: Sink) -> StateFolder:
    """The records of a workspace, for reading. A run that is at work there is no obstacle."""
    with suppress(Refusal), hold(root, emit):
        pass
    return StateFolder(root)


def kinds_in(root: Path, protected: Sequence[str] = ()) -> Kinds:
    return Kinds(root, find_repository(root), Secrets(root, Mask()), protected)


@contextmanager
def open_workspace(
    state: StateFolder,
    grants: Grants,
    mask: Mask,
    limits: Limits,
    protected: Sequence[str] = (),
    run_id: str | None = None,
    dry_run: bool = False,
    check: str | None = None,
) -> Iterator[Workspace]:
    """Start a run in a workspace that is held, or go on with `run_id`. A dry run gets a copy."""
    root = state.root
    scratch = Scratch(state.root, state.folder)
    repository = find_repository(state.root)
    opened = [path.relative_to(root).as_posix() for path in map(Path, grants.readable) if path.is_relative_to(root)]
    kinds = Kinds(root, repository, Secrets(root, mask, opened))
    names = work_files(kinds)
    inside = (Path(path).relative_to(root) for path in grants.settings_files if within(path, str(root)))
    protected = [*(_checked_glob(kinds, glob) for glob in protected), *(literal_glob(p.as_posix()) for p in inside)]
    if repository:
        learn_from_git(repository, mask)
    look_around = partial(surroundings, grants, repository, mask, state.home)
    linked = Surroundings()
    if dry_run:
        grants, linked, repository = copy_workspace(kinds, grants, scratch.folder("copy"))
        root = Path(grants.workspace)
        state = StateFolder(root, scratch.folder("state"))
    kinds = Kinds(root, repository, Secrets(root, mask, opened) if dry_run else kinds.secrets, protected)
    journal = Journal(state, run_id) if run_id else Journal.create(state)
    mask.salt = journal.run_id
    with ExitStack() as stack:
        recorder = stack.enter_context(closing(Recorder(journal, kinds, is_passing=dry_run)))
        sandbox = stack.enter_context(
            closing(Sandbox(grants, lambda: look_around() + linked, repository, scratch, mask))
        )
        yield Workspace(root, kinds, names, mask, Seen(root), journal, Shell(sandbox, recorder, check), limits)


def _recover_killed_command(state: StateFolder) -> None:
    """If a record that this needs is damaged, the command stays pending, and undo then refuses the run."""
    for marker in list(read_lines(state.command)):
        journal = Journal(state, marker["run_id"])
        stored = journal.log.seal.get("command")
        recorder = Recorder(journal, kinds_in(state.root, stored["protected"] if stored else ()))
        if journal.is_whole and (pending := recorder.pending) and pending.snapshot == recorder.snapshot.checksum:
            finish_command(recorder, pending, died_at=state.command.stat().st_mtime_ns)
            recorder.close()
    with saving():
        state.command.unlink(missing_ok=True)


def _recover_killed_swap(state: StateFolder, emit: Sink) -> None:
    for marker in list(read_lines(state.swap)):
        journal = Journal(state, marker["run_id"])
        if journal.swapped is not None:
            try:
                remark = swap_back(journal, kinds_in(state.root))
            except WorkSetAside as conflict:
                remark = str(conflict)
            emit(
                Notice(f"Run {journal.run_id} stopped in a trial of its check. Its work is put back.\n{remark}".strip())
            )
    state.swap.unlink(missing_ok=True)


def _checked_glob(kinds: Kinds, glob: str) -> str:
    """A glob that matches nothing is a typing mistake, and would leave the files it meant unguarded."""
    root = kinds.root
    readings = (glob, glob.removeprefix(f"{root}{os.sep}"), glob.removeprefix("./").removeprefix(f"{root.name}/"))
    for reading in filter(None, dict.fromkeys(readings)):
        if set(reading) & set("[{") and os.path.lexists(root / reading):
            return literal_glob(reading.removeprefix("./"))
        walk = kinds.walk("", lambda folder: folder.kind in (Kind.WORK, Kind.IGNORED))
        if any(map(matcher([reading]), (folder.prefix + entry.name for folder, entries in walk for entry in entries))):
            return reading
    raise Refusal(f"--protect {glob!r} matches nothing in {root}. Give it relative to the workspace, in quotes.")
