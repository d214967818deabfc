"""Keep a history within a model's context, with no request: drop what is old, all at once and seldom.

A service's cache needs the start of a history to stay the same, so each cut goes well below the limit.
"""

import json
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from corral.engine import notes
from corral.engine.events import Shortened, Sink
from corral.engine.memory import Memory
from corral.engine.messages import Call, Message, Part, Text
from corral.engine.model import CONTEXT_FULL, Model, Reply, Request
from corral.errors import ContextFullError

NEARLY_FULL = 0.85
AFTER_A_CUT = 0.6
"""Both are shares of the context."""
MEDIA_TOKENS = 1500
SHORT = 200
"""Characters. A result this short costs little more than the note that would replace it."""
LETTERS = string.ascii_letters.encode()
DIGITS = string.digits.encode()
BLANKS = b" \t"


@dataclass
class ContextKeeper:
    model: Model
    memory: Memory
    emit: Sink
    _correction: float = 1.0
    """How far the service's own count has been above our estimate."""

    def ask(self, request: Request) -> Reply:
        """Some servers cut a long history without an error, so one that is known not to fit is never sent."""
        fixed = _text_tokens(request.system + json.dumps(request.tools))
        while True:
            size = fixed + _history_tokens(self.memory.messages)
            window = self.model.window
            if window and size * self._correction > NEARLY_FULL * window:
                size = self._shorten(fixed, size, int(AFTER_A_CUT * window / self._correction))
                if size * self._correction > window:
                    raise ContextFullError(f"{CONTEXT_FULL} It holds {window:,} tokens, and about {size:,} are needed.")
            try:
                reply = self.model.ask(replace(request, messages=self.memory.messages))
            except ContextFullError:
                if self._shorten(fixed, size, size // 2) == size:
                    raise
                continue
            self._correction = max(self._correction, reply.usage.prompt_tokens / max(size, 500))
            return reply

    def _shorten(self, fixed: int, size: int, target: int) -> int:
        """Make the mildest cut that is enough, or else the deepest, unless it gains little. Returns the new size.

        `fixed` tokens go to the system prompt and the tools.
        """
        for messages in _cuts(self.memory.messages):
            new_size = fixed + _history_tokens(messages)
            if new_size <= target:
                break
        if new_size > 0.9 * size:
            return size
        self.memory.rewrite(0, messages)
        self.emit(Shortened(size, new_size))
        return new_size


def _cuts(messages: list[Message]) -> Iterator[list[Message]]:
    """Ever shorter histories. The latest calls and their results are cut last, and what the user said never."""
    latest = max((number for number, message in enumerate(messages) if message.calls), default=len(messages))
    old = list(map(_without_result, messages[:latest]))
    new = messages[latest:]
    yield old + new
    old = list(map(_without_briefing, old))
    new = list(map(_without_briefing, new))
    yield old + new
    old = [message for message in old if message.role != "tool" and not message.calls]
    yield old + new
    for length in (4000, 1000, SHORT):
        yield old + [_without_result(message, length) for message in new]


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


def _history_tokens(messages: Sequence[Message]) -> int:
    return sum(8 + sum(map(_part_tokens, message.parts)) for message in messages)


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
