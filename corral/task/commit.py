"""--commit: commit a run's work, and nothing else.

Git runs outside the sandbox here, so it is only ever given plumbing to do, with hooks and filters off.
"""

import os
import stat
import tempfile
import textwrap
from pathlib import Path

from corral.errors import ConfigurationError, Refusal
from corral.journal.changes import Change, by_path, work_changes
from corral.journal.journal import Journal
from corral.journal.store import Version, version_at
from corral.text.excerpt import first_few
from corral.workspace.kinds import Kind, Kinds
from corral.workspace.paths import parents
from corral.workspace.repository import Repository

IN_PROGRESS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
Entry = tuple[str, str]
"""A mode and an object's name, as git has them."""


def check_can_commit(repository: Repository | None) -> None:
    """So that no request is spent on work that cannot be committed."""
    if not (repository and repository.folders):
        raise ConfigurationError("--commit needs a workspace in a git repository.")
    if any((repository.folders[0] / name).exists() for name in IN_PROGRESS):
        raise ConfigurationError("--commit cannot go on while a merge, rebase or the like is in progress.")
    try:
        repository.run("var", "GIT_COMMITTER_IDENT")
    except Refusal as refusal:
        raise ConfigurationError(f"--commit needs git's user.name and user.email. {refusal}") from None


def commit(journal: Journal, kinds: Kinds, repository: Repository, text: str) -> str | None:
    """Returns the commit, or None if there is nothing to commit. Raises Refusal, having changed nothing."""
    kinds.refresh()
    shown = [change for change in work_changes(journal.changes) if _is_for_git(change, kinds)]
    head = repository.ask("rev-parse", "--verify", "--quiet", "HEAD").strip()
    committed = _entries(repository.run("ls-tree", "-rz", head) if head else b"", object_at=2)
    staged = _entries(repository.run("ls-files", "-z", "--stage"), object_at=1)
    histories, wanted, mixed = by_path(journal.changes), dict[str, Entry | None](), []
    for change in shown:
        path = repository.prefix + change.path
        _refuse_special(repository, change.path, path)
        old, history = committed.get(path), histories[change.path]
        if staged.get(path) != old or not _is_the_runs_alone(journal, repository, history, old):
            mixed.append(change.path)
        elif (
            new := change.after and (_mode(change, old), _blob(journal, repository, change.path, change.after, "-w"))
        ) != old:
            wanted[path] = new
    if mixed:
        raise Refusal(f"{first_few(mixed, 10)} would bring changes of yours along with the run's.")
    return _write(repository, head, wanted, _message(text)) if wanted else None


def _is_for_git(change: Change, kinds: Kinds) -> bool:
    """A tool can write a file that git ignores, and a secret is never committed."""
    return kinds.of(change.path) is Kind.WORK


def _refuse_special(repository: Repository, name: str, path: str) -> None:
    if any(os.path.lexists(repository.top / folder / ".git") for folder in parents(path)):
        raise Refusal(f"{name} belongs to another repository inside this one.")
    if repository.ask("check-attr", "-z", "filter", "--", path).split("\0")[2:3] not in (["unspecified"], ["unset"]):
        raise Refusal(f"{name} needs a filter such as Git LFS, and Corral runs none outside the sandbox.")


def _is_the_runs_alone(journal: Journal, repository: Repository, history: list[Change], old: Entry | None) -> bool:
    """Whether an unbroken line of the run's changes leads from what is committed to what is there now."""
    name = history[0].path
    version = version_at(str(journal.state.root / name))
    for change in reversed(history):
        if not journal.store.same(version, change.after):
            return False
        version = change.before
        content = (
            _blob(journal, repository, name, version) if version and (version.is_file or version.is_link) else None
        )
        if content == (old and old[1]):
            return True
    return False


def _blob(journal: Journal, repository: Repository, name: str, version: Version, *options: str) -> str:
    """Git converts line ends by itself, as it would for `git add`."""
    try:
        data = os.fsencode(version.content) if version.is_link else b"".join(journal.store.read(version.content))
    except OSError:
        raise Refusal(f"the stored copy of {name} is missing.") from None
    how = "--no-filters" if version.is_link else f"--path={repository.prefix}{name}"
    return repository.run("hash-object", *options, how, "--stdin", stdin=data).decode().strip()


def _mode(change: Change, old: Entry | None) -> str:
    assert change.after
    if old and change.before and change.before.mode == change.after.mode:
        return old[0]
    return "120000" if change.after.is_link else "100755" if change.after.mode & stat.S_IXUSR else "100644"


def _entries(listing: bytes, object_at: int) -> dict[str, Entry]:
    lines = (line.partition("\t") for line in os.fsdecode(listing).split("\0")[:-1])
    return {path: (fields.split()[0], fields.split()[object_at]) for fields, _, path in lines}


def _write(repository: Repository, head: str, wanted: dict[str, Entry | None], message: str) -> str:
    removed = "0", "0" * len(head)
    updates = os.fsencode("".join("{} {}\t{}\0".format(*entry or removed, path) for path, entry in wanted.items()))
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        repository.run("read-tree", head or "--empty", index=index)
        repository.run("update-index", "-z", "--index-info", stdin=updates, index=index)
        tree = repository.run("write-tree", index=index).decode().strip()
    made = repository.run("commit-tree", tree, *(["-p", head] if head else []), stdin=message.encode()).decode().strip()
    repository.run("update-ref", "-m", f"commit: {message.splitlines()[0]}", "HEAD", made, head)
    try:
        repository.run("update-index", "-z", "--index-info", stdin=updates)
    except Refusal:  # The index is locked. Left as it is, it would stage the reverse of the commit.
        repository.run("update-ref", *(["HEAD", head, made] if head else ["-d", "HEAD"]))
        raise
    return made


def _message(text: str) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode().strip() or "Changes made by Corral"
    first = text.splitlines()[0].lstrip("#*- ").partition(". ")[0].removesuffix(".")
    subject = textwrap.shorten(first, 72, placeholder="...") or "Changes made by Corral"
    return f"{subject}\n" if subject == text.removesuffix(".") else f"{subject}\n\n{text}\n"
