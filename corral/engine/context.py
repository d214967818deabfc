"""Keep a history within a model's context, with no request: drop what is old, all at once and seldom.

A service's cache needs the start of a history to stay the same, so each cut goes well below the limit.
"""

import json
import string
from collections.abc import Iterator, Sequence
from dataclasses import replace

from corral.engine import notes
from corral.engine.events import Shortened, Sink
from corral.engine.memory import Memory
from corral.engine.messages import Call, Message, Part, Text, turns
from corral.engine.model import CONTEXT_FULL, Model, Reply, Request
from corral.errors import ContextFullError

NEARLY_FULL = 0.85
ROOMY = 0.6
MEDIA_TOKENS = 1500
SHORT = 200
"""Characters. A result this short costs little more than the note that would replace it."""
LETTERS = string.ascii_letters.encode()
DIGITS = string.digits.encode()
BLANKS = b" \t"


class ContextKeeper:
    def __init__(self, model: Model, memory: Memory, emit: Sink) -> None:
        self._model = model
        self._memory = memory
        self._emit = emit
        self._correction = 1.0
        """How far the service's own count has been above our estimate."""

    def ask(self, request: Request) -> Reply:
        """Some servers cut a long history without a word, so one that is known not to fit is never sent."""
        fixed = tokens_in(request.system + json.dumps(request.tools))
        while True:
            size = fixed + tokens_of(self._memory.messages)
            window = self._model.window
            if window and size * self._correction > NEARLY_FULL * window:
                size = self._shorten(fixed, size, int(ROOMY * window / self._correction))
                if size * self._correction > window:
                    raise ContextFullError(f"{CONTEXT_FULL} It holds {window:,} tokens, and about {size:,} are needed.")
            try:
                reply = self._model.ask(replace(request, messages=self._memory.messages))
            except ContextFullError:
                if self._shorten(fixed, size, size // 2) == size:
                    raise
                continue
            self._correction = max(self._correction, reply.usage.prompt_tokens / max(size, 500))
            return reply

    def _shorten(self, fixed: int, size: int, target: int) -> int:
        """Returns the new size. A cut that gains little is not made."""
        messages = _shortened_to(self._memory.messages, target - fixed)
        if (new_size := fixed + tokens_of(messages)) > 0.9 * size:
            return size
        self._memory.rewrite(0, messages)
        self._emit(Shortened(size, new_size))
        return new_size


def tokens_in(text: str) -> int:
    """An estimate that errs on the high side. Tokenizers take words whole, and digits and punctuation one by one."""
    data = text.encode(errors="replace")
    letters, digits, blanks = (len(data) - len(data.translate(None, kind)) for kind in (LETTERS, DIGITS, BLANKS))
    return int(letters / 4 + digits + blanks / 10 + (len(data) - letters - digits - blanks) * 0.6)


def tokens_of(messages: Sequence[Message]) -> int:
    return sum(8 + sum(map(_part_tokens, message.parts)) for message in messages)


def _shortened_to(messages: Sequence[Message], tokens: int) -> list[Message]:
    """The mildest cut that is enough, or else the deepest. What the user said is always kept."""
    cut = list(messages)
    for cut in _cuts(list(messages)):
        if tokens_of(cut) <= tokens:
            break
    return cut


def _cuts(messages: list[Message]) -> Iterator[list[Message]]:
    latest = max((number for number, message in enumerate(messages) if message.calls), default=len(messages))
    old = [_without_result(message) for message in messages[:latest]]
    new = messages[latest:]
    yield old + new
    old, new = ([_without_briefing(message) for message in side] for side in (old, new))
    yield old + new
    old = [message for message, _ in turns(old) if not message.calls]
    yield old + new
    for length in (4000, 1000, SHORT):
        yield old + [_without_result(message, length) for message in new]


def _without_result(message: Message, kept: int = 0) -> Message:
    if message.role != "tool" or (len(message.content) <= max(kept, SHORT) and not message.media):
        return message
    start = [Text(message.content[:kept])] if kept else []
    return replace(message, parts=(*start, notes.DROPPED, *(p for p in message.parts if p.type == "countdown")))


def _without_briefing(message: Message) -> Message:
    parts = (notes.BRIEFING_DROPPED if part.type == "briefing" else part for part in message.parts)
    return replace(message, parts=tuple(parts))


def _part_tokens(part: Part) -> int:
    if isinstance(part, Call):
        return 10 + tokens_in(json.dumps(part.args, ensure_ascii=False))
    return tokens_in(part.text) if isinstance(part, Text) else MEDIA_TOKENS
