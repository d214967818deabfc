"""What an agent remembers: the history, and facts that outlive it."""

import copy
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from corral.engine import notes
from corral.engine.messages import Json, Message, Part, Role, Text, turns
from corral.errors import ConfigurationError


@dataclass
class Lessons:
    """What one model has been seen to accept and to refuse."""

    last_accepted: Sequence[Message] = ()
    most_tokens: int = 0
    accepted: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)
    """Both are settings, such as a thinking level."""


class Memory:
    """Keeps at most `max_history` messages (None: all), unless the newest exchange alone is longer."""

    def __init__(self, max_history: int | None = 50) -> None:
        if max_history is not None and max_history < 1:
            raise ConfigurationError("max_history must be at least 1, or None for no limit.")
        self.max_history = max_history
        self.messages: list[Message] = []
        self.facts: Json = {}
        self.lessons = defaultdict[str, Lessons](Lessons)

    def add_message(self, role: str, content: str, metadata: Json | None = None) -> None:
        if role not in ("user", "assistant") or not isinstance(content, str):
            raise ConfigurationError("A message needs the role 'user' or 'assistant', and text as content.")
        self.close_calls()
        self.append(Message(cast(Role, role), (Text(content),), metadata=_as_json(metadata or {})))

    def get_history(self, last_n: int | None = None) -> list[Json]:
        start = 0 if last_n is None else max(len(self.messages) - last_n, 0)
        return copy.deepcopy([_entry(message) for message in self.messages[start:]])

    def store_fact(self, key: str, value: Any) -> None:
        self.facts.update(_as_json({key: value}))

    def get_fact(self, key: str) -> Any:
        return self.facts.get(key)

    def clear_history(self) -> None:
        self.messages = []

    def append(self, message: Message) -> None:
        self.messages.append(message)
        if self.max_history:
            del self.messages[: _first_kept(self.messages, self.max_history)]

    def rewrite(self, start: int, messages: Sequence[Message]) -> None:
        """Replace the history from `start` on."""
        self.messages = [*self.messages[:start], *messages]

    def rewrite_changes(self, messages: Sequence[Message]) -> None:
        """Replace the history from the first message that differs."""
        pairs = enumerate(zip(self.messages, messages, strict=False))
        start = next((number for number, (old, new) in pairs if old != new), min(len(self.messages), len(messages)))
        self.rewrite(start, messages[start:])

    def note_refusal(self, model: str, setting: str) -> None:
        self.lessons[model].refused.add(setting)

    def add_to_last(self, *parts: Part) -> None:
        """For a note that must follow a message which got no usable reply."""
        kept = (part for part in self.messages[-1].parts if part.type != "countdown" and part not in parts)
        self.rewrite(len(self.messages) - 1, [replace(self.messages[-1], parts=(*kept, *parts))])

    def close_calls(self) -> None:
        """Answer the calls that an interruption left open, so that none is ever run twice unasked."""
        if self.messages:
            for number in range(turns(self.messages)[-1].open_calls):
                text = notes.CUT_OFF_CALL if number == 0 else notes.SKIPPED_CALL
                self.append(Message("tool", (text,), failed=True))

    def close_turn(self) -> None:
        """Make it the user's turn: servers differ on user text that follows anything but a reply."""
        self.close_calls()
        if self.messages and self.messages[-1].role != "assistant":
            self.append(Message("assistant", (notes.NO_REPLY,)))


def _first_kept(messages: list[Message], most: int) -> int:
    """Where the oldest exchange that fits starts, or else the newest."""
    excess = len(messages) - most
    start = 0
    for number, message in enumerate(messages):
        if start >= excess:
            break
        if message.role == "user" and not message.is_note:
            start = number
    return start


def _entry(message: Message) -> Json:
    calls = [{"name": call.name, "args": call.args, "id": call.id} for call in message.calls]
    optional = {"calls": calls, "failed": message.failed, "aside": message.is_note}
    entry = {"role": message.role, "content": message.content, "metadata": message.metadata}
    return entry | {name: value for name, value in optional.items() if value}


def _as_json(value: Json) -> Json:
    """Refuse now what could not be saved later."""
    try:
        return dict(json.loads(json.dumps(value)))
    except (TypeError, ValueError) as error:
        raise ConfigurationError(f"Facts and metadata must be JSON values: {error}.") from error
