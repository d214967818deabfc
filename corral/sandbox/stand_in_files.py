"""The files that commands read in place of hidden ones."""

import hashlib
import os

from corral.files.paths import within
from corral.files.scratch import Scratch
from corral.sandbox.policy import Hidden, Policy


def stand_in_files(policy: Policy, scratch: Scratch) -> dict[str, str]:
    """Maps each hidden file that would otherwise be in sight to its stand-in."""
    return {path: stand_in_file(text, scratch) for path, text in in_sight(policy).items() if not os.path.isdir(path)}


def stand_in_file(text: str, scratch: Scratch) -> str:
    data = text.encode(errors="replace")
    file = scratch.folder("stand-ins") / hashlib.sha256(data).hexdigest()
    if not file.exists():
        file.write_bytes(data)
        file.chmod(0o444)
    return str(file)


def in_sight(policy: Policy) -> Hidden:
    if not policy.hidden:
        return {}
    granted = {os.path.realpath(path) for path in (*policy.readable, *policy.writable)}
    visible = (path for path in policy.hidden if any(within(path, folder) for folder in granted))
    return {path: policy.hidden[path] for path in visible if not _is_gone(path)}


def _is_gone(path: str) -> bool:
    """One in a folder that chmod has closed is not: a command can open that again."""
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False
