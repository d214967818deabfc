"""When a service refuses a request, send ever plainer ones, and keep only the change that cures it.

No wording is read. What can be known is what the refused request held, and no accepted one did.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from corral.engine import notes
from corral.engine.context import ContextKeeper, ever_shorter, tokens_in
from corral.engine.events import Dropped, Shortened, Sink
from corral.engine.memory import Lessons, Memory
from corral.engine.messages import Call, Media, Message, Text
from corral.engine.model import INVALID, TOO_LARGE, Models, Reply, Request
from corral.errors import ModelUnavailableError, ServiceError
from corral.text.excerpt import first_few

REFUSALS = (*INVALID, TOO_LARGE, 404, 500)
"""The last two only of an image, which is what OpenRouter and llama-server answer if the model cannot see."""
TASKS_OWN = re.compile(r'<(?:attachment name|instructions path)="(.*?)"')


@dataclass(frozen=True)
class Step:
    what: str
    """What it takes out, as the user and the model are told."""
    statuses: Collection[int]
    """The refusals that it may cure."""
    apply: Callable[[Request], Request]
    is_setting: bool = False
    is_cut: bool = False


class Ladder:
    def __init__(self, models: Models, memory: Memory, emit: Sink) -> None:
        self._models = models
        self._memory = memory
        self._emit = emit
        self._context = ContextKeeper(memory, emit)

    def ask(self, request: Request) -> Reply:
        while True:
            try:
                return self._ask_this_model(request)
            except ModelUnavailableError as error:
                if not self._models.fall_back(str(error)):
                    raise

    @property
    def _lessons(self) -> Lessons:
        return self._memory.lessons[self._models.name]

    def _ask_this_model(self, request: Request) -> Reply:
        request = replace(request, messages=self._memory.messages, thinking=self._models.thinking)
        request = self._context.fitted(request, self._models.window)
        for setting, without_it in _settings(request):
            if setting in self._lessons.refused:
                request = without_it(request)
        try:
            return self._send(request)
        except ServiceError as error:
            if error.status not in REFUSALS:
                raise
            return self._descend(request, error)

    def _descend(self, request: Request, first: ServiceError) -> Reply:
        """The steps add up, because a request can have two faults. The one that is not kept shows in the next."""
        steps = list(_steps(request, self._lessons))
        plainer = request
        status = first.status
        while step := next((step for step in steps if status in step.statuses), None):
            steps.remove(step)
            plainer = step.apply(plainer)
            try:
                reply = self._send(_telling(plainer, step))
            except ServiceError as error:
                if error.status not in REFUSALS:
                    raise
                status = error.status
            else:
                self._keep(step, request, first)
                return reply
        kept = _tasks_own(request.messages, self._lessons.messages)
        if kept and first.status in (*INVALID, TOO_LARGE):
            first.args = (f"{first}\nThese are part of the task, and were not left out: {first_few(kept, 10)}.",)
        raise first

    def _send(self, request: Request) -> Reply:
        size = tokens_in(request)
        self._context.refuse_unless_it_fits(size, self._models.window)
        reply = self._models.ask(request)
        lessons = self._lessons
        lessons.messages = list(request.messages)
        lessons.most_tokens = max(lessons.most_tokens, size)
        lessons.accepted.update(setting for setting, _ in _settings(request))
        self._context.correct(size, reply.usage.prompt_tokens)
        return reply

    def _keep(self, step: Step, refused: Request, error: ServiceError) -> None:
        cured = _telling(step.apply(refused), step)
        self._memory.rewrite_changes(cured.messages)
        if step.is_setting:
            self._memory.note_refusal(self._models.name, step.what)
        self._emit(Dropped(step.what, str(error)))
        if step.is_cut:
            self._emit(Shortened(tokens_in(refused), tokens_in(cured)))


def _steps(request: Request, lessons: Lessons) -> Iterator[Step]:
    accepted_marks = set(map(_marks, lessons.messages))
    marks = {_marks(message) for message in request.messages if message.provider} - accepted_marks
    if marks:
        yield Step("the signatures of earlier replies", INVALID, _each(partial(_unmarked, marks)))

    for setting, without_it in _settings(request):
        if setting not in lessons.accepted:
            yield Step(setting, INVALID, without_it, is_setting=True)

    accepted_media = {media for message in lessons.messages for media in message.media}
    results = [message for message in request.messages if message.role == "tool"]
    media = [media for message in results for media in message.media if media not in accepted_media]
    if media:
        yield Step(first_few([each.name for each in media], 5), REFUSALS, _each(partial(_without, media)))

    statuses = (*INVALID, TOO_LARGE) if tokens_in(request) > lessons.most_tokens else (TOO_LARGE,)
    for cut in ever_shorter(request):
        yield Step("a part of the history", statuses, cut, is_cut=True)


def _settings(request: Request) -> Iterator[tuple[str, Callable[[Request], Request]]]:
    """Those that the request has, each with the way to take it out."""
    if request.thinking:
        yield f"the thinking level {request.thinking}", partial(replace, thinking=None)
    if request.required_tools:
        yield "the required call", partial(replace, required_tools=())


def _each(change: Callable[[Message], Message]) -> Callable[[Request], Request]:
    return lambda request: replace(request, messages=list(map(change, request.messages)))


def _marks(message: Message) -> str:
    """All that a service has put on its reply."""
    return repr((message.provider, message.provider_details, [call.id for call in message.calls]))


def _unmarked(marks: Collection[str], message: Message) -> Message:
    if _marks(message) not in marks:
        return message
    parts = (replace(part, id=None) if isinstance(part, Call) else part for part in message.parts)
    return replace(message, parts=tuple(parts), provider=None, provider_details={})


def _without(media: Collection[Media], message: Message) -> Message:
    if message.role != "tool":
        return message
    return replace(message, parts=tuple(notes.NOT_SHOWN if part in media else part for part in message.parts))


def _telling(request: Request, step: Step) -> Request:
    *earlier, last = request.messages
    return replace(request, messages=[*earlier, replace(last, parts=(*last.parts, notes.left_out(step.what)))])


def _tasks_own(messages: Sequence[Message], accepted: Sequence[Message]) -> list[str]:
    """The names of the attachments and the instructions that no accepted request has held."""
    known = [part for message in accepted if message.role == "user" for part in message.parts]
    names = []
    for part in (part for message in messages if message.role == "user" for part in message.parts if part not in known):
        if isinstance(part, Media):
            names.append(part.name)
        elif isinstance(part, Text) and part.type != "text" and (tag := TASKS_OWN.match(part.text)):
            names.append(tag[1])
    return names
