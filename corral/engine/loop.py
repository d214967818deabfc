"""The bounded loop: ask the model, run its calls, and repeat until it answers."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from corral.engine import notes
from corral.engine.events import Called, Calling, Replied, Requesting, Sink
from corral.engine.memory import Memory
from corral.engine.messages import Call, Json, Message, Part, Text, note
from corral.engine.model import Flaw, Model, Reply, Request, Usage
from corral.engine.repetition import NUDGE_AT, STOP_AT, RepetitionCounter
from corral.engine.tools import ToolResult
from corral.errors import IterationLimitError, LimitError, ServiceError

MAX_ITERATIONS = 20
TRIES = {Flaw.EMPTY: 3, Flaw.CUT_OFF: 3, Flaw.MALFORMED: 3, Flaw.WITHHELD: 2, Flaw.BLOCKED: 1}
"""How many unusable replies in a row end the work."""


@dataclass
class Loop:
    """The work on one prompt. It prints nothing, and every ending but an answer is an exception."""

    model: Model
    system: str
    tools: Sequence[Json]
    dispatch: Callable[[Call], ToolResult]
    memory: Memory
    emit: Sink
    review: Callable[[], str | None] = lambda: None
    """Asked about each answer. An objection goes back to the model, and the work goes on."""
    max_iterations: int = MAX_ITERATIONS
    token_budget: int | None = None

    usages: list[Usage] = field(default_factory=list, init=False)
    """One for each reply so far."""
    answer: str = field(default="", init=False)
    called: bool = field(default=False, init=False)
    _repetitions: RepetitionCounter = field(default_factory=RepetitionCounter, init=False)
    _flaws: int = field(default=0, init=False)

    def run(self, prompt: Sequence[Part]) -> str:
        """Work on the prompt, or with an empty one go on from where the history stops."""
        self._begin(prompt)
        while self._left > 1:
            reply = self._ask()
            if reply.flaw:
                self._try_again(reply.flaw, reply.reason)
                continue
            self._flaws = 0
            self.memory.append(reply.message)
            if reply.message.calls:
                self._run_calls(reply.message.calls)
                continue
            self.answer = reply.message.content
            objection = self.review()
            if objection is None:
                return self.answer
            self._say(note(objection))
        self._take_account()
        raise IterationLimitError(f"Stopped at the limit of {self.max_iterations} iterations.", self.answer)

    @property
    def usage(self) -> Usage:
        return sum(self.usages, Usage())

    @property
    def _left(self) -> int:
        return self.max_iterations - len(self.usages)

    def _begin(self, prompt: Sequence[Part]) -> None:
        if prompt:
            self._say(*prompt)
            return
        self.memory.close_calls()
        last = self.memory.messages[-1]
        if last.role == "assistant" or any(part.type == "countdown" for part in last.parts) or self._left == 1:
            self._say(notes.GO_ON)

    def _ask(self) -> Reply:
        if self.token_budget and (spent := self.usage.total_tokens) >= self.token_budget:
            raise LimitError(f"Stopped at the token budget: {spent} of {self.token_budget} are spent.")
        iteration, started = len(self.usages) + 1, time.monotonic()
        self.emit(Requesting(iteration, self.max_iterations))
        request = Request(self.system, self.memory.messages, self.tools, allow_calls=self._left > 1)
        reply = self.model.ask(request)
        self.usages.append(reply.usage)
        seconds, flaw = round(time.monotonic() - started, 3), reply.flaw.value if reply.flaw else None
        self.emit(Replied(iteration, reply.message.content, reply.usage, seconds, flaw))
        return reply

    def _run_calls(self, calls: Sequence[Call]) -> None:
        self.called = True
        turn, repeats = [], 0
        for number, call in enumerate(calls, 1):
            self.emit(Calling(call.name, call.args))
            result = self.dispatch(call)
            self.emit(Called(call.name, result.content, result.failed, result.details))
            turn.append((call, result.content))
            parts = [Text(result.content)]
            if number == len(calls):  # Gemini allows no text beside results, so notes go at the end of the last.
                repeats = self._repetitions.count(turn)
                parts += [notes.NUDGE] if repeats >= NUDGE_AT else []
                parts += notes.countdown(self._left)
            self.memory.append(Message("tool", tuple(parts), failed=result.failed))
        if repeats >= STOP_AT:
            raise LimitError(f"Stopped going in circles: the same call had the same result {repeats} times.")

    def _try_again(self, flaw: Flaw, reason: str) -> None:
        self._flaws += 1
        if self._flaws >= TRIES[flaw]:
            raise _unusable(flaw, reason)
        if flaw in notes.ADVICE or self._left == 1:
            self._say(note(notes.ADVICE.get(flaw, "")))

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


def _unusable(flaw: Flaw, reason: str) -> ServiceError:
    return ServiceError(f"The model's reply {flaw.value} ({reason}). Reword the task, or try another model.")
