"""The copy that a dry run works on."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from workspace.journal.scan import scan
from workspace.secrets import Secrets
from workspace.state import saving
from workspace.tree import Access, is_installed


@dataclass(frozen=True)
class Original:
    root: Path
    borrowed: list[Path]
    """What the copy only links to: .git, installed packages and very large files."""
    secrets: list[Path]
    """Left out of the copy."""


def copy_workspace(root: Path, copy: Path, secrets: Secrets) -> Original:
    def borrow(name: str, path: str, mode: int) -> bool:
        return not stat.S_ISDIR(mode) or os.path.basename(path) == ".git" or is_installed(path)

    with saving(), Access() as access:
        found = scan(root, access, borrow, limited=True)
        hidden = set(secrets.among(found.stamps)) - secrets.opened
        for name, (mode, *_) in found.stamps.items():
            if stat.S_ISDIR(mode):
                (copy / name).mkdir(stat.S_IMODE(mode) | stat.S_IRWXU)
            elif stat.S_ISLNK(mode):
                target = Path(os.readlink(root / name))
                (copy / name).symlink_to(copy / target.relative_to(root) if target.is_relative_to(root) else target)
            elif stat.S_ISREG(mode) and name not in hidden and os.access(root / name, os.R_OK):
                shutil.copy2(os.path.join(root, name), os.path.join(copy, name))
        for name in found.unheld:
            (copy / name).symlink_to(root / name)
    return Original(root, [root / name for name in found.unheld], [root / name for name in hidden])
