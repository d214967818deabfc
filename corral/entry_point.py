"""The installed `corral` command."""

import importlib
import os
import sys

PACKAGE = os.path.dirname(os.path.realpath(__file__))
APP = os.path.join(PACKAGE, "app") if os.path.isdir(os.path.join(PACKAGE, "app")) else os.path.dirname(PACKAGE)
"""The folder of main.py and its neighbours: corral/app in a wheel, and the top of a checkout."""


def main() -> int:
    sys.path.insert(0, APP)  # First, so that a user's own main.py or config.py is never taken for ours.
    return int(importlib.import_module("main").main())
