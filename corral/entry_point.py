"""The installed `corral` command."""

import importlib
import sys

from corral.program import APP


def main() -> int:
    sys.path.insert(0, APP)  # First, so that a user's own main.py or config.py is never taken for ours.
    return int(importlib.import_module("main").main())
