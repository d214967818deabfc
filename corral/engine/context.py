"""Keep a history within a model's context, with no request: drop what is old, all at once and seldom.

A service's cache needs the start of a history to stay the same, so each cut goes well below the limit.
"""

import json
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from corral.engine import notes
from corral.engine.events import Shortened, Sink
from corral.engine.memory import Memory
from corral.engine.messages import Call, Message, Part, Text
from corral.engine.model import CONTEXT_FULL, TOO_LARGE, Request
from corral.errors import ServiceError
from corral.text.excerpt import clip

NEARLY_FULL = 0.85
AFTER_A_CUT = 0.6
"""Both are shares of the context."""
WORTH_A_CUT = 0.9
"""The share of a history that may be left, at most."""
MEDIA_TOKENS = 1500
SHORT = 200
"""Characters. A result this short costs little more than the note that would replace it."""
LEAST_GAIN = 100
"""Tokens."""
LETTERS = string.ascii_letters.encode()
DIGITS = string.digits.encode()
BLANKS = b" \t"


@dataclass
class ContextKeeper:
    memory: Memory
    emit: Sink
    _correction: float = 1.0
    """How far the service's own count has been above our estimate."""

    def fitted(self, request: Request, window: int | None) -> Request:
        size = tokens_in(request)
        if not window or size * self._correction <= NEARLY_FULL * window:
            return request
        for messages in _cuts(request.messages):  # The mildest that is enough, or else the deepest.
            shorter = replace(request, messages=messages)
            new_size = tokens_in(shorter)
            if new_size * self._correction <= AFTER_A_CUT * window:
                break
        if new_size > WORTH_A_CUT * size:
            return request
        self.memory.rewrite_changes(messages)
        self.emit(Shortened(size, new_size))
        return shorter

    def refuse_unless_it_fits(self, size: int, window: int | None) -> None:
        """Some servers cut a long history without an error, so one that is known not to fit is never sent."""
        if window and size * self._correction > window:
            raise ServiceError(f"{CONTEXT_FULL} It holds {window:,} tokens, and about {size:,} are needed.", TOO_LARGE)

    def correct(self, estimated: int, counted: int) -> None:
        self._correction = max(self._correction, counted / max(estimated, 500))


def ever_shorter(request: Request) -> Iterator[Callable[[Request], Request]]:
    """For a limit that is not known. Each cut halves what can be cut."""
    sizes = [tokens_in(replace(request, messages=messages)) for messages in _all_cuts(request.messages)]
    spare = tokens_in(request) - sizes[-1]
    for number, size in enumerate(sizes):
        if spare > LEAST_GAIN and size - sizes[-1] <= spare / 2:
            spare = size - sizes[-1]
            yield partial(_with_cut, number)


def tokens_in(request: Request) -> int:
    history = sum(8 + sum(map(_part_tokens, message.parts)) for message in request.messages)
    return history + _text_tokens(request.system + json.dumps(request.tools))


def _with_cut(number: int, request: Request) -> Request:
    return replace(request, messages=_all_cuts(request.messages)[number])


def _all_cuts(messages: Sequence[Message]) -> list[list[Message]]:
    """After the others comes one that cuts what the model itself wrote."""
    cuts = list(_cuts(messages))
    return [*cuts, list(map(_with_short_calls, cuts[-1]))]


def _cuts(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """Ever shorter histories. The latest results are cut last, and what the user or the project said never."""
    latest = max((number for number, message in enumerate(messages) if message.calls), default=len(messages))
    old = list(map(_without_result, messages[:latest]))
    new = list(messages[latest:])
    yield old + new
    old = list(map(_without_briefing, old))
    new = list(map(_without_briefing, new))
    yield old + new
    old = _without_calls(old)
    yield old + new
    for length in (4000, 1000, SHORT):
        yield old + [_without_result(message, length) for message in new]


def _without_calls(messages: list[Message]) -> list[Message]:
    kept: list[Message] = []
    for message in messages:
        if message.role != "tool" and not message.calls:
            kept.append(message)
        elif kept:
            kept[-1] = replace(kept[-1], parts=(*kept[-1].parts, *message.instructions))
    return kept


def _with_short_calls(message: Message) -> Message:
    if all(len(str(call.args)) <= 2 * SHORT for call in message.calls):
        return message
    calls = (
        Call(call.name, {name: clip(str(value), SHORT) for name, value in call.args_for_history.items()})
        for call in message.calls
    )
    return Message("assistant", tuple(calls))


def _without_result(message: Message, kept: int = 0) -> Message:
    """Of a long result, only the first `kept` characters stay."""
    if message.role != "tool":
        return message
    lasting = [part for part in message.parts if part.type == "countdown" or part in message.instructions]
    result = replace(message, parts=tuple(part for part in message.parts if part not in lasting))
    if len(result.content) <= max(kept, SHORT) and not result.media:
        return message
    parts = [notes.DROPPED, *lasting]
    if kept:
        parts.insert(0, Text(result.content[:kept]))
    return replace(message, parts=tuple(parts))


def _without_briefing(message: Message) -> Message:
    parts = (notes.BRIEFING_DROPPED if part.type == "briefing" else part for part in message.parts)
    return replace(message, parts=tuple(parts))


def _part_tokens(part: Part) -> int:
    if isinstance(part, Text):
        return _text_tokens(part.text)
    if isinstance(part, Call):
        return 10 + _text_tokens(json.dumps(part.args, ensure_ascii=False))
    return MEDIA_TOKENS


def _text_tokens(text: str) -> int:
    """An estimate that errs on the high side. Tokenizers take words whole, and digits and punctuation one by one."""
    data = text.encode(errors="replace")
    letters, digits, blanks = (len(data) - len(data.translate(None, kind)) for kind in (LETTERS, DIGITS, BLANKS))
    others = len(data) - letters - digits - blanks
    return int(letters / 4 + digits + blanks / 10 + others * 0.6)
