"""OpenAI-compatible servers, and the mistakes of small models. The error bodies are synthetic."""

import json
import socket
from contextlib import nullcontext

import pytest

from corral import AIAgent, ServiceError
from tests.support import wire
from tests.support.loopback import Loopback
from tests.support.marks import on_chat
from tests.support.program import KEY
from tests.support.script import Raw, call, say

pytestmark = on_chat


@pytest.fixture
def agent(service):
    return AIAgent(base_url=f"{service.url}/v1/", model="local")


def raw_call(arguments, **extra):
    calls = [{"function": {"name": "calculator", "arguments": arguments}, **extra}]
    return Raw(200, {"choices": [{"message": {"content": None, "tool_calls": calls}, "finish_reason": "stop"}]})


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (raw_call('{"expression": "1 + 1"}'), "2"),
        (raw_call({"expression": "1 + 1"}, id=""), "2"),
        (raw_call("{expression: 1", id="a"), "error: Wrong arguments: they are not a JSON object: '{expression: 1'"),
        (raw_call("[1]", id="a"), "error: Wrong arguments: they are not a JSON object"),
        (raw_call("", id="a"), "error: Wrong arguments: expression: Field required"),
    ],
)
def test_a_sloppy_call_is_run_or_put_right(agent, service, reply, result):
    service.play(reply, say())
    agent.chat("go")

    assert service.results[0].startswith(result)


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (404, "model 'local' not found", "does not have this model"),
        (404, "The model `local` does not exist.", "does not have this model"),
        (404, "File Not Found", "ends in /v1"),
        (400, "registry.ollama.ai/library/local does not support tools", "not support tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', "requires --enable-auto-tool-choice"),
        (500, "tools param requires --jinja flag", "not support tools"),
        (500, "the request exceeds the available context size", "too long"),
        (400, "This model's maximum context length is 4096 tokens", "maximum context length"),
        (401, "Invalid API Key", "CORRAL_API_KEY"),
    ],
)
def test_a_refusal_names_its_cause_at_once(agent, service, status, message, cause):
    service.play(Raw(status, {"error": {"message": message}}))

    with pytest.raises(ServiceError, match=cause):
        agent.chat("go")


@pytest.mark.parametrize("supported", [True, False])
def test_llama_server_is_asked_whether_it_dropped_the_tools(agent, service, supported):
    service.pages["/props"] = Raw(200, {"chat_template_caps": {"supports_tools": supported}})
    service.play(Raw(200, service.wire.answer(say("I made the file."), 1), {"Server": "llama.cpp"}))

    with nullcontext() if supported else pytest.raises(ServiceError, match="not support tools"):
        assert agent.chat("go") == "I made the file."


def test_a_server_that_is_down(service, waits):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(ServiceError, match="Is the server running"):
            AIAgent(base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}/v1", model="local").chat("go")


def test_retry_after_is_kept(agent, service, waits):
    service.play(Raw(429, {}, {"Retry-After": 7}), say())
    agent.chat("go")

    assert waits == [7]


def test_only_its_own_key_is_sent_and_the_sdk_is_never_loaded(corral, service):
    corral.env["PYTHONPROFILEIMPORTTIME"] = "1"
    run = corral.play(say())
    assert "httpx2" in run.err
    assert "google.genai" not in run.err
    assert "authorization" not in service.requests[0].headers
    assert KEY not in json.dumps(service.requests[0].headers)

    corral.env["CORRAL_API_KEY"] = "its-own-key"
    corral.play(say())
    assert service.requests[0].headers["authorization"] == "Bearer its-own-key"


def test_a_local_server_is_not_reached_through_a_proxy(agent, service, monkeypatch):
    with Loopback(wire.Chat()) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        service.play(say("Direct."))

        assert agent.chat("go") == "Direct."
        assert proxy.requests == []


def test_a_conversation_moves_between_the_two_kinds_of_service(agent, service, monkeypatch):
    service.play(raw_call('{"expression": "1 + 1"}'), say(), say("Still here."))
    agent.chat("go")
    with Loopback(wire.Gemini()) as gemini:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", gemini.url)
        other = AIAgent()
        other.memory = agent.memory
        gemini.play(call("calculator", expression="2 + 2"), say())
        other.chat("and on Gemini")

    assert agent.chat("and back") == "Still here."
    assert service.results == gemini.results == ["2", "4"]
