"""The credentials in git's own folder. Commands can read it, and so can print what it holds."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from corral.errors import Refusal
from corral.files.repository import Repository
from corral.files.secrets import is_secret_with, start_of
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import Mask

ALL_HISTORY = ("--all", "--reflog", "--indexed-objects", "--max-count=100000", "--topo-order", "--reverse")
"""Git lists a content under one name alone. With the oldest first, that is the name from before any rename."""
LIST_STASHES = ("log", "--no-show-signature", "--walk-reflogs", "refs/stash", "--format=%H %H^1 %H^2 %H^3")
"""The parents of each have what was committed, what was staged and what was untracked."""
NAMED_OBJECT = re.compile(r"(?m)^(\w+) (.+)")
MOST_VERSIONS = 1000


def learn_from_git(repository: Repository, mask: Mask) -> None:
    """Its settings and stashes, which are quick to read."""
    _learn_settings(repository, mask)
    stashes = repository.ask(*LIST_STASHES).split()
    if stashes:
        _learn_files(repository, mask, "--no-walk", *stashes)


def learn_history(repository: Repository, mask: Mask) -> None:
    """Every version of a secret file, in submodules too. On a large repository this takes seconds."""
    _learn_files(repository, mask, *ALL_HISTORY)
    for submodule in _submodules(repository):
        _learn_settings(submodule, mask)
        _learn_files(submodule, mask, *ALL_HISTORY)


def _learn_settings(repository: Repository, mask: Mask) -> None:
    settings = repository.ask("config", "--list")
    # Git lists nothing from a file whose condition does not hold now.
    names = ["config", *re.findall(r"(?m)^includeif\..*\.path=(.*)", settings)]
    files = [start_of(folder / os.path.expanduser(name)) for folder in repository.folders for name in names]
    mask.learn(credentials_in("\n".join([settings, *files]), by_name_alone=True))


def _learn_files(repository: Repository, mask: Mask, *revisions: str) -> None:
    listing = repository.ask("rev-list", "--objects", "--ignore-missing", "--missing=allow-any", *revisions, "--")
    for text in islice(_secret_versions(repository, listing), MOST_VERSIONS):
        mask.learn(credentials_in(text))


def _secret_versions(repository: Repository, listing: str) -> Iterator[str]:
    for match in NAMED_OBJECT.finditer(listing):
        blob, name = match.groups()
        read = partial(repository.text_of, blob)
        with suppress(Refusal):
            if is_secret_with(name, read):
                yield read()


def _submodules(repository: Repository) -> Iterator[Repository]:
    for git_folder in repository.folders:
        for folder, folders, files in os.walk(git_folder / "modules"):
            if "HEAD" in files:
                folders[:] = {"modules"}.intersection(folders)
                yield replace(repository, git_dir=Path(folder), folders=(Path(folder),))
