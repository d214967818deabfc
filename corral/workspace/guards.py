"""Work out, from a scan of the workspace, what the sandbox must keep one command away from."""

import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from corral.files.kinds import Kind, Kinds
from corral.files.paths import matcher
from corral.files.secrets import start_of
from corral.journal.links import Links
from corral.journal.recorder import Recorder
from corral.journal.scan import Scan
from corral.sandbox.policy import Guards
from corral.sandbox.sandbox import Sandbox
from corral.secrets.stand_ins import stand_in

MOST_MOUNTED = 200
"""Read-only paths of one kind. Each makes the next slower. Protected paths past this are still put back."""


def guards_for(sandbox: Sandbox, recorder: Recorder, found: Scan, secrets: Sequence[str]) -> Guards:
    kinds = recorder.kinds
    root = kinds.root
    read_only = {*found.must_not_change, *secrets, *_protected_in(found, kinds)}
    if not sandbox.grants.opens_git:
        read_only.update(found.git_folders)
        if found.is_file(".git"):
            read_only.add(".git")
    own_packages = Path(sys.prefix).resolve()  # What Corral itself runs on must not change under it.
    if root in own_packages.parents:
        read_only.add(own_packages.relative_to(root).as_posix())

    # Writing into a file that has a name elsewhere, in the journal or outside, would change it there too.
    links = Links(recorder, found)
    shared = found.linked_elsewhere()
    inodes = set()
    if sandbox.grants.workspace_writable:
        shared += links.in_snapshot()
        inodes = links.inodes_in_run()
    inodes.update(found.stamps.of(name).inode for name in shared)
    if not sandbox.copies_on_write:
        areas = {kinds.area(name) for name in shared if kinds.of(name) is not Kind.BUILD}
        if sys.platform == "darwin":  # There installers clone files rather than link them.
            areas -= kinds.installed
        read_only.update(sorted(areas)[:MOST_MOUNTED])

    hidden_secrets = [name for name in secrets if not may_be_read(kinds, name)]
    hidden = {f"{root}/{name}": stand_in(name, start_of(root / name)) for name in hidden_secrets}
    for name in found.sockets:  # Each leads to a process outside.
        hidden[f"{root}/{name}"] = ""
    return Guards(
        read_only=[f"{root}/{name}" for name in sorted(read_only)],
        hidden=hidden,
        secret_inodes={found.stamps.of(name).inode for name in hidden_secrets},
        shared_inodes=inodes if sandbox.copies_on_write else (),
        unshare=links.unshare,
    )


def may_be_read(kinds: Kinds, secret: str) -> bool:
    """Whether a command sees the secret file itself: the user has opened it, or git would show it anyway."""
    return secret in kinds.secrets.opened or bool(kinds.repository and kinds.repository.shows(secret))


def _protected_in(found: Scan, kinds: Kinds) -> list[str]:
    if not kinds.protected:
        return []
    matching = filter(matcher(kinds.protected), found.stamps)
    names = {name for name in matching if name != "." and kinds.of(name) is Kind.PROTECTED}
    topmost = sorted(name for name in names if os.path.dirname(name) not in names)
    return [name for name in topmost if not stat.S_ISLNK(found.stamps.of(name).mode)][:MOST_MOUNTED]
