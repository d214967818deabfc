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
from corral.engine.messages import Call, Media, Message, Text, turns
from corral.engine.model import ABOUT_CONTENT, CONTEXT_FULL, INVALID, TOO_LARGE, Models, Reply, Request
from corral.errors import ModelUnavailableError, ServiceError
from corral.text.excerpt import first_few

REFUSALS = (*ABOUT_CONTENT, 404, 500)
"""The last two only of an image, which is what OpenRouter and llama-server answer if the model cannot see."""
NAME_IN_A_TAG = re.compile(r'\A<(?:attachment name|instructions path)="(.*?)"')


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
                return self._ask_this_model(replace(request, messages=self._memory.messages))
            except ModelUnavailableError as error:
                if not self._models.fall_back(str(error)):
                    raise

    @property
    def _lessons(self) -> Lessons:
        return self._memory.lessons[self._models.name]

    def _ask_this_model(self, request: Request) -> Reply:
        request = replace(request, thinking=self._models.thinking)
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
        """The steps add up, since a request can have two faults. Only the last is kept.

        If an earlier one was needed too, the next request is refused and finds it.
        """
        steps = list(_steps(request, self._lessons))
        plainer = request
        latest = first
        while step := next((step for step in steps if latest.status in step.statuses), None):
            steps.remove(step)
            if step.apply(plainer) == plainer:  # An earlier step has taken out all that this one would.
                continue
            plainer = step.apply(plainer)
            try:
                reply = self._send(_with_notice(plainer, step))
            except ServiceError as error:
                if error.status not in REFUSALS:
                    raise
                latest = error
            else:
                self._keep(step, request, first)
                return reply
        failure = latest if isinstance(latest, ModelUnavailableError) else first
        is_about_content = first.status in ABOUT_CONTENT or any(message.media for message in request.messages)
        names = _new_parts_of_the_task(request.messages, self._lessons.last_accepted)
        if names and is_about_content:
            failure.args = (f"{failure}\nThese are part of the task, and were not left out: {first_few(names, 10)}.",)
        raise failure

    def _send(self, request: Request) -> Reply:
        size = tokens_in(request)
        self._context.refuse_unless_it_fits(size, self._models.window)
        reply = self._models.ask(request)
        lessons = self._lessons
        lessons.last_accepted = list(request.messages)
        lessons.most_tokens = max(lessons.most_tokens, size)
        lessons.accepted.update(setting for setting, _ in _settings(request))
        self._context.correct(size, reply.usage.prompt_tokens)
        return reply

    def _keep(self, step: Step, refused: Request, error: ServiceError) -> None:
        cured = _with_notice(step.apply(refused), step)
        self._memory.rewrite_changes(cured.messages)
        if step.is_setting:
            self._memory.note_refusal(self._models.name, step.what)
        self._emit(Dropped(step.what, str(error).removeprefix(CONTEXT_FULL).strip()))
        if step.is_cut:
            self._emit(Shortened(tokens_in(refused), tokens_in(cured)))


def _steps(request: Request, lessons: Lessons) -> Iterator[Step]:
    signatures = {_signatures(message) for message in request.messages if message.provider}
    signatures -= set(map(_signatures, lessons.last_accepted))
    if signatures:
        yield Step("the signatures of earlier replies", INVALID, _each(partial(_without_signatures, signatures)))

    for setting, without_it in _settings(request):
        if setting not in lessons.accepted:
            yield Step(setting, INVALID, without_it, is_setting=True)

    # Older images were accepted once, though perhaps by another model.
    accepted_media = {media for message in lessons.last_accepted for media in message.media}
    all_results = [message for message in request.messages if message.role == "tool"]
    suspects = [
        tuple(media for message in results for media in message.media if media not in accepted_media)
        for results in (turns(request.messages)[-1].results, all_results)
    ]
    for media in filter(None, dict.fromkeys(suspects)):
        yield Step(first_few([each.name for each in media], 5), REFUSALS, _each(partial(_without_media, media)))

    statuses = ABOUT_CONTENT if tokens_in(request) > lessons.most_tokens else (TOO_LARGE,)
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


def _signatures(message: Message) -> str:
    """All that a service has put on its reply."""
    return repr((message.provider, message.provider_details, [call.id for call in message.calls]))


def _without_signatures(signatures: Collection[str], message: Message) -> Message:
    if _signatures(message) not in signatures:
        return message
    parts = (replace(part, id=None) if isinstance(part, Call) else part for part in message.parts)
    return replace(message, parts=tuple(parts), provider=None, provider_details={})


def _without_media(media: Collection[Media], message: Message) -> Message:
    if message.role != "tool":
        return message
    return replace(message, parts=tuple(notes.NOT_SHOWN if part in media else part for part in message.parts))


def _with_notice(request: Request, step: Step) -> Request:
    *earlier, last = request.messages
    return replace(request, messages=[*earlier, replace(last, parts=(*last.parts, notes.left_out(step.what)))])


def _new_parts_of_the_task(messages: Sequence[Message], accepted: Sequence[Message]) -> list[str]:
    """The names of the instructions and attachments that no accepted request has held."""
    known = {name for message in accepted for name in _parts_of_the_task(message)}
    return [name for message in messages for name in _parts_of_the_task(message) if name not in known]


def _parts_of_the_task(message: Message) -> Iterator[str]:
    for part in message.parts:
        if isinstance(part, Media) and message.role == "user":
            yield part.name
        elif isinstance(part, Text) and part.type in ("note", "attachment"):
            yield from NAME_IN_A_TAG.findall(part.text)
