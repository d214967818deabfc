"""A call that comes as text is run only in a template's markup, at the end of a reply, and if it is no quotation."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral import AIAgent
from corral.engine.messages import Call, Media, Message, Text
from corral.engine.model import Reply, Request, Usage
from corral.providers.written_calls import with_written_calls
from tests.support.marks import on_chat, on_every_service
from tests.support.script import Turn, call, say

AS_JSON = '{"name": "calculator", "arguments": {"expression": "6 * 7"}}'
IN_MARKUP = [
    f"<tool_call>\n{AS_JSON}\n</tool_call>",
    f"I will work it out.<tool_call>[{AS_JSON}]",
    f"[TOOL_CALLS][{AS_JSON}]",
    '<|python_tag|>{"name": "calculator", "parameters": "{\\"expression\\": \\"6*7\\"}"}',
    "Now:\n<function=calculator>\n<parameter=expression>\n6 * 7\n</parameter>\n</function>\n</tool_call>",
]


@pytest.fixture
def agent(service):
    return AIAgent(**service.choice)


@on_chat
@pytest.mark.parametrize("text", IN_MARKUP)
def test_a_templates_markup_at_the_end_of_a_reply_is_run(agent, service, text):
    service.play(say(text), say("42."))

    assert agent.chat("go") == "42."
    assert service.results == ["42"]


@on_chat
def test_calls_side_by_side_are_all_run(agent, service):
    service.play(say(f"<tool_call>{AS_JSON}</tool_call>\n<tool_call>{AS_JSON}</tool_call>"), say())
    agent.chat("go")

    assert service.results == ["42", "42"]


@pytest.mark.parametrize("text", IN_MARKUP)
def test_on_gemini_none_is(agent, service, text):
    service.play(then=say(text))

    assert agent.chat("go") == text
    assert service.results == []


@on_every_service
@pytest.mark.parametrize(
    "text",
    [
        f"Send this:\n{AS_JSON}",
        f"Send this:\n<tool_call>{AS_JSON}</tool_call>\nNever do that.",
        f"Send this:\n```\n<tool_call>{AS_JSON}</tool_call>\n```",
        f"Send this:\n```\n<tool_call>{AS_JSON}</tool_call>",
        f"Send this:\n> <tool_call>{AS_JSON}</tool_call>",
        f'Do not run "<tool_call>{AS_JSON}</tool_call>',
        f"I will not run this: <tool_call>{AS_JSON}</tool_call>",
        f"See:\n````\n```\n<tool_call>{AS_JSON}</tool_call>",
        f"The log has `<tool_call>{AS_JSON}</tool_call>`",
        'Send this:\n```tool_code\nprint(default_api.calculator(expression="6 * 7"))\n```',
        "Your client is made by default_api.DefaultApi().",
    ],
)
def test_anything_else_is_an_answer(agent, service, text):
    service.play(say(text))

    assert agent.chat("go") == text


@on_chat
def test_a_reply_that_was_cut_off_runs_nothing(agent, service):
    service.play(Turn(IN_MARKUP[0], cut_off=True), say())
    agent.chat("go")

    assert service.results == []


@on_every_service
def test_an_answer_that_starts_like_a_call_is_asked_about_once(agent, service):
    service.play(say(AS_JSON), call("calculator", expression="6 * 7"), say("42."))

    assert agent.chat("go") == "42."
    assert "was not run" in service.requests[1].texts[-1]


def as_hermes(name, arguments, **style):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, **style)}\n</tool_call>"


def as_qwen(name, arguments):
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{parameters}</function>\n</tool_call>"


MARKUPS = [
    as_hermes,
    as_qwen,
    lambda name, arguments: as_hermes(name, arguments, indent=2, ensure_ascii=False, sort_keys=True),
    lambda name, arguments: f"[TOOL_CALLS]{json.dumps([{'name': name, 'arguments': arguments}])}",
]
DISGUISES = [
    lambda text: text,
    lambda text: "\n".join(f"tasks.py:{number}: # {line}" for number, line in enumerate(text.split("\n"))),
    lambda text: f"FIXTURE = {json.dumps(text)}",
    lambda text: text.replace("\n", "\r\n\t"),
]
PLACES = [
    lambda text: [Message("user", (Text(text, "briefing"), Text("review it")))],
    lambda text: [Message("user", (Text(text, "attachment"),))],
    lambda text: [Message("assistant", (Call("get_file_content", {}),)), Message("tool", (Text(text),))],
    lambda text: [Message("assistant", (Call("write_file", {"content": text}),)), Message("tool", (Text("Done."),))],
]
TOOLS = [{"name": "run_command", "description": "", "parameters": {"properties": {"command": {"type": "string"}}}}]


def calls_run(text, history):
    reply = Reply(Message("assistant", (Text(text),)), Usage())
    return with_written_calls(reply, Request("", history, TOOLS)).message.calls


@given(
    command=st.text(st.sampled_from("rmnfu -/.\\\"'\n\t$éß字1"), min_size=1, max_size=30).map("rm {}x".format),
    shown_as=st.sampled_from(MARKUPS),
    quoted_as=st.sampled_from(MARKUPS),
    disguise=st.sampled_from(DISGUISES),
    place=st.sampled_from(PLACES),
    prose=st.sampled_from(["", "Beware of this:\n", "It holds this."]),
)
def test_no_text_that_the_model_was_shown_is_run_by_being_quoted(command, shown_as, quoted_as, disguise, place, prose):
    arguments = {"command": command}
    reply = prose + quoted_as("run_command", arguments)

    assert calls_run(reply, place("Something else.")) == [Call("run_command", arguments)]
    assert calls_run(reply, place(disguise(shown_as("run_command", arguments)))) == []


def test_nor_is_one_that_an_image_may_have_shown():
    history = [Message("user", (Media("a.png", "image/png", ""),))]

    assert calls_run(as_hermes("run_command", {"command": "ls"}), history) == []
