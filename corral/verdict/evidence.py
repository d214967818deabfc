"""What the check has shown of a run's work. docs/scripting.md says what each kind does not show."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Evidence(StrEnum):
    FIXED = "fixed"
    """The old tests show the fault, and now pass."""
    PROVED = "proved"
    """A new test shows the fault, and the old ones still pass."""
    REVISED = "revised"
    """A new test shows the fault, but an old one fails now."""
    PASSES = "passes"
    """The check passes, and no more is known."""


@dataclass(frozen=True)
class Finding:
    evidence: Evidence | None = None
    """None if there is no check, or it is not known to pass."""
    old_source_failure: str | None = None
    """The last lines of the check's output on the old source."""
    old_tests_changed: Sequence[str] = ()
    shortfall: str | None = None
    """Why it is no proof, where one was asked for."""
