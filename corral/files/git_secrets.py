"""The credentials in git's own folder. Commands can read it, and so can print what it holds."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from corral.errors import Refusal
from corral.files.repository import Repository
from corral.files.secrets import is_secret_with, may_have_been_secret, start_of
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import Mask

RAW = ("--raw", "--no-abbrev", "--no-renames", "-z")
LIST_CHANGES = ("log", "--no-show-signature", "--format=", "--root", "--ignore-missing", *RAW)
LIST_STASHES = ("log", "--no-show-signature", "--walk-reflogs", "refs/stash", "--format=%H %H^2 %H^3")
"""The second parent of each has what was staged, and the third what was untracked."""
CHANGE = re.compile(r"(\w+) (\w+) [A-Z]\0([^\0]+)")
"""The old blob, the new one and the path. A diff shows both blobs."""
MAY_PRINT_A_FILE = re.compile(r"\bgit\b(?! (?:status|diff|log)\b[^|>]*\Z)")
"""Those three print a file's lines only in a patch, under its name, unless a pipe takes that out."""
PATCH_HEADER = re.compile(r"diff --(?:git|cc) (.*)")
MOST_COMMITS = 100_000
MOST_VERSIONS = 1000


def learn_from_git(repository: Repository, mask: Mask) -> None:
    """Its settings and stashes, which are quick to read."""
    _learn_settings(repository, mask)
    stashes = repository.ask(*LIST_STASHES).split()
    if stashes:
        _learn_files(repository, mask, *LIST_CHANGES, "--no-walk", "-m", "--first-parent", *stashes, "--")


def may_show_history(command: str, output: str) -> bool:
    """Whether the output may hold an old version of a secret file."""
    names = (word.strip('"') for header in PATCH_HEADER.findall(output) for word in header.split())
    return bool(MAY_PRINT_A_FILE.search(command)) or any(map(may_have_been_secret, names))


def learn_history(workspace: Path, git_folders: Iterable[Path], mask: Mask) -> None:
    """Every version of a secret file, in their submodules too. On a large repository this takes seconds."""
    for git_folder in {found for folder in git_folders for found in _with_submodules(folder)}:
        repository = Repository(workspace, "", git_folder, (git_folder,))
        learn_from_git(repository, mask)
        _learn_files(repository, mask, "diff-index", "--cached", *RAW, "HEAD")
        _learn_files(repository, mask, *LIST_CHANGES, "--all", "--reflog", f"--max-count={MOST_COMMITS}")


def _learn_settings(repository: Repository, mask: Mask) -> None:
    settings = repository.ask("config", "--list")
    # Git lists nothing from a file whose condition does not hold now.
    names = ["config", *re.findall(r"(?m)^includeif\..*\.path=(.*)", settings)]
    files = [start_of(folder / os.path.expanduser(name)) for folder in repository.folders for name in names]
    mask.learn(credentials_in("\n".join([settings, *files]), by_name_alone=True))


def _learn_files(repository: Repository, mask: Mask, *list_changes: str) -> None:
    for text in islice(_secret_versions(repository, repository.ask(*list_changes)), MOST_VERSIONS):
        mask.learn(credentials_in(text))


def _secret_versions(repository: Repository, changes: str) -> Iterator[str]:
    seen = set()
    for change in CHANGE.finditer(changes):
        *blobs, name = change.groups()
        for blob in blobs:
            read = partial(repository.text_of, blob)
            with suppress(Refusal):
                if blob not in seen and is_secret_with(name, read):
                    seen.add(blob)
                    yield read()


def _with_submodules(git_folder: Path) -> Iterator[Path]:
    yield git_folder
    for folder, folders, files in os.walk(git_folder / "modules"):
        if "HEAD" in files:
            folders[:] = {"modules"}.intersection(folders)
            yield Path(folder)
