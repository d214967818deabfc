"""What a back end tells the launcher to do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Mount = tuple[Literal["read", "write", "empty", "overlay"], str, str]
"""How it is mounted, its source, and the place where it appears."""


@dataclass(frozen=True)
class Supervision:
    """System calls that wait for the launcher's supervisor, and what it needs to judge them."""

    seccomp: bytes
    seccomp_number: int
    calls: Mapping[int, Sequence[str]]
    """By number, what each argument is. `seccomp.py` has the words."""
    shared_inodes: Collection[int]
    workspace: str
    requests: int = -1
    """The descriptor on which Corral is asked to release a shared file."""
    writable: Sequence[str] = ()
    """From here on, it is what mounts do at the full level."""
    read_only: Collection[str] = ()
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    """For each hidden file, the file that is opened in its place."""
    secret_inodes: Collection[int] = ()
    withheld: Collection[str] = ()
    """The workspace's folders that hold a secret. Landlock lets only their present entries be read."""
    granted_inodes: Collection[int] = ()
    home: str = ""
    caches: Sequence[str] = ()
    network: bool = False


@dataclass(frozen=True)
class Plan:
    argv: Sequence[str]
    cwd: str
    environment: Mapping[str, str]
    heartbeat: str | None = None
    """A file whose mtime the launcher keeps at the last moment that the command was alive."""
    limited: bool = False
    """Whether the limits on what a command may use apply."""
    most_memory: int = 0
    most_disk: Mapping[str, int] = field(default_factory=dict)
    """By a folder on each file system that the command can fill."""
    seccomp: bytes = b""
    rulesets: Sequence[int] = ()
    """Descriptors of Landlock rulesets. They are closed once they have been sent."""
    supervision: Supervision | None = None
    new_root: str | None = None
    """An empty folder. If there is one, the command gets namespaces of its own, and a root that is built there."""
    mounts: Sequence[Mount] = ()
    layers: str = ""
    """Where what is written to an overlay goes."""
    links: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
