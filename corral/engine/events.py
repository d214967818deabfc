"""The one stream that feeds every output. Field names are the keys that --json prints."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import ClassVar

from corral.engine.messages import Json
from corral.engine.model import Usage


@dataclass(frozen=True)
class Event:
    type: ClassVar[str]

    def as_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if name != "details"}


@dataclass(frozen=True)
class Requesting(Event):
    type = "request"
    iteration: int
    max_iterations: int


@dataclass(frozen=True)
class Retrying(Event):
    type = "retry"
    attempt: int
    wait_seconds: float
    reason: str


@dataclass(frozen=True)
class FallingBack(Event):
    type = "fallback"
    model: str
    reason: str


@dataclass(frozen=True)
class Dropped(Event):
    """The service refused a request, and took it without this."""

    type = "dropped"
    what: str
    reason: str


@dataclass(frozen=True)
class Shortened(Event):
    """The history has been cut down to fit the model's context."""

    type = "shortened"
    tokens_before: int
    tokens_after: int


@dataclass(frozen=True)
class Replied(Event):
    type = "reply"
    iteration: int
    text: str
    usage: Usage
    seconds: float
    flaw: str | None

    def as_json(self) -> Json:
        return asdict(self)


@dataclass(frozen=True)
class Calling(Event):
    type = "call"
    name: str
    args: Json | str


@dataclass(frozen=True)
class Called(Event):
    type = "call_result"
    name: str
    text: str
    failed: bool
    details: object = field(default=None, repr=False)
    """The tool's own data, for the screen. --json leaves it out."""


@dataclass(frozen=True)
class Notice(Event):
    type = "notice"
    text: str


Sink = Callable[[Event], None]
