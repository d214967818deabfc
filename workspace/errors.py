"""The two ways in which the workspace says no."""


class Refusal(ValueError):
    """This cannot be done, and nothing has changed. The message says what to do instead."""


class StateError(Exception):
    """Corral's own records cannot be read or written, so the run must stop."""
