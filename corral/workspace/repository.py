"""The git repository that a workspace belongs to, found without running git."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Repository:
    top: Path
    prefix: str
    """The workspace's path from the top, with a final slash, or nothing."""
    folders: tuple[Path, ...]
    """Git's own folder, and for a worktree the one that it shares."""


def find_repository(root: Path) -> Repository | None:
    for top in (root, *root.parents):
        if top == Path.home():  # A repository of dotfiles is no part of any project.
            break
        if os.path.lexists(top / ".git"):
            prefix = "".join(f"{part}/" for part in root.relative_to(top).parts)
            return Repository(top, prefix, _git_folders(top / ".git"))
    return None


def _git_folders(dot_git: Path) -> tuple[Path, ...]:
    """A `.git` file can point anywhere, so it is believed only of a submodule or if git points back."""
    if dot_git.is_dir():
        return () if dot_git.is_symlink() else (dot_git,)
    with suppress(OSError):
        own = _pointed_at(dot_git)
        if any(own.is_relative_to(parent / ".git" / "modules") for parent in dot_git.parents):
            return (own,)
        if _pointed_at(own / "gitdir") == dot_git and own.parent.name == "worktrees":
            return own, own.parent.parent
    return ()


def _pointed_at(file: Path) -> Path:
    target = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip() if file.is_file() else ""
    return Path(os.path.realpath(file.parent / target.replace("\0", "")))
