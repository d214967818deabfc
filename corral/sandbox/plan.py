"""What a back end tells the launcher to do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Mount = tuple[Literal["read", "write", "empty", "overlay"], str, str]
"""How it is mounted, its source, and the place where it appears."""
Handler = tuple[str, str, list[tuple[str, int]]]
"""A part of the supervisor, its method, and for each parameter the position of the system call's argument."""
Address = tuple[str, int]


@dataclass(frozen=True)
class Supervision:
    """System calls that wait for the launcher's supervisor, and what it needs to judge them."""

    seccomp: bytes
    seccomp_number: int
    calls: Mapping[int, Handler]
    shared_inodes: Collection[int]

    # The rest is for the basic level.
    writable: Sequence[str] = ()
    read_only: Collection[str] = ()
    above_read_only: Collection[str] = ()
    """Folders that cannot be renamed, which would carry off what is read-only inside them."""
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    """For each hidden file, the file that is opened in its place."""
    stand_ins_until_changed: Mapping[str, str] = field(default_factory=dict)
    """The same, for files that are no secret and that the command may change."""
    secret_inodes: Collection[int] = ()
    folders_by_entry: Collection[str] = ()
    """Folders with a secret or another program's file in them. Landlock grants their other entries one by one."""
    granted_inodes: Collection[int] = ()
    """Of those entries."""
    closed: Collection[str] = ()
    """Entries there that are not the command's to open."""
    caches: Mapping[str, str] = field(default_factory=dict)
    """Maps each one's path in the private home to its real path."""
    landlock_guards_unix: bool = False


@dataclass(frozen=True)
class Plan:
    argv: Sequence[str]
    cwd: str
    environment: Mapping[str, str]
    network: bool = False
    open_ports: Sequence[Address] = ()
    """The addresses on this machine's loopback device that the command may connect to."""
    heartbeat: str | None = None
    """A file whose mtime the launcher keeps at the last moment that the command was alive."""
    limited: bool = False
    """Whether the limits on what a command may use apply."""
    most_memory: int = 0
    most_disk: Mapping[str, int] = field(default_factory=dict)
    """The keys are folders, one on each file system that the command can fill."""
    requests: int = -1
    """The descriptor on which the launcher asks Corral to let go of a shared file, or to serve a port."""

    # Both levels on Linux.
    new_shared_memory: int = -1
    """The descriptor of a file in which the supervisor lists what the command makes in the machine's /dev/shm."""
    seccomp: bytes = b""
    rulesets: Sequence[int] = ()
    """Descriptors of Landlock rulesets. They are closed once they have been sent."""
    supervision: Supervision | None = None

    # The full level.
    new_root: str | None = None
    """An empty folder. The command gets namespaces of its own, and a root that is built there."""
    mounts: Sequence[Mount] = ()
    layers: str = ""
    """Where what is written to an overlay goes."""
    links: Mapping[str, str] = field(default_factory=dict)
