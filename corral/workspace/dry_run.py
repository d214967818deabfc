"""The copy that a dry run works on."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

from corral.files.atomic import write_new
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
from corral.workspace.guards import may_be_read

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
        linked, hidden = _copy_tree(kinds, copy)
    variables = dict(grants.variables)
    if own_venv(root, top):  # An editable install would lead back to the original.
        variables.setdefault("PYTHONPATH", f"{copy / 'src'}{os.pathsep}{copy}")
    return (
        replace(grants, workspace=str(copy), variables=variables),
        Surroundings([*linked, str(folder)], dict.fromkeys(hidden, "")),
        repository and replace(repository, top=folder / top.name),
    )


def _copy_tree(kinds: Kinds, copy: Path) -> tuple[list[str], list[str]]:
    """Returns what is linked to, and the secrets that were left behind."""
    linked: list[str] = []
    hidden: list[str] = []
    room = MOST_IGNORED_BYTES

    def make_folder(folder: Folder) -> bool:
        """Returns whether its entries are to be copied."""
        name = folder.prefix[:-1]
        if folder.kind in (Kind.WORK, Kind.IGNORED):
            if name:
                os.mkdir(f"{copy}/{name}", stat.S_IMODE(os.lstat(f"{kinds.root}/{name}").st_mode) | stat.S_IRWXU)
            return True
        original = kinds.root / name
        target = copy / name
        if folder.kind not in (Kind.BUILD, Kind.CACHE):
            linked.append(str(original))
            if name.endswith("node_modules"):  # Tools keep caches of their own in there.
                target.mkdir()
                _link_entries(original, target)
            else:
                target.symlink_to(original)
        return False

    for folder, entries in kinds.walk("", make_folder):
        candidates = may_be_secret(folder.prefix, [entry.name for entry in entries])
        if candidates:
            kinds.secrets.learn(candidates)
        is_ignored = folder.kind is Kind.IGNORED
        for entry in entries:
            name = folder.prefix + entry.name
            target = f"{copy}{os.sep}{name}"
            if entry.is_symlink():
                _copy_link(entry.path, target, kinds.root, copy)
            elif not entry.is_file() or not os.access(entry.path, os.R_OK):
                continue
            elif entry.inode() in kinds.secrets.inodes and not may_be_read(kinds, name):
                Path(target).write_text(stand_in(name, start_of(entry.path)), encoding="utf-8")
                hidden.append(entry.path)
            elif entry.stat().st_size > LARGEST_COPIED or (is_ignored and entry.stat().st_size > room):
                os.symlink(entry.path, target)
                linked.append(str(kinds.root / kinds.area(name)))
            else:
                _copy_file(entry, target)
                if is_ignored:
                    room -= entry.stat().st_size
    return sorted(set(linked)), hidden


def _copy_file(entry: os.DirEntry[str], target: str) -> None:
    """With its mode and times, in fewer system calls than shutil makes."""
    status = entry.stat()
    write_new(target, read_bytes(entry.path))
    os.chmod(target, stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _link_entries(source: Path, copy: Path) -> None:
    for entry in os.scandir(source):
        target = copy / entry.name
        if os.path.lexists(target) or holds_cache(entry.path):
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
    if leads_to.is_relative_to(root):
        leads_to = copy / leads_to.relative_to(root)
    os.symlink(leads_to, target)
