"""The bounded loop: ask the model, run its calls, and repeat until it answers."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from corral.engine import notes
from corral.engine.events import Called, Calling, Replied, Requesting, Sink
from corral.engine.ladder import Ladder
from corral.engine.memory import Memory
from corral.engine.messages import Call, Json, Message, Part, Text, note
from corral.engine.model import Flaw, Models, Reply, Request
from corral.engine.repetition import NUDGE_AT, STOP_AT, RepetitionCounter
from corral.engine.reviewer import Reviewer
from corral.engine.tools import Answer, ToolResult
from corral.errors import IterationLimitError, LimitError, ServiceError

MAX_ITERATIONS = 20
TRIES = {Flaw.EMPTY: 3, Flaw.CUT_OFF: 3, Flaw.MALFORMED: 3, Flaw.WITHHELD: 2, Flaw.BLOCKED: 1}
"""How many unusable replies in a row end the work."""


@dataclass
class Loop:
    """The work on one prompt. It prints nothing, and every ending but an answer is an exception."""

    model: Models
    system: str
    tools: Sequence[Json]
    dispatch: Callable[[Call], ToolResult]
    memory: Memory
    emit: Sink
    reviewer: Reviewer
    max_iterations: int

    def __post_init__(self) -> None:
        self.replies: list[Reply] = []
        self.answer = ""
        self.has_run_calls = False
        self._flaws_in_a_row = 0
        self._repetitions = RepetitionCounter()
        self._ladder = Ladder(self.model, self.memory, self.emit)

    def run(self, prompt: Sequence[Part]) -> str:
        """Work on the prompt, or with an empty one go on from where the history stops."""
        self._begin(prompt)
        while self._iterations_left > 1:
            reply = self._ask()
            self.reviewer.note_reply(reply)
            answer = self._act_on(reply)
            if answer:
                self.answer = answer.text
                objection = self.reviewer.objection_to_answer(answer)
                if objection is None:
                    return self.answer
                self._say(note(objection))
        self._ask_for_a_report()
        raise IterationLimitError(f"Stopped at the limit of {self.max_iterations} iterations.", self.answer)

    @property
    def _iterations_left(self) -> int:
        return self.max_iterations - len(self.replies)

    @property
    def _countdown(self) -> list[Text]:
        return notes.countdown(self._iterations_left)

    def _begin(self, prompt: Sequence[Part]) -> None:
        if prompt:
            self._say(*prompt)
            return
        self.memory.close_calls()
        last = self.memory.messages[-1]
        has_old_countdown = any(part.type == "countdown" for part in last.parts)
        if last.role == "assistant" or has_old_countdown or self._iterations_left == 1:
            self._say(notes.GO_ON)

    def _ask(self) -> Reply:
        self.reviewer.before_request()
        iteration = len(self.replies) + 1
        started = time.monotonic()
        self.emit(Requesting(iteration, self.max_iterations))
        allow_calls = self._iterations_left > 1
        required_tools = self.reviewer.required_tools() if allow_calls else ()
        reply = self._ladder.ask(Request(self.system, self.memory.messages, self.tools, allow_calls, required_tools))
        if _is_empty(reply):
            reply = replace(reply, flaw=Flaw.EMPTY)
        self.replies.append(reply)
        seconds = round(time.monotonic() - started, 3)
        self.emit(Replied(iteration, reply.message.content, reply.usage, seconds, reply.flaw))
        return reply

    def _act_on(self, reply: Reply) -> Answer | None:
        """Returns the answer, if the reply has one that may end the work."""
        if reply.flaw:
            self._flaws_in_a_row += 1
            if self._flaws_in_a_row >= TRIES[reply.flaw]:
                raise _unusable(reply)
            self.memory.add_to_last(note(notes.ADVICE[reply.flaw]), *self._countdown)
            return None
        self._flaws_in_a_row = 0
        self.memory.append(reply.message)
        calls = reply.message.calls
        if not calls:
            return Answer(reply.message.content, is_plain_text=True)
        return self._end_turn(calls, self._run_calls(calls))

    def _run_calls(self, calls: Sequence[Call]) -> list[ToolResult]:
        """Each result is stored before the next call runs. The last is left to `_end_turn`, which adds notes to it."""
        self.has_run_calls = True
        results: list[ToolResult] = []
        for call in calls:
            if results:
                self._store(results[-1])
            self.emit(Calling(call.name, call.args))
            result = self.dispatch(call)
            self.emit(Called(call.name, result.content, result.failed, result.details))
            results.append(result)
        return results

    def _end_turn(self, calls: Sequence[Call], results: Sequence[ToolResult]) -> Answer | None:
        remarks = []
        answers = [result.answer for result in results if result.answer]
        if answers:
            objection = self.reviewer.objection_to_turn(results)
            if not objection:
                self._store(results[-1])
                self.memory.append(Message("assistant", (Text(answers[-1].text),)))
                return answers[-1]
            remarks.append(note(objection))
        repeats = self._repetitions.count(calls, results)
        if repeats >= NUDGE_AT or (repeats > 1 and any(result.failed for result in results)):
            remarks.append(notes.NUDGE)
        self._store(results[-1], *remarks, *self._countdown)  # Gemini allows no text beside results.
        if repeats >= STOP_AT:
            raise LimitError(f"Stopped going in circles: the same call had the same result {repeats} times.")
        return None

    def _ask_for_a_report(self) -> None:
        """The last iteration allows no calls: the model says what it did and what remains."""
        reply = self._ask()
        if reply.flaw is Flaw.BLOCKED:
            raise _unusable(reply)
        message = reply.message
        if message.calls:  # Some servers let a model call even now. Such calls are neither run nor kept.
            message = Message("assistant", (Text(message.content),))
        self.answer = "" if reply.flaw else message.content
        if self.answer:
            self.memory.append(message)

    def _say(self, *parts: Part) -> None:
        self.memory.close_turn()
        self.memory.append(Message("user", (*parts, *self._countdown)))

    def _store(self, result: ToolResult, *remarks: Part) -> None:
        parts = (Text(result.content), *result.media, *map(note, result.instructions), *remarks)
        self.memory.append(Message("tool", parts, failed=result.failed))


def _is_empty(reply: Reply) -> bool:
    """A model may also just repeat the text that stands in for a missing reply."""
    return not reply.flaw and not reply.message.calls and reply.message.content.strip() in ("", notes.NO_REPLY.text)


def _unusable(reply: Reply) -> ServiceError:
    return ServiceError(f"The model's reply {reply.flaw} ({reply.reason}). Reword the task, or try another model.")
