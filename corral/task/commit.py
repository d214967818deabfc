"""--commit: commit a run's work, and nothing else.

Git runs outside the sandbox here, so it is only ever given plumbing to do, with hooks and filters off.
It works out the commit in a scratch index. Every path is from the repository's top.
"""

import os
from dataclasses import replace
from os.path import basename
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from corral.errors import ConfigurationError, Refusal
from corral.files.atomic import write_atomically
from corral.files.kinds import Kind, Kinds
from corral.files.paths import parents
from corral.files.repository import Repository
from corral.journal.changes import Change, by_path, file_changes, is_output_of_check
from corral.journal.journal import Journal
from corral.journal.version import Version, version_at
from corral.task.commit_message import commit_message
from corral.text.excerpt import first_few

SCRATCH_INDEX = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
"""Writing a split index can delete the shared part of the user's own."""
UNCHANGED_TAGS = "hsS"
"""How `git ls-files -v` marks a file that is set to assume-unchanged or skip-worktree."""


def check_can_commit(repository: Repository | None) -> None:
    """So that no request is spent on work that cannot be committed."""
    if not (repository and repository.git_dir):
        raise ConfigurationError("--commit needs a workspace in a git repository.")
    for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"):
        is_ref = name.isupper() and repository.ask("rev-parse", "--verify", name)  # With reftable, a ref is no file.
        if is_ref or (repository.git_dir / name).exists():
            raise ConfigurationError("--commit cannot go on while a merge, rebase or the like is in progress.")
    try:
        repository.run("var", "GIT_COMMITTER_IDENT")
    except Refusal as refusal:
        raise ConfigurationError(f"--commit needs git's user.name and user.email. {refusal}") from None


def commit(journal: Journal, kinds: Kinds, repository: Repository, text: str) -> str | None:
    """Returns the commit, or None if there is nothing to commit. Raises Refusal, having changed nothing."""
    try:
        # Runs in other folders of the repository wait their turn.
        with FileLock(f"{repository.git_dir}/corral-commit", timeout=120), TemporaryDirectory() as folder:
            check_can_commit(repository)
            head = repository.ask("rev-parse", "--verify", "HEAD").strip()
            base = head or repository.run("mktree").strip()
            scratch = replace(repository, index=Path(folder, "index"), options=SCRATCH_INDEX)
            scratch.run("read-tree", base)
            _add(scratch, _to_commit(journal, kinds, repository))
            paths = _differing(scratch, base)
            if not paths:
                return None
            tree = scratch.run("write-tree", "--missing-ok").strip()  # A partial clone lacks some blobs.
            staged_by_user = _differing(repository, base) & _differing(repository, tree)
            mixed = (paths & staged_by_user) | _also_changed_by_user(journal, scratch, base, paths)
            if mixed:
                raise Refusal(f"{first_few(sorted(mixed), 10)} would bring changes of yours along with the run's.")
            return _write(repository, head, base, tree, commit_message(text))
    except (ConfigurationError, OSError) as error:
        raise Refusal(str(error)) from error


def _to_commit(journal: Journal, kinds: Kinds, repository: Repository) -> dict[str, Change]:
    """Secrets and installed packages are left out here. What is ignored is for git to say."""
    kinds.refresh()
    histories = by_path(journal.changes)
    assumed_unchanged = {line[2:] for line in repository.paths("ls-files", "-v") if line[0] in UNCHANGED_TAGS}
    changes = {}
    # A follow-up can take back what an earlier prompt of the run has committed.
    for change in file_changes(journal.parts[-1]) + file_changes(journal.changes):
        path = repository.prefix + change.path
        kind = kinds.of(change.path)
        if kind is Kind.WORK and any(os.path.lexists(repository.top / folder / ".git") for folder in parents(path)):
            raise Refusal(f"{path} belongs to another repository inside this one.")
        is_left_out = path in assumed_unchanged or is_output_of_check(histories[change.path])
        if kind in (Kind.WORK, Kind.IGNORED) and not is_left_out:
            changes[path] = change
    return changes


