"""The copy that a dry run works on."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

from corral.files.folder_marks import holds_cache
from corral.files.jsonl import saving
from corral.files.kinds import Folder, Kind, Kinds
from corral.files.repository import Repository
from corral.files.secrets import may_be_secret, start_of
from corral.journal.store import LARGEST_COPIED
from corral.sandbox.environment import own_venv
from corral.sandbox.policy import Grants, Surroundings
from corral.secrets.stand_ins import stand_in
from corral.text.reading import read_bytes

MOST_IGNORED_BYTES = 300_000_000
"""Past this, ignored data is linked to, and so cannot be changed."""
RULE_FILES = (".gitignore", ".gitattributes")


def copy_workspace(kinds: Kinds, grants: Grants, folder: Path) -> tuple[Grants, Surroundings, Repository | None]:
    """Returns the grants for the copy, what it links to, and the repository as it is for the copy.

    It has stand-ins for secrets and no build output. It only links to .git, packages, and the repository around it.
    """
    root = kinds.root
    repository = kinds.repository
    top = repository.top if repository else root
    copy = folder / top.name / root.relative_to(top)
    with saving():
        copy.mkdir(parents=True)
        for above in root.relative_to(top).parents:
            _link_entries(top / above, folder / top.name / above)
        borrowed, hidden = _copy_tree(kinds, copy)
    # An editable install would lead back to the original.
    first = {"PYTHONPATH": os.pathsep.join([str(copy / "src"), str(copy)])} if own_venv(root, top) else {}
    return (
        replace(grants, workspace=str(copy), variables={**first, **grants.variables}),
        Surroundings([*borrowed, str(folder)], dict.fromkeys(hidden, "")),
        repository and replace(repository, top=folder / top.name),
    )


def _copy_tree(kinds: Kinds, copy: Path) -> tuple[list[str], list[str]]:
    """Returns what is linked to, and the secrets that were left behind."""
    borrowed: list[str] = []
    hidden: list[str] = []
    room = MOST_IGNORED_BYTES

    def enter(folder: Folder) -> bool:
        name = folder.prefix[:-1]
        if folder.kind in (Kind.WORK, Kind.IGNORED):
            (copy / name).mkdir(stat.S_IMODE(os.lstat(kinds.root / name).st_mode) | stat.S_IRWXU, exist_ok=True)
            return True
        if folder.kind not in (Kind.BUILD, Kind.CACHE):
            borrowed.append(str(kinds.root / name))
            if name.endswith("node_modules"):  # Tools keep caches of their own in there.
                (copy / name).mkdir()
                _link_entries(kinds.root / name, copy / name)
            else:
                (copy / name).symlink_to(kinds.root / name)
        return False

    for folder, entries in kinds.walk("", enter):
        if candidates := may_be_secret(folder.prefix, [entry.name for entry in entries]):
            kinds.secrets.learn(candidates)
        for entry in entries:
            name = folder.prefix + entry.name
            target = f"{copy}{os.sep}{folder.prefix}{entry.name}"
            if entry.is_symlink():
                _copy_link(entry.path, target, kinds.root, copy)
            elif not entry.is_file() or not os.access(entry.path, os.R_OK):
                continue
            elif entry.inode() in kinds.secrets.inodes and not _is_open(kinds, name):
                Path(target).write_text(stand_in(name, start_of(entry.path)), encoding="utf-8")
                hidden.append(entry.path)
            elif _is_too_large(size := entry.stat().st_size, room, ignored := folder.kind is Kind.IGNORED):
                os.symlink(entry.path, target)
                borrowed.append(str(kinds.root / kinds.area(name)))
            else:
                _copy_file(entry, target)
                room -= size if ignored else 0
    return sorted(set(borrowed)), hidden


def _copy_file(entry: os.DirEntry[str], target: str) -> None:
    """With its mode and times, in fewer system calls than shutil makes."""
    status = entry.stat()
    with open(target, "xb") as file:
        file.writelines(read_bytes(entry.path))
    os.chmod(target, stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_too_large(size: int, room: int, ignored: bool) -> bool:
    return size > LARGEST_COPIED or (ignored and size > room)


def _is_open(kinds: Kinds, name: str) -> bool:
    return name in kinds.secrets.opened or bool(kinds.repository and kinds.repository.shows(name))


def _link_entries(source: Path, copy: Path) -> None:
    for entry in os.scandir(source):
        if os.path.lexists(target := copy / entry.name) or holds_cache(entry.path):
            continue
        if entry.is_symlink():  # A monorepo's link to one of its own packages must lead into the copy.
            target.symlink_to(os.readlink(entry))
        elif entry.name in RULE_FILES and entry.is_file():  # Git follows no link to these.
            shutil.copy2(entry, target)
        elif entry.name.startswith("@") and entry.is_dir():
            target.mkdir()
            _link_entries(Path(entry), target)
        else:
            target.symlink_to(entry.path)


def _copy_link(path: str, target: str, root: Path, copy: Path) -> None:
    leads_to = Path(os.readlink(path))
    os.symlink(copy / leads_to.relative_to(root) if leads_to.is_relative_to(root) else leads_to, target)
