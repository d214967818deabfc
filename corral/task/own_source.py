"""Corral may be set to work on its own source. It must not then import what the model writes."""

import importlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from corral.program import PACKAGE

LOADED_LATE = {"linux": ["basic", "full", "launcher.sockets", "proxy"], "darwin": ["seatbelt", "proxy"]}
"""The modules of corral.sandbox that are imported only when a command needs them."""


def holds_own_source(root: Path) -> bool:
    return Path(PACKAGE).is_relative_to(root)


def stop_importing_from(root: Path) -> None:
    """Installed packages stay importable: the sandbox keeps those from changing."""
    if holds_own_source(root):
        for module in LOADED_LATE.get(sys.platform, []):
            with suppress(ImportError, OSError, RuntimeError):  # The sandbox reports these itself.
                importlib.import_module(f"corral.sandbox.{module}")
    installed = (Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve())
    for entry in list(sys.path):
        path = Path(os.path.realpath(entry))
        if path.is_relative_to(root) and not any(map(path.is_relative_to, installed)):
            sys.path.remove(entry)
