"""A reply that could not be stored or sent back would spoil every later request, so it counts as malformed."""

import json
from dataclasses import replace

from corral.engine.messages import Call, Message
from corral.engine.model import Flaw, Reply

DEEPEST = 100


def sendable(reply: Reply) -> Reply:
    """The reply as it is, or else its text alone."""
    message = reply.message
    if _can_be_sent(message):
        return reply
    if message.calls and not reply.flaw:
        reply = replace(reply, flaw=Flaw.MALFORMED)
    parts = tuple(part for part in message.parts if not isinstance(part, Call))
    return replace(reply, message=replace(message, parts=parts, provider_details={}))


def _can_be_sent(message: Message) -> bool:
    values: list[object] = [message.provider_details]
    for call in message.calls:
        values += [call.name, call.id, call.args]
    try:
        json.dumps(values, ensure_ascii=False, allow_nan=False).encode()
        return _depth(values) < DEEPEST
    except (RecursionError, ValueError):  # Too deep, not a number, or half of a surrogate pair.
        return False


def _depth(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return 1 + max(map(_depth, value), default=0)
    return 1
