"""The branch, and what has changed in the workspace since it left its base."""

import re
from collections.abc import Callable
from contextlib import suppress

from corral.errors import Refusal
from corral.files.repository import Repository, find_repository
from corral.files.secrets import may_have_been_secret
from corral.text.diff import readable_diff
from corral.text.excerpt import clip, first_few, fit, size_of
from corral.text.reading import BOM, NEWLINE
from corral.workspace.workspace import Workspace

TRUNKS = ("main", "master", "develop", "trunk")
MOST_COMMITS = 100
"""A branch with more is a line of releases, and no piece of work."""
MOST_DIFFS = 60
CHANGE = re.compile(r"(\d+|-)\t(\d+|-)\t([^\0]*)")
"""Lines added, lines removed and the path. A binary file has dashes."""


class Changes:
    def __init__(self, workspace: Workspace, repository: Repository, read: Callable[[str], str | None]) -> None:
        """`read` gives the text of a file that may be shown."""
        self._workspace = workspace
        self._repository = repository
        self._read = read

    def describe(self, room: int) -> str:
        """Empty if there are none. Raises Refusal if git cannot tell, as before the first commit."""
        branch = self._repository.ask("symbolic-ref", "--short", "HEAD").strip()
        base, subjects = self._base(branch)
        prefix = self._repository.prefix
        new = [name for name in self._workspace.files_at_start if self._is_new(name)]
        uncommitted = self._since("HEAD") | dict.fromkeys(new, "new")
        changed = self._since(base) | dict.fromkeys(new, "new") if subjects else uncommitted
        if not changed and not uncommitted:
            return ""
        lines = [f"# Changes on {f'the branch {branch}' if branch else 'a detached HEAD'}"]
        if subjects:
            lines += [f"Commits since its base, {base[:12]}:", *fit(subjects, room // 8)]
        if uncommitted:
            names = list(uncommitted)
            lines.append(f"Not committed: {first_few(names, len(fit(names, room // 8)))}")
        lines.append(f"The files now, against {'the base' if subjects else 'HEAD'}:")
        headings = fit((f"=== {name} ({summary})" for name, summary in changed.items()), room // 3)
        room -= size_of("\n".join(lines + headings)) + 100
        for number, (name, heading) in enumerate(zip(changed, headings, strict=False)):
            diff = self._diff(name, f"{base}:{prefix}{name}", room) if number < MOST_DIFFS else ""
            lines.append(heading + diff)
            room -= size_of(diff)
        if len(changed) > len(headings):
            lines.append(f"[{len(changed) - len(headings):,} more files left out.]")
        return self._workspace.mask("\n".join(lines))

    def _base(self, branch: str) -> tuple[str, list[str]]:
        """The commit at which the branch left the nearest trunk, and the subjects of those since in the workspace."""
        trunks = [f"refs/remotes/*/{name}" for name in (*TRUNKS, "HEAD")]
        if branch not in TRUNKS:
            trunks += [f"refs/heads/{name}" for name in TRUNKS]
        found = self._repository.run("for-each-ref", "--format=%(objectname)", *trunks).split()
        base = self._repository.ask("merge-base", "HEAD", *found).strip() if found else ""
        if base:
            log = [
                "rev-list",
                f"-{MOST_COMMITS}",
                "--format=- %s",
                f"{base}..HEAD",
                "--",
                self._repository.prefix or ".",
            ]
            subjects = [line for line in self._repository.run(*log).split("\n") if line.startswith("- ")]
            if 0 < len(subjects) < MOST_COMMITS:
                return base, [clip(self._workspace.mask(subject), 120) for subject in subjects]
        return "HEAD", []

    def _since(self, commit: str) -> dict[str, str]:
        """Each tracked file that differs from the commit's, with its lines added and removed."""
        options = ["-z", "--numstat", "--no-renames", "--ignore-submodules", f"--relative={self._repository.prefix}"]
        listing = self._repository.run("diff-index", *options, commit, "--", self._repository.prefix or ".")
        return {name: f"+{added} -{removed}" for added, removed, name in CHANGE.findall(listing)}

    def _is_new(self, name: str) -> bool:
        path = self._repository.prefix + name
        return path not in self._repository.tracked and (self._workspace.root / name).is_file()

    def _diff(self, name: str, old_version: str, room: int) -> str:
        if not (self._workspace.root / name).exists():
            return " deleted"
        new = None if may_have_been_secret(self._workspace.origin, name) else self._read(name)
        if new is None:
            return " not shown"
        old = NEWLINE.sub("\n", self._repository.ask("cat-file", "blob", old_version).removeprefix(BOM))
        lines = list(readable_diff(self._workspace.mask(old), new))
        shown = fit(lines, room // 2)
        rest = [f"[{len(lines) - len(shown):,} more lines left out.]"] if len(shown) < len(lines) else []
        return "".join(f"\n{line}" for line in shown + rest)


def describe_changes(workspace: Workspace, read: Callable[[str], str | None], room: int) -> str:
    repository = find_repository(workspace.origin)
    if repository:
        with suppress(Refusal):
            return Changes(workspace, repository, read).describe(room)
    return ""
