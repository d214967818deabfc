"""The events of the check and of a proof."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from corral.engine.events import Event
from corral.sandbox.result import CommandResult


@dataclass(frozen=True)
class Checking(Event):
    type = "check"
    command: str


@dataclass(frozen=True)
class Checked(Event):
    type = "check_result"
    command: str
    passed: bool
    exit_code: int | None
    output: str
    details: CommandResult = field(repr=False)
    withheld_variables: Sequence[str] = ()


class Trial(StrEnum):
    """What stands in the place of the work, for one run of the check."""

    OLD_SOURCE = "old_source"
    OLD_TESTS = "old_tests"
    OLD_RUNNER = "old_runner"


@dataclass(frozen=True)
class Tried(Event):
    type = "trial_result"
    trial: Trial
    passed: bool
    exit_code: int | None
    output: str
