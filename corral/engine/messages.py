"""The history, in a form that belongs to no one service."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
Role = Literal["user", "assistant", "tool"]


@dataclass(frozen=True)
class Text:
    text: str
    type: Literal["text", "attachment", "note", "briefing", "countdown"] = "text"
    """The last three are Corral's own wording. A full context drops the briefing, and resuming outdates a countdown."""

    def __post_init__(self) -> None:
        # An undecodable file name or argument arrives as lone surrogates, which no service accepts.
        object.__setattr__(self, "text", self.text.encode(errors="replace").decode())


@dataclass(frozen=True)
class Call:
    name: str
    args: Json | str
    """A string is what the model sent in place of a JSON object."""
    id: str | None = None
    type: Literal["call"] = "call"

    @property
    def args_for_history(self) -> Json:
        """Services parse the calls in a history, and refuse a request with arguments that are no object."""
        return self.args if isinstance(self.args, dict) else {}


@dataclass(frozen=True)
class Media:
    """An image or a PDF."""

    name: str
    mime_type: str
    base64: str = field(repr=False)
    type: Literal["media"] = "media"


Part = Text | Call | Media


@dataclass(frozen=True)
class Message:
    """An assistant message with calls is followed by one tool message for each, in order."""

    role: Role
    parts: tuple[Part, ...]
    failed: bool = False
    """A tool message that reports an error."""
    provider: str | None = None
    provider_details: Json = field(default_factory=dict)
    """What the provider attached to its reply, such as signatures. It goes back unchanged, to that provider alone."""
    metadata: Json = field(default_factory=dict)

    @property
    def content(self) -> str:
        """All of the text, as a model reads it."""
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text) and part.text)

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def media(self) -> list[Media]:
        return [part for part in self.parts if isinstance(part, Media)]

    @property
    def instructions(self) -> list[Text]:
        """The project's, such as an AGENTS.md."""
        notes = (part for part in self.parts if isinstance(part, Text) and part.type == "note")
        return [part for part in notes if part.text.startswith("<instructions ")]

    @property
    def is_note(self) -> bool:
        """Said by Corral alone, so it starts no new exchange."""
        return all(part.type in ("note", "briefing", "countdown") for part in self.parts)


def note(text: str) -> Text:
    return Text(text, "note")


class Turn(NamedTuple):
    """A user or assistant message, with the tool messages that answer its calls."""

    message: Message
    results: list[Message]

    @property
    def open_calls(self) -> int:
        return len(self.message.calls) - len(self.results)


def turns(messages: Iterable[Message]) -> list[Turn]:
    found: list[Turn] = []
    for message in messages:
        if message.role != "tool":
            found.append(Turn(message, []))
        elif found and found[-1].open_calls:
            found[-1].results.append(message)
        else:
            raise ValueError("a tool result answers no call")
    return found
