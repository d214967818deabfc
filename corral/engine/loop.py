"""The bounded loop: ask the model, run its calls, and repeat until it answers."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from corral.engine import notes
from corral.engine.context import ContextKeeper
from corral.engine.events import Called, Calling, Replied, Requesting, Sink
from corral.engine.memory import Memory
from corral.engine.messages import Call, Json, Message, Part, Text, note
from corral.engine.model import Flaw, Model, Reply, Request
from corral.engine.repetition import NUDGE_AT, STOP_AT, RepetitionCounter
from corral.engine.tools import Answer, ToolResult
from corral.errors import IterationLimitError, LimitError, ServiceError

MAX_ITERATIONS = 20
TRIES = {Flaw.EMPTY: 3, Flaw.CUT_OFF: 3, Flaw.MALFORMED: 3, Flaw.WITHHELD: 2, Flaw.BLOCKED: 1}
"""How many unusable replies in a row end the work."""


class Reviewer:
    """Has a say in when the work ends. This one accepts any answer."""

    def before_request(self, replies: Sequence[Reply]) -> None:
        """Raises LimitError if no more may be spent."""

    def required_tools(self) -> Collection[str]:
        """The tools of which the next reply must call one, if it must."""
        return ()

    def note_reply(self, reply: Reply) -> None:
        """Told of every reply, usable or not, before its calls are run."""

    def of_turn(self, results: Sequence[ToolResult]) -> str | None:
        """Asked when a turn of calls offers an answer: an objection if it must see these results first."""
        return None

    def of_answer(self, answer: Answer) -> str | None:
        """An objection goes back to the model, and the work goes on."""
        return None


@dataclass
class Loop:
    """The work on one prompt. It prints nothing, and every ending but an answer is an exception."""

    model: Model
    system: str
    tools: Sequence[Json]
    dispatch: Callable[[Call], ToolResult]
    memory: Memory
    emit: Sink
    reviewer: Reviewer = field(default_factory=Reviewer)
    max_iterations: int = MAX_ITERATIONS

    replies: list[Reply] = field(default_factory=list, init=False)
    answer: str = field(default="", init=False)
    called: bool = field(default=False, init=False)
    _repetitions: RepetitionCounter = field(default_factory=RepetitionCounter, init=False)
    _flaws: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._context = ContextKeeper(self.model, self.memory, self.emit)

    def run(self, prompt: Sequence[Part]) -> str:
        """Work on the prompt, or with an empty one go on from where the history stops."""
        self._begin(prompt)
        while self._left > 1:
            reply = self._ask()
            self.reviewer.note_reply(reply)
            if reply.flaw:
                self._try_again(reply.flaw, reply.reason)
                continue
            self._flaws = 0
            self.memory.append(reply.message)
            calls = reply.message.calls
            answer = self._run_calls(calls) if calls else Answer(reply.message.content, is_plain_text=True)
            if answer is None:
                continue
            self.answer = answer.text
            objection = self.reviewer.of_answer(answer)
            if objection is None:
                return self.answer
            self._say(note(objection))
        self._take_account()
        raise IterationLimitError(f"Stopped at the limit of {self.max_iterations} iterations.", self.answer)

    @property
    def _left(self) -> int:
        return self.max_iterations - len(self.replies)

    def _begin(self, prompt: Sequence[Part]) -> None:
        if prompt:
            self._say(*prompt)
            return
        self.memory.close_calls()
        last = self.memory.messages[-1]
        if last.role == "assistant" or any(part.type == "countdown" for part in last.parts) or self._left == 1:
            self._say(notes.GO_ON)

    def _ask(self) -> Reply:
        self.reviewer.before_request(self.replies)
        iteration = len(self.replies) + 1
        started = time.monotonic()
        self.emit(Requesting(iteration, self.max_iterations))
        request = Request(self.system, self.memory.messages, self.tools, allow_calls=False)
        if self._left > 1:
            request = replace(request, allow_calls=True, required_tools=self.reviewer.required_tools())
        reply = self._context.ask(request)
        if reply.message.content.strip() == notes.NO_REPLY.text and not reply.message.calls:  # An echo of our own.
            reply = replace(reply, flaw=Flaw.EMPTY)
        self.replies.append(reply)
        seconds = round(time.monotonic() - started, 3)
        flaw = reply.flaw.value if reply.flaw else None
        self.emit(Replied(iteration, reply.message.content, reply.usage, seconds, flaw))
        return reply

    def _run_calls(self, calls: Sequence[Call]) -> Answer | None:
        """Returns the answer that came with them, if it may end the work."""
        self.called = True
        results: list[ToolResult] = []
        for call in calls:
            if results:
                self.memory.append(_message(results[-1]))
            self.emit(Calling(call.name, call.args))
            results.append(result := self.dispatch(call))
            self.emit(Called(call.name, result.content, result.failed, result.details))

        answer = next((result.answer for result in reversed(results) if result.answer), None)
        objection = answer and self.reviewer.of_turn(results)
        if answer and not objection:
            self.memory.append(_message(results[-1]))
            self.memory.append(Message("assistant", (Text(answer.text),)))
            return answer
        repeats = self._repetitions.count(zip(calls, (result.content for result in results), strict=True))
        is_stuck = repeats >= NUDGE_AT or (repeats > 1 and any(result.failed for result in results))
        # Gemini allows no text beside results, so notes go at the end of the last.
        added = [*([note(objection)] if objection else []), *([notes.NUDGE] if is_stuck else [])]
        self.memory.append(_message(results[-1], *added, *notes.countdown(self._left)))
        if repeats >= STOP_AT:
            raise LimitError(f"Stopped going in circles: the same call had the same result {repeats} times.")
        return None

    def _try_again(self, flaw: Flaw, reason: str) -> None:
        self._flaws += 1
        if self._flaws >= TRIES[flaw]:
            raise _unusable(flaw, reason)
        self.memory.add_to_last(note(notes.ADVICE[flaw]), *notes.countdown(self._left))

    def _take_account(self) -> None:
        reply = self._ask()
        if reply.flaw is Flaw.BLOCKED:
            raise _unusable(reply.flaw, reply.reason)
        self.answer = "" if reply.flaw else reply.message.content
        if self.answer:
            # Some servers let a model call even now. Such calls are neither run nor kept.
            self.memory.append(Message("assistant", (Text(self.answer),)) if reply.message.calls else reply.message)

    def _say(self, *parts: Part) -> None:
        self.memory.close_turn()
        self.memory.append(Message("user", (*parts, *notes.countdown(self._left))))


def _message(result: ToolResult, *added: Part) -> Message:
    return Message("tool", (Text(result.content), *result.media, *added), failed=result.failed)


def _unusable(flaw: Flaw, reason: str) -> ServiceError:
    return ServiceError(f"The model's reply {flaw.value} ({reason}). Reword the task, or try another model.")
