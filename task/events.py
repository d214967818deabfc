"""The events that a coding task adds to the loop's."""

from dataclasses import dataclass

from agent.events import Event


@dataclass(frozen=True)
class Started(Event):
    type = "start"
    run_id: str | None
    workspace: str
    model: str
    sandbox: str
    prompt: str | None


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
