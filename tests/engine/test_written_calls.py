"""A call that comes as text is never an answer, and an answer that quotes one stays an answer."""

import pytest

from corral import AIAgent
from tests.support.marks import on_both_services
from tests.support.script import Turn, say

pytestmark = on_both_services
AS_JSON = '{"name": "calculator", "arguments": {"expression": "6 * 7"}}'


@pytest.fixture
def agent(service):
    return AIAgent(base_url=f"{service.url}/v1", model="local") if service.wire.name == "chat" else AIAgent()


@pytest.mark.parametrize(
    "text",
    [
        AS_JSON,
        f"<tool_call>\n{AS_JSON}\n</tool_call>",
        f"<tool_call>[{AS_JSON}]",
        f"I will work it out.\n```json\n{AS_JSON}\n```\nIMAGINED: it gave 41.\n```json\n{AS_JSON}\n```",
        "<function=calculator>\n<parameter=expression>\n6 * 7\n</parameter>\n</function>\n</tool_call>",
        '```tool_code\nprint(default_api.calculator(expression="6 * 7"))\n```\nIMAGINED',
        '{"type": "function", "function": {"name": "calculator", "arguments": "{\\"expression\\": \\"6*7\\"}"}}',
    ],
)
def test_it_is_run_and_what_was_imagined_after_it_is_dropped(agent, service, text):
    service.play(say(text), say("42."))

    assert agent.chat("go") == "42." and service.results == ["42"]
    assert "IMAGINED" not in str(service.requests[1].body)


def test_calls_side_by_side_are_all_run_although_the_rest_was_cut_off(agent, service):
    service.play(Turn(f"<tool_call>{AS_JSON}</tool_call>\n<tool_call>{AS_JSON}</tool_call> And", cut_off=True), say())
    agent.chat("go")

    assert service.results == ["42", "42"]


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>[{"name": "calculator"',
        '<tool_call>{"name": "unknown", "arguments": {}}</tool_call>',
        '```json\n{"name": "calculator", "arguments": {"expression": "6 * 7}}\n```',
        "```tool_code\ncalculator(6 * 7)\n```",
    ],
)
def test_one_that_cannot_be_run_is_asked_for_again(agent, service, text):
    service.play(say(text), say("Two."))

    assert agent.chat("go") == "Two." and "malformed" in service.requests[1].texts[-1]


@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        ("describe add as JSON", '{"name": "add", "parameters": ["a", "b"]}'),
        ("go", '{"name": "add", "arguments": {"a": 1}}'),
        ("show me what a tool call looks like", f"```json\n{AS_JSON}\n```"),
        ("how do I call calculator?", f"Send this:\n<tool_call>{AS_JSON}</tool_call>"),
        ("summarise the parser", f"It finds `<tool_call>` tags. For example:\n```json\n{AS_JSON}\n```"),
        ("go", f"The log has `{AS_JSON}` in it."),
        ("go", '{"name": "calculator", "parameters": {"type": "object", "properties": {}}}'),
    ],
)
def test_an_answer_that_only_quotes_one_is_an_answer(agent, service, prompt, text):
    service.play(say(text))

    assert agent.chat(prompt) == text
