"""What commands may see beyond the workspace: the repository around it, and the folders that flags open."""

import os
from dataclasses import replace
from pathlib import Path

from corral.errors import Refusal
from corral.files.kinds import Folder, Kind, Kinds
from corral.files.paths import within
from corral.files.repository import Repository
from corral.files.secrets import SECRET_FOLDERS, Secrets, is_secret, may_be_secret, start_of
from corral.sandbox.policy import Grants, Hidden, Surroundings
from corral.secrets.mask import Mask
from corral.secrets.stand_ins import stand_in

MOST_ENTRIES = 500_000
MANIFESTS = ("package.json", "pyproject.toml", "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt")
BUILT_FOLDERS = {"dist", "build", "lib", "es", "esm", "cjs", "types", "target"}
"""Beside a manifest, these hold what the repository's other packages import."""


def surroundings(grants: Grants, repository: Repository | None, mask: Mask, records: Path) -> Surroundings:
    """What is readable beside the paths that the user has opened, and what is hidden in all of it."""
    opened = {*grants.readable, *grants.writable}
    readable: list[str] = []
    hidden = Hidden()
    for path in map(Path, opened):
        if path.is_dir() and not path.is_symlink() and not path.is_relative_to(grants.workspace):
            hidden |= _secrets_in(path, mask)
            if records.is_relative_to(path):
                hidden[str(records)] = ""
    for file in grants.settings_files:  # What is hidden cannot be changed either.
        if not within(file, grants.workspace) and any(within(file, folder) for folder in grants.writable):
            hidden[file] = ""
    if repository:
        readable += map(str, repository.folders)
        if repository.prefix and not Path.home().resolve().is_relative_to(repository.top):
            readable.append(str(repository.top))
            hidden |= _untracked_around(repository, mask, opened)
    return Surroundings(readable, {path: text for path, text in hidden.items() if path not in opened})


def _secrets_in(root: Path, mask: Mask) -> Hidden:
    """Opening a folder does not open the secrets in it."""
    kinds = Kinds(root, None, Secrets(root, mask))
    hidden = Hidden()
    count = 0
    for folder, entries in kinds.walk("", lambda folder: folder.kind in (Kind.WORK, Kind.IGNORED)):
        count += len(entries)
        if count > MOST_ENTRIES:
            raise Refusal(f"{root} has too many files to look through for secrets. Open a smaller folder.")
        hidden |= {entry.path: "" for entry in entries if entry.name in SECRET_FOLDERS and not entry.is_symlink()}
        hidden |= _stand_ins(kinds, folder, entries)
        entries[:] = [entry for entry in entries if entry.path not in hidden]
    return hidden


def _untracked_around(repository: Repository, mask: Mask, opened: set[str]) -> Hidden:
    """The repository's secrets, and all in it that is neither the workspace, tracked, installed nor built."""
    top = repository.top
    workspace = repository.prefix.removesuffix("/")
    kinds = Kinds(top, replace(repository, prefix=""), Secrets(top, mask))
    hidden = Hidden()
    for folder, entries in kinds.walk("", lambda folder: folder.kind in (Kind.WORK, Kind.IGNORED)):
        is_package = any(folder.prefix + manifest in repository.tracked for manifest in MANIFESTS)
        to_enter = []
        for entry in entries:
            name = folder.prefix + entry.name
            if name in (workspace, ".git") or entry.is_symlink() or entry.path in opened:
                continue
            if not entry.is_dir():
                if name not in repository.tracked:
                    hidden[entry.path] = ""
            elif kinds.has_tracked_files(name) or workspace.startswith(f"{name}/"):
                to_enter.append(entry)
            elif is_package and entry.name in BUILT_FOLDERS:
                hidden |= _secrets_in(Path(entry), mask)
            elif kinds.folder(name).kind is not Kind.INSTALLED:
                hidden[entry.path] = ""
        hidden |= _stand_ins(kinds, folder, entries)
        entries[:] = to_enter
    return hidden


def _stand_ins(kinds: Kinds, folder: Folder, entries: list[os.DirEntry[str]]) -> Hidden:
    files = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    names = [name for name in may_be_secret(folder.prefix, files) if is_secret(kinds.root, name)]
    if names:
        kinds.secrets.learn(names)
    return {str(kinds.root / name): stand_in(name, start_of(kinds.root / name)) for name in names}
