"""The branch, and what has changed in the workspace since it left its base."""

import os
import posixpath
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from corral.errors import Refusal
from corral.files.paths import parents
from corral.files.repository import Repository, find_repository
from corral.files.secrets import may_have_been_secret
from corral.secrets.credentials import credentials_in
from corral.text.diff import readable_diff
from corral.text.excerpt import clip, first_few, fit, size_of
from corral.workspace.workspace import Workspace

TRUNKS = ("main", "master", "develop", "trunk")
MOST_COMMITS = 100
"""A branch with more is a line of releases, and no piece of work."""
MOST_DIFFS = 60
NUMSTAT = re.compile(r"(\d+|-)\t(\d+|-)\t(?:\0([^\0]+)\0)?([^\0]+)")
"""Lines added, lines removed, the old path if the file was renamed, and the path. A binary file has dashes."""
LFS_POINTER = "version https://git-lfs"

Reader = Callable[[str], str | None]
"""Gives the text of a file that may be shown."""


class Change(NamedTuple):
    name: str
    old_name: str
    """Empty for a file that git does not know yet."""
    added: str = ""
    removed: str = ""


class Changes:
    def __init__(
        self, workspace: Workspace, repository: Repository, read: Reader, shown_whole: Collection[str]
    ) -> None:
        self._shown_whole = shown_whole
        self._workspace = workspace
        self._repository = repository
        self._read = read
        self._branch = repository.ask("symbolic-ref", "--short", "HEAD").strip()
        self._base = self._find_base()
        self._subjects = self._subjects_since(self._base)
        if not 0 < len(self._subjects) < MOST_COMMITS:
            self._base = "HEAD"

    def describe(self, room: int) -> str:
        """Empty if there are none. Raises Refusal if git cannot tell, as before the first commit."""
        new = [Change(name, "") for name in self._workspace.files_at_start if self._is_new(name)]
        uncommitted = self._since("HEAD") + new
        changes = uncommitted
        lines = [f"# Changes on {f'the branch {self._branch}' if self._branch else 'a detached HEAD'}"]
        if self._base != "HEAD":
            lines += [f"Commits since its base, {self._base[:12]}:", *fit(self._subjects, room // 8)]
            changes = self._since(self._base) + new
        if not changes and not uncommitted:
            return ""
        if uncommitted:
            names = [change.name for change in uncommitted]
            lines.append(f"Not committed: {first_few(names, len(fit(names, room // 8)))}")
        lines.append(f"The files now, against {self._base[:12]}:")
        lines += self._diffs(changes, room - size_of("\n".join(lines)))
        return self._workspace.mask("\n".join(lines))

    def _find_base(self) -> str:
        """The commit at which the branch left the nearest trunk."""
        trunks = [f"refs/remotes/*/{name}" for name in (*TRUNKS, "HEAD")]
        if self._branch not in TRUNKS:
            trunks += [f"refs/heads/{name}" for name in TRUNKS]
        found = self._repository.run("for-each-ref", "--format=%(objectname)", *trunks).split()
        return (found and self._repository.ask("merge-base", "HEAD", *found).strip()) or "HEAD"

    def _subjects_since(self, base: str) -> list[str]:
        """Of the commits that touch the workspace."""
        log = self._git("rev-list", f"-{MOST_COMMITS}", "--format=- %s", f"{base}..HEAD")
        return [clip(self._workspace.mask(line), 120) for line in log.split("\n") if line.startswith("- ")]

    def _since(self, commit: str) -> list[Change]:
        options = ["-z", "--numstat", "--find-renames", "--ignore-submodules=dirty"]
        listing = self._git("diff-index", *options, f"--relative={self._repository.prefix}", commit)
        return [
            Change(name, old_name or name, added, removed)
            for added, removed, old_name, name in NUMSTAT.findall(listing)
        ]

    def _git(self, *arguments: str) -> str:
        return self._repository.run(*arguments, "--", self._repository.prefix or ".")

    def _is_new(self, name: str) -> bool:
        """A submodule's files are not."""
        if self._repository.prefix + name in self._repository.tracked:
            return False
        origin = self._workspace.origin
        return os.path.isfile(origin / name) and not any(os.path.exists(origin / up / ".git") for up in parents(name))

    def _diffs(self, changes: list[Change], room: int) -> list[str]:
        """A heading for each file if possible, and then each diff has up to half of the room that is left."""
        secrets = self._old_secrets(changes)
        headings = fit(map(_heading, changes), room // 2)
        room -= size_of("\n".join(headings)) + 100
        lines = []
        for number, (change, heading) in enumerate(zip(changes, headings, strict=False)):
            is_shown = number < MOST_DIFFS and secrets.isdisjoint((change.name, change.old_name))
            diff = self._diff(change, room // 2) if is_shown else " not shown"
            lines.append(heading + diff)
            room -= size_of(diff)
        if len(changes) > len(headings):
            lines.append(f"[{len(changes) - len(headings):,} more files left out.]")
        return lines

    def _old_secrets(self, changes: list[Change]) -> set[str]:
        """The changed files that are or were secret. What they held is masked, since it may have moved elsewhere."""
        names = {name for change in changes for name in (change.name, change.old_name)}
        secrets = {name for name in names if may_have_been_secret(name)}
        for name in sorted(secrets)[:MOST_DIFFS]:
            old = self._old_text(name) or ""
            self._workspace.mask.learn(credentials_in(old))
            secrets.add(posixpath.normpath(posixpath.join(posixpath.dirname(name), old)))  # If it was a link.
        return secrets

    def _diff(self, change: Change, room: int) -> str:
        if change.added in ("0", "-") and not os.path.lexists(self._workspace.origin / change.name):
            return " deleted"
        if not change.old_name and change.name in self._shown_whole:
            return ""
        new = self._read(change.name)
        old = self._old_text(change.old_name) if change.old_name and new is not None else ""
        if new is None or old is None:
            return " not shown"
        lines = list(readable_diff(self._workspace.mask(old), new))
        shown = fit(lines, room)
        if len(shown) < len(lines):
            shown.append(f"[{len(lines) - len(shown):,} more lines left out.]")
        return "".join(f"\n{line}" for line in shown) or " the same text"

    def _old_text(self, name: str) -> str | None:
        """None if git holds something else than the text: a binary file, an encrypted one, or a pointer."""
        with suppress(Refusal):
            text = self._repository.text_of(f"{self._base}:{self._repository.prefix}{name}")
            if not text.startswith(LFS_POINTER):
                return text
        return None


def describe_changes(workspace: Workspace, read: Reader, shown_whole: Collection[str], room: int) -> str:
    repository = find_repository(workspace.origin)
    if repository:
        with suppress(Refusal):
            return Changes(workspace, repository, read, shown_whole).describe(room)
    return ""


def _heading(change: Change) -> str:
    if not change.old_name:
        return f"=== {change.name} (new)"
    lines = "binary" if change.added == "-" else f"+{change.added} -{change.removed}"
    was = f", was {change.old_name}" if change.old_name != change.name else ""
    return f"=== {change.name} ({lines}{was})"
