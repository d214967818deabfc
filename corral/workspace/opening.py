"""Take hold of a workspace for one run, and leave it in order however the run ends."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from corral.engine.events import Notice, Sink
from corral.errors import Refusal
from corral.files.git_secrets import learn_from_git
from corral.files.kinds import Kind, Kinds
from corral.files.listing import work_files
from corral.files.paths import literal_glob, matcher, with_literal_start
from corral.files.repository import find_repository
from corral.files.scratch import Scratch
from corral.files.secrets import Secrets
from corral.journal.journal import Journal
from corral.journal.migration import migrate
from corral.journal.recorder import Recorder
from corral.journal.state_folder import DAYS_KEPT, StateFolder
from corral.journal.store import Store, TemporaryStore
from corral.sandbox.policy import Grants, Surroundings
from corral.sandbox.sandbox import Sandbox
from corral.secrets.mask import Mask
from corral.text.excerpt import first_few
from corral.workspace.dry_run import copy_workspace
from corral.workspace.recovery import end_killed_swap, record_killed_command
from corral.workspace.seen import Seen
from corral.workspace.shell import Shell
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
        record_killed_command(state)
        end_killed_swap(state, emit)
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
    must_match: Collection[str] = (),
) -> Iterator[Workspace]:
    """Start a run in a workspace that is held, or go on with `run_id`. A dry run gets a copy.

    `must_match` are those of the `protected` globs that were given for this run, and so may hold a typing mistake.
    """
    origin = state.root
    root = origin
    scratch = Scratch(root, state.folder)
    repository = find_repository(root)
    opened = _names_inside(root, grants.readable)
    secrets = Secrets(root, mask, opened)
    kinds = Kinds(root, repository, secrets)
    names = work_files(kinds)
    globs = [_checked_glob(kinds, glob, glob in must_match) for glob in protected]
    globs += map(literal_glob, _names_inside(root, grants.settings_files))
    if repository:
        learn_from_git(repository, mask)
    find_surroundings = partial(surroundings, repository=repository, mask=mask, records=state.home)

    originals = Surroundings()  # What a dry run's copy links to.
    if dry_run:
        grants, originals, repository = copy_workspace(kinds, grants, scratch.folder("copy"))
        root = Path(grants.workspace)
        state = StateFolder(root, scratch.folder("state"))
        secrets = Secrets(root, mask, opened)
        secrets.known |= kinds.secrets.known

    def look_around(grants: Grants) -> Surroundings:
        return find_surroundings(replace(grants, workspace=str(origin))) + originals

    kinds = Kinds(root, repository, secrets, globs)
    journal = Journal(state, run_id) if run_id else Journal.create(state)
    mask.salt = journal.run_id
    with (
        closing(Recorder(journal, kinds, TemporaryStore if dry_run else Store)) as recorder,
        closing(Sandbox(grants, look_around, repository, scratch, mask)) as sandbox,
    ):
        shell = Shell(sandbox, recorder, check)
        yield Workspace(root, origin, kinds, names, mask, Seen(root), journal, shell, limits)


def widen(workspace: Workspace, grants: Grants) -> None:
    """From now on, the model and its commands have these paths and this network."""
    sandbox = workspace.shell.sandbox
    sandbox.grant(
        replace(
            sandbox.grants,
            readable=grants.readable,
            writable=grants.writable,
            network=grants.network,
            hosts=grants.hosts,
        )
    )
    workspace.kinds.secrets.opened = frozenset(_names_inside(workspace.origin, grants.readable))
    workspace.files()  # The mask learns what has been opened.


def _names_inside(root: Path, paths: Iterable[str]) -> list[str]:
    return [path.relative_to(root).as_posix() for path in map(Path, paths) if path.is_relative_to(root)]


def _checked_glob(kinds: Kinds, glob: str, must_match: bool) -> str:
    root = kinds.root
    # It may have been given as an absolute path, or from the folder above the workspace.
    readings = (glob, glob.removeprefix(f"{root}{os.sep}"), glob.removeprefix("./").removeprefix(f"{root.name}/"))
    for reading in filter(None, dict.fromkeys(readings)):
        reading = with_literal_start(reading, root)
        walk = kinds.walk("", lambda folder: folder.kind in (Kind.WORK, Kind.IGNORED))
        names = (folder.prefix + entry.name for folder, entries in walk for entry in entries)
        if any(map(matcher([reading]), names)):
            return reading
    if not must_match:
        return glob.removeprefix(f"{root}{os.sep}")
    raise Refusal(f"--protect {glob!r} matches nothing in {root}. Give it relative to the workspace, in quotes.")
