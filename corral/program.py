"""Where the program's files are, and how its process starts."""

import gc
import os
import signal
import sys
import time

PACKAGE = os.path.dirname(os.path.realpath(__file__))
APP = os.path.join(PACKAGE, "app") if os.path.isdir(os.path.join(PACKAGE, "app")) else os.path.dirname(PACKAGE)
"""The folder of main.py and its neighbours: corral/app in a wheel, and the top of a checkout."""


def prepare_process() -> float:
    """Call it before any heavy import. Returns the time at which the work began."""
    if sys.platform != "win32":  # Held back until we can end in good order.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    gc.set_threshold(200_000)  # Start-up makes many objects and no garbage.
    sys.setswitchinterval(0.0005)  # The SDK loads in a thread, which must not hold up each system call of ours.
    return time.monotonic()
