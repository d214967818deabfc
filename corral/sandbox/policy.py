"""What a command may touch. Three sources are put together, once for each command, into its `Policy`.

Every path is absolute.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from corral.files.paths import parents
from corral.sandbox.hosts import Hosts

Hidden = dict[str, str]
"""Paths that a command may not read, each with the text of the stand-in that it gets instead."""


class Level(StrEnum):
    FULL = "full"
    BASIC = "basic"
    SEATBELT = "sandbox-exec"
    OFF = "off"


@dataclass(frozen=True)
class Grants:
    """What the user has allowed, for a whole run."""

    workspace: str
    workspace_writable: bool = True
    readable: Sequence[str] = ()
    writable: Sequence[str] = ()
    settings_files: Sequence[str] = ()
    """The files that configure the run. The model may not change them."""
    variables: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    hosts: Hosts = field(default_factory=Hosts)
    """What commands may reach although they have no network."""
    sandboxed: bool = True

    @property
    def opens_git(self) -> bool:
        return any(".git" in Path(path).parts for path in self.writable)

    @property
    def may_download(self) -> bool:
        """Any named host counts, since a registry may be on localhost."""
        return self.network or bool(self.hosts.named)


@dataclass(frozen=True)
class Surroundings:
    """What commands see beyond the workspace without asking: toolchains, and the repository around it."""

    readable: Sequence[str] = ()
    hidden: Hidden = field(default_factory=dict)
    caches: dict[str, str] = field(default_factory=dict)
    """Folders that must look writable and stay unchanged, by their place in the command's home."""

    def __add__(self, other: "Surroundings") -> "Surroundings":
        return Surroundings([*self.readable, *other.readable], self.hidden | other.hidden, self.caches | other.caches)


@dataclass(frozen=True)
class Guards:
    """What one command must keep off in the workspace, as that is just before it starts."""

    read_only: Sequence[str] = ()
    hidden: Hidden = field(default_factory=dict)
    secret_inodes: Collection[int] = ()
    """Those of the hidden files."""
    shared_inodes: Collection[int] = ()
    """Files that also have a name where no write may reach. A command that writes to one gets a copy."""
    unshare: Callable[[int], bool] = lambda inode: False
    """Asked first, with the inode. It returns True if it has rid the file of its other names, so no copy is needed."""


@dataclass(frozen=True)
class Policy:
    """All that one command gets. `hidden` wins over `guards.read_only`, and both over the rest."""

    grants: Grants
    guards: Guards
    readable: Sequence[str]
    writable: Sequence[str]
    """Outside the workspace."""
    hidden: Hidden
    caches: Mapping[str, str]
    rewritten: Mapping[str, str] = field(default_factory=dict)
    """Files that read as this text until the command changes them. See pnpm.py."""
    closed: Collection[str] = ()
    """Other programs' entries in /dev/shm, at a level that shares that folder."""

    @property
    def workspace(self) -> str:
        return self.grants.workspace

    @property
    def all_writable(self) -> list[str]:
        return [self.workspace, *self.writable] if self.grants.workspace_writable else [*self.writable]

    @property
    def above_guarded(self) -> set[str]:
        """Folders that may not be renamed, because something read-only or hidden would move with them."""
        return {folder for path in (*self.guards.read_only, *self.hidden) for folder in parents(path)}
