"""The library under its first name: `from agent import AIAgent` is `from corral import AIAgent`."""

from corral.library.public import *  # noqa: F403
