"""What a command may touch, in terms that every system can be told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum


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
    listable: Sequence[str] = ()
    read_only: Sequence[str] = ()
    hidden: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    sandboxed: bool = True

    @property
    def all_writable(self) -> list[str]:
        return [self.workspace, *self.writable] if self.workspace_writable else [*self.writable]
