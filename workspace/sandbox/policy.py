"""What a command may touch, in terms that every system can be told."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Level(StrEnum):
    FULL = "full"
    BASIC = "basic"
    SEATBELT = "sandbox-exec"
    OFF = "off"


@dataclass(frozen=True)
class Permissions:
    """What the user chose on the command line."""

    network: bool = False
    readable: Sequence[Path] = ()
    read_only: bool = False
    sandboxed: bool = True


@dataclass(frozen=True)
class Fences:
    """Names inside the workspace that one command must keep off."""

    secrets: Sequence[str] = ()
    sockets: Sequence[str] = ()
    read_only: Sequence[str] = ()


@dataclass(frozen=True)
class Policy:
    """Absolute paths. `hidden` wins over `read_only`, and both over the rest."""

    workspace: str
    writable: Sequence[str]
    readable: Sequence[str]
    listable: Sequence[str] = ()
    read_only: Sequence[str] = ()
    hidden: Sequence[str] = ()
    network: bool = False
