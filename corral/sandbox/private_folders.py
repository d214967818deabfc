"""The home and the temporary folder that commands get in place of the user's."""

from enum import StrEnum
from pathlib import Path

from corral.files.paths import within
from corral.files.scratch import Scratch
from corral.sandbox.policy import Grants, Level, Policy

PRIVATE = ("home", "tmp", "layers")


class Owner(StrEnum):
    """Each has its own folders, at the same paths, so that the check cannot pass by what the model has left in one."""

    MODEL = "model"
    CHECK = "check"


class PrivateFolders:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._owner = Owner.MODEL
        self._earlier_owners: set[Owner] = set()

    def hand_to(self, owner: Owner) -> bool:
        """Put this owner's folders in place. Returns True the first time, when its home is still empty."""
        if owner is not self._owner:
            for name in PRIVATE:
                self._scratch.folder(name).rename(self._scratch.path / f"{self._owner}-{name}")
                self._scratch.folder(f"{owner}-{name}").rename(self._scratch.path / name)
            self._owner = owner
        is_new = owner not in self._earlier_owners
        self._earlier_owners.add(owner)
        return is_new

    def home(self, level: Level, grants: Grants) -> Path:
        """As a command sees it. With mounts it covers the real one, so that paths in it stay as tools know them."""
        home = Path.home()
        is_opened = any(within(str(home), path) for path in (*grants.readable, *grants.writable))
        can_cover = level is Level.FULL and home == home.resolve() and home != home.parent and not is_opened
        return home if can_cover else self._scratch.folder("home")

    def tmp(self, level: Level, policy: Policy) -> Path:
        """As a command sees it."""
        can_cover = level is Level.FULL and "/tmp" not in (*policy.readable, *policy.writable)
        return Path("/tmp") if can_cover else self._scratch.folder("tmp")
