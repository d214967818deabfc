"""Keep a history within a model's context, with no request: drop what is old, all at once and seldom.

A service's cache needs the start of a history to stay the same, so each cut goes well below the limit.
"""

import json
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from corral.engine import notes
from corral.engine.events import Shortened, Sink
from corral.engine.memory import Memory
from corral.engine.messages import Call, Message, Part, Text
from corral.engine.model import CONTEXT_FULL, TOO_LARGE, Request
from corral.errors import ServiceError

NEARLY_FULL = 0.85
AFTER_A_CUT = 0.6
"""Both are shares of the context."""
MEDIA_TOKENS = 1500
SHORT = 200
"""Characters. A result this short costs little more than the note that would replace it."""
KEPT_OF_A_RESULT = (4000, 1000, SHORT)
DEPTHS = range(3 + len(KEPT_OF_A_RESULT))
"""Old results go, then the briefing, then old calls, and then ever more of the latest results."""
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
        for depth in DEPTHS:  # The mildest cut that is enough, or else the deepest.
            shorter = _cut(depth, request)
            if tokens_in(shorter) * self._correction <= AFTER_A_CUT * window:
                break
        if tokens_in(shorter) > 0.9 * size:
            return request
        self.memory.rewrite_changes(shorter.messages)
        self.emit(Shortened(size, tokens_in(shorter)))
        return shorter

    def refuse_unless_it_fits(self, size: int, window: int | None) -> None:
        """Some servers cut a long history without an error, so one that is known not to fit is never sent."""
        if window and size * self._correction > window:
            raise ServiceError(f"{CONTEXT_FULL} It holds {window:,} tokens, and about {size:,} are needed.", TOO_LARGE)

    def correct(self, estimated: int, counted: int) -> None:
        self._correction = max(self._correction, counted / max(estimated, 500))


def ever_shorter(request: Request) -> Iterator[Callable[[Request], Request]]:
    """For a limit that is not known. Each cut halves what can be cut, and the last takes the latest calls too."""
    cuts: list[Callable[[Request], Request]] = [partial(_cut, depth) for depth in DEPTHS]
    cuts.append(_without_calls)
    sizes = [tokens_in(cut(request)) for cut in cuts]
    spare = tokens_in(request) - sizes[-1]
    for cut, size in zip(cuts, sizes, strict=True):
        if spare > LEAST_GAIN and size - sizes[-1] <= spare / 2:
            spare = size - sizes[-1]
            yield cut


def tokens_in(request: Request) -> int:
    history = sum(8 + sum(map(_part_tokens, message.parts)) for message in request.messages)
    return history + _text_tokens(request.system + json.dumps(request.tools))


def _cut(depth: int, request: Request) -> Request:
    """The latest calls and their results are cut last, and what the user said never."""
    messages = list(request.messages)
    latest = max((number for number, message in enumerate(messages) if message.calls), default=len(messages))
    if depth >= 1:
        messages = list(map(_without_briefing, messages))
    old = list(map(_without_result, messages[:latest]))
    new = messages[latest:]
    if depth >= 2:
        old = _said(old)
    if depth >= 3:
        new = [_without_result(message, KEPT_OF_A_RESULT[depth - 3]) for message in new]
    return replace(request, messages=old + new)


def _without_calls(request: Request) -> Request:
    return replace(request, messages=_said(list(map(_without_briefing, request.messages))))


def _said(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.role != "tool" and not message.calls]


def _without_result(message: Message, kept: int = 0) -> Message:
    """Of a long result, only the first `kept` characters stay."""
    if message.role != "tool" or (len(message.content) <= max(kept, SHORT) and not message.media):
        return message
    parts = [notes.DROPPED, *(part for part in message.parts if part.type == "countdown")]
    if kept:
        parts.insert(0, Text(message.content[:kept]))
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
