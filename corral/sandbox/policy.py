"""What a command may touch, in terms that every system can be told."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

Hidden = dict[str, str]
"""Paths that a command may not read, each with the text that it gets instead."""


class Level(StrEnum):
    FULL = "full"
    BASIC = "basic"
    SEATBELT = "sandbox-exec"
    OFF = "off"


@dataclass(frozen=True)
class Policy:
    """The user's flags start it, and the workspace and the sandbox each add what they know.

    Paths are absolute. `hidden` wins over `read_only`, and both over the rest.
    """

    workspace: str
    workspace_writable: bool = True
    writable: Sequence[str] = ()
    readable: Sequence[str] = ()
    read_only: Sequence[str] = ()
    hidden: Hidden = field(default_factory=dict)
    secret_inodes: Collection[int] = ()
    """Those of the hidden files in the workspace."""
    shared_inodes: Collection[int] = ()
    """Files that also have a name where no write may reach. A command that writes to one gets a copy."""
    release: Callable[[int], bool] = lambda inode: False
    """Asked first, with the inode. It returns True once it has freed that file of its other names."""
    caches: Mapping[str, str] = field(default_factory=dict)
    """Folders that must look writable and stay unchanged, by their place in the command's home."""
    variables: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    sandboxed: bool = True

    @property
    def all_writable(self) -> list[str]:
        return [self.workspace, *self.writable] if self.workspace_writable else [*self.writable]
