"""The files that a developer would call the project's: not ignored, not installed, not git's own."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import rignore

from corral.workspace.kinds import Kind, folder_kind

MOST_ENTRIES = 200_000
NEVER_LISTED = (".git", "node_modules/", "__pycache__/")


def project_files(root: Path, folder: Path) -> list[str]:
    """The files under `folder`, empty folders among them, relative to `root` and sorted."""
    start = len(os.path.join(root, ""))
    paths = itertools.islice(_walk(root, folder), 1, MOST_ENTRIES + 1)
    names = [str(path)[start:].replace(os.sep, "/") for path in paths]
    folders = {name.rpartition("/")[0] for name in names}
    return sorted(name for name in names if name not in folders)


def _walk(root: Path, folder: Path) -> Iterator[Path]:
    in_repository = any(os.path.exists(parent / ".git") for parent in (root, *root.parents))
    installed = (path.name for path in root.glob("*/") if folder_kind(str(path)) is Kind.INSTALLED)
    environments = [re.sub(r"(\W)", r"\\\1", name) + "/" for name in installed]
    walker = rignore.walk(
        folder,
        ignore_hidden=False,
        read_ignore_files=False,
        require_git=in_repository,
        read_parents_ignores=in_repository or folder != root,
        overrides=[f"!{pattern}" for pattern in (*NEVER_LISTED, *environments)],
    )
    while True:
        try:
            yield from walker
            return
        except (OSError, ValueError):  # A closed folder, or a name that is not UTF-8. The walker goes on after it.
            continue
