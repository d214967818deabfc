"""Messages as a transcript or a saved conversation holds them. docs/formats.md has both versions."""

import re
from dataclasses import asdict
from typing import Any

from corral.engine.messages import Json, Message, turns

VERSION_1_COUNTDOWN = re.compile(r"(?:^|\n\n)(\[(?:\d iterations left;|This is the last iteration:)[^\n]*\])\Z")


def to_json(message: Message) -> Json:
    return {name: value for name, value in asdict(message).items() if value or name == "parts"}


def from_json(stored: Any) -> list[Message]:
    """Raises ValueError unless it is a history that can go on."""
    from pydantic import TypeAdapter

    messages = TypeAdapter(list[Message]).validate_python(stored)
    if any(turn.open_calls for turn in turns(messages)[:-1]):
        raise ValueError("a call has no result")
    return messages


def from_version_1(old: Json) -> Json:
    text, *countdown = VERSION_1_COUNTDOWN.split(old["content"])
    parts = [{"type": "note" if old.get("aside") else "text", "text": text}]
    if countdown:
        parts.append({"type": "countdown", "text": countdown[0]})
    parts += [{"type": "call", **call} for call in old.get("calls", ())]
    new: Json = {name: old[name] for name in ("role", "failed", "metadata") if name in old}
    new["parts"] = parts
    if old.get("parts"):
        new |= {"provider": "gemini", "provider_details": {"parts": old["parts"]}}
    return new
