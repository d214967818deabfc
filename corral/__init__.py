"""Corral's public library. See docs/library.md.

Each name is loaded when it is first used, so that the command's --help pays for none of them.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corral.library.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name != "__all__" and name.startswith("_"):
            raise AttributeError(name)
        return getattr(importlib.import_module("corral.library.public"), name)