def _add(scratch: Repository, changes: dict[str, Change]) -> None:
    """As `git add` would, except that a tracked file stays tracked where it is moved to, as with `git mv`."""
    shown = ("ls-files", "--cached", "--exclude-standard")
    removed = {path for path in scratch.paths(*shown) if path in changes and not changes[path].after}
    ignored_names = {basename(path) for path in scratch.paths(*shown, "--ignored") if path in removed}
    sources = {(basename(path), changes[path].before) for path in removed}
    scratch.paths("update-index", "--force-remove", "--stdin", given=removed)
    visible = set(scratch.paths(*shown, "--others"))
    added = []
    for path, change in changes.items():
        was_moved = basename(path) in ignored_names or (basename(path), change.after) in sources
        if change.after and (path in visible or was_moved):
            added.append(path)
    fields = scratch.paths("check-attr", "--stdin", "filter", given=[*added, *removed])
    for path, value in zip(fields[::3], fields[2::3], strict=True):
        if value not in ("unspecified", "unset"):
            raise Refusal(f"{path} needs a filter such as Git LFS, and Corral runs none outside the sandbox.")
    scratch.paths("update-index", "--add", "--stdin", given=added)


def _differing(repository: Repository, tree: str) -> set[str]:
    """The paths where the index differs from the tree."""
    return set(repository.paths("diff-index", "--cached", "--name-only", tree, "--"))


def _also_changed_by_user(journal: Journal, scratch: Repository, base: str, paths: set[str]) -> set[str]:
    """The paths where the run's changes alone do not lead from what is committed to what is there now."""
    histories = by_path(journal.changes)
    earlier = {path: _earlier_versions(journal, histories[path.removeprefix(scratch.prefix)]) for path in paths}
    while any(earlier[path] for path in paths):
        tried = {path: earlier[path].pop() for path in paths if earlier[path]}
        scratch.run("read-tree", base)
        _add_stored(journal, scratch, tried)
        as_committed = tried.keys() - _differing(scratch, base)
        paths = paths - as_committed
    return paths


def _earlier_versions(journal: Journal, history: list[Change]) -> list[Version]:
    """The latest first, back to where someone else changed the file."""
    versions = [version_at(str(journal.state.root / history[0].path))]
    for change in reversed(history):
        if not journal.store.same(versions[-1], change.after):
            break
        versions.append(change.before)
    return versions[1:]


def _add_stored(journal: Journal, scratch: Repository, versions: dict[str, Version]) -> None:
    """A link is laid out as a file that holds its target, so that no write can go through one."""
    files = {path: version for path, version in versions.items() if version and not version.is_folder}
    scratch.paths("update-index", "--force-remove", "--stdin", given=versions.keys() - files)
    with TemporaryDirectory() as folder:
        for path, version in files.items():
            file = Path(folder, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            content = [os.fsencode(version.content)] if version.is_link else journal.store.read(version.content)
            write_atomically(file, content, version.mode)
        stored = replace(scratch, options=(*SCRATCH_INDEX, "-c", "core.symlinks=false", "-C", folder))
        stored.paths("update-index", "--add", "--replace", "--info-only", "--stdin", given=files)


def _write(repository: Repository, head: str, base: str, tree: str, message: str) -> str:
    """The index goes first, so that a kill leaves the work staged, and never the reverse of the commit."""
    parent = ["-p", head] if head else []
    made = repository.run("commit-tree", tree, *parent, stdin=message.encode()).strip()
    repository.run("read-tree", "-m", "-i", base, tree)
    try:
        repository.run("update-ref", "-m", f"commit: {message.splitlines()[0]}", "HEAD", made, head)
    except Refusal:
        repository.run("read-tree", "-m", "-i", tree, base)
        raise
    repository.ask("update-index", "-q", "--refresh")
    return made
