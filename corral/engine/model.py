"""What the loop asks of a model, whichever service stands behind it."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from enum import StrEnum
from typing import Protocol

from corral.engine.messages import Json, Message

INVALID = (400, 415, 422)
TOO_LARGE = 413
"""HTTP's statuses."""
ABOUT_CONTENT = (*INVALID, TOO_LARGE)
"""Those that refuse what a request holds."""
CONTEXT_FULL = (
    "The conversation is too long for the model's context. The work so far is kept: "
    "go on in a new run, with a narrower task or a model with a larger context."
)


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """A part of `prompt_tokens`, not an addition to it."""
    output_tokens: int = 0
    thinking_tokens: int = 0
    total_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Flaw(StrEnum):
    """Why a reply cannot be used. Each value completes the words "The reply"."""

    EMPTY = "was empty"
    CUT_OFF = "was cut off at the output limit"
    MALFORMED = "held a malformed tool call"
    WITHHELD = "was withheld"
    BLOCKED = "was blocked"


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[Json]
    allow_calls: bool = True
    required_tools: Collection[str] = ()
    """If there are any, the reply is to call one of them. A server may ignore that."""
    thinking: str | None = None


@dataclass(frozen=True)
class Reply:
    message: Message
    usage: Usage
    flaw: Flaw | None = None
    reason: str = ""
    """The service's own word for how the reply ended."""
    model: str = ""
    cache_write_tokens: int = 0
    """A part of the prompt's tokens, which has a price of its own."""


def total_usage(replies: Sequence[Reply]) -> Usage:
    return sum((reply.usage for reply in replies), Usage())


class Model(Protocol):
    def ask(self, request: Request) -> Reply:
        """Raises ServiceError."""

    @property
    def window(self) -> int | None:
        """How many tokens it can hold, if that is known."""


class Models(Model, Protocol):
    """The model in use, with its fallbacks behind it."""

    @property
    def name(self) -> str: ...

    @property
    def thinking(self) -> str | None:
        """The level that the user chose."""

    def fall_back(self, reason: str) -> bool:
        """Go on with the next model. Returns whether there is one."""
