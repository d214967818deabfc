"""The one place that says what kind of file a path is."""

import os
import re
from enum import Enum

from corral.workspace.paths import in_git, parents

TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata)/|(^|/)(tests?|conftest|test_[^/]*)\.\w+$|[._](test|spec)s?\.\w+$|Tests?\.\w+$"
)


class Kind(Enum):
    PROJECT = "the project's own"
    INSTALLED = "installed by a package manager, which could make it again"
    GIT = "git's own"


def kind_of(root: os.PathLike[str], name: str) -> Kind:
    if in_git(name):
        return Kind.GIT
    installed = any(_holds_packages(os.path.join(root, folder)) for folder in (name, *parents(name)))
    return Kind.INSTALLED if installed else Kind.PROJECT


def folder_kind(path: str) -> Kind:
    """The same for a folder whose parent is the project's own. It is all that a walk needs to ask."""
    return Kind.GIT if path.endswith(os.sep + ".git") else Kind.INSTALLED if _holds_packages(path) else Kind.PROJECT


def is_test(name: str) -> bool:
    return TEST_FILE.search(name) is not None


def _holds_packages(folder: str) -> bool:
    if folder.endswith(os.sep + "node_modules"):
        return True
    return os.access(f"{folder}{os.sep}pyvenv.cfg", os.F_OK) and any(
        os.path.isdir(os.path.join(folder, programs)) for programs in ("bin", "Scripts")
    )
