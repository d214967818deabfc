"""The copy that a dry run works on."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

from corral.journal.jsonl import saving
from corral.journal.scan import scan
from corral.sandbox.environment import own_venv
from corral.sandbox.git import readable_for_git
from corral.sandbox.policy import Policy
from corral.workspace.kinds import Kind, folder_kind
from corral.workspace.repository import find_repository
from corral.workspace.secrets import Secrets
from corral.workspace.tree import Access


def copy_workspace(policy: Policy, copy: Path, secrets: Secrets) -> Policy:
    """Returns the policy for the copy. It leaves out secrets, and only links to .git, packages and very large files."""
    root = Path(policy.workspace)

    def borrow(name: str, path: str, mode: int) -> bool:
        return not stat.S_ISDIR(mode) or folder_kind(path) is not Kind.PROJECT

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
        for name in found.left_out:
            (copy / name).symlink_to(root / name)
    borrowed = [str(root / name) for name in found.left_out]
    return replace(
        policy,
        workspace=str(copy),
        readable=[*policy.readable, *borrowed, *readable_for_git(find_repository(root))],
        hidden=[str(root / name) for name in hidden],
        # An editable install would lead back to the original.
        variables={"PYTHONPATH": os.pathsep.join([str(copy / "src"), str(copy)])} if own_venv(root) else {},
    )
