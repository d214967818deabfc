"""The history, in a form that belongs to no one service."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    args: Json | str
    """A string is what the model sent in place of a JSON object."""
    id: str | None = None

    @property
    def args_for_history(self) -> Json:
        """Services parse the calls in a history, and refuse a request with arguments that are no object."""
        return self.args if isinstance(self.args, dict) else {}


@dataclass(frozen=True)
class Message:
    """An assistant message with calls is followed by one tool message for each, in order."""

    role: Literal["user", "assistant", "tool"]
    content: str
    calls: tuple[Call, ...] = ()
    failed: bool = False
    """A tool message that reports an error."""
    aside: bool = False
    """Said by the loop itself, so it starts no new exchange."""
    parts: tuple[Json, ...] = ()
    """Gemini's own form of the reply. It holds the thought signatures, so it goes back unchanged."""
    metadata: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        # An undecodable file name or argument arrives as lone surrogates, which no service accepts.
        object.__setattr__(self, "content", self.content.encode(errors="replace").decode())

    def to_json(self) -> Json:
        values = vars(self) | {"calls": [vars(call) for call in self.calls]}
        return {f.name: values[f.name] for f in fields(self) if values[f.name] or f.name == "content"}


Turn = tuple[Message, list[Message]]


def turns(messages: Iterable[Message]) -> list[Turn]:
    """Pair each user or assistant message with the tool messages that answer it."""
    paired: list[Turn] = []
    for message in messages:
        if message.role != "tool":
            paired.append((message, []))
        elif paired and len(paired[-1][1]) < len(paired[-1][0].calls):
            paired[-1][1].append(message)
        else:
            raise ValueError("a tool result answers no call")
    return paired


def parse_messages(stored: object) -> list[Message]:
    """Read back what `to_json` wrote. Raises ValueError unless it is a history that can go on."""
    from pydantic import TypeAdapter

    messages = TypeAdapter(list[Message]).validate_python(stored)
    if any(len(results) < len(message.calls) for message, results in turns(messages)[:-1]):
        raise ValueError("a call has no result")
    return messages
