"""What is particular to OpenAI and Anthropic. The scenarios that every service passes are marked `on_every_service`."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import genai_prices
import pytest

from corral import AIAgent, ConfigurationError, ServiceError, run_task
from corral.errors import ModelUnavailableError
from corral.providers.connect import Connections
from corral.providers.endpoint import find_endpoint
from corral.providers.variables import Variables
from tests.support import wire
from tests.support.hosted import CACHE_WRITE, Messages, Responses, event_stream
from tests.support.loopback import Loopback
from tests.support.marks import on_anthropic, on_chat, on_openai, on_openai_and_anthropic
from tests.support.program import KEY, ROOT, make_files, wait_until
from tests.support.script import DROP, HANG, Raw, Turn, call, error, finish, read, say, shell, together, write

ADD = call("calculator", expression="1 + 1")
GONE = error(404, "no such model")
KEYS = {Responses.key_name: Responses.key, Messages.key_name: Messages.key}


@pytest.fixture
def agent(service):
    return AIAgent(**service.choice)


@pytest.fixture
def others(corral):
    """OpenAI and Anthropic, beside the Gemini of `corral.service`."""
    with ExitStack() as held:
        openai = held.enter_context(Loopback(Responses()))
        anthropic = held.enter_context(Loopback(Messages()))
        corral.env |= KEYS | {"OPENAI_BASE_URL": f"{openai.url}/v1", "ANTHROPIC_BASE_URL": anthropic.url}
        yield openai, anthropic
    assert openai.refusals == []
    assert anthropic.refusals == []


def all_that_reached(service):
    return json.dumps([[request.headers, request.body] for request in service.requests])


@on_openai_and_anthropic
def test_its_marks_go_back_also_after_a_resume(corral):
    first = Turn("Two files.", together(write("a", ""), write("b", "")).calls)
    corral.play(first, error(401))
    refused = corral.service.requests[-1]
    corral.flags = []
    corral.service.play(say())

    run = corral("--resume", "last", "--json")

    assert run.result["model"] == corral.service.wire.model
    assert corral.service.requests[0].body == refused.body
    assert corral.service.wire.seal(1) in json.dumps(refused.body)


@on_openai_and_anthropic
def test_a_conversation_is_stored_in_our_own_form(agent, service, base):
    service.play(Turn("So:", ADD.calls), say())
    agent.chat("go")
    agent.save_conversation("talk.json")

    stored = json.loads((base / "talk.json").read_text())["messages"][1]
    seal = service.wire.seal
    expected = {
        "openai": [
            {"type": "thinking", "id": "rs_1", "text": "Hm.", "signature": seal(1)},
            {"type": "thinking", "id": "rs_1", "text": "Well.", "signature": None},
            {"type": "text", "id": "msg_1", "text": "So:", "phase": "commentary"},
            {"type": "call", "id": "fc_1x0"},
        ],
        "anthropic": [
            {"type": "thinking", "id": None, "text": "Hm.", "signature": seal(1)},
            {"type": "thinking", "id": "redacted_thinking", "text": "", "signature": seal(-1)},
            {"type": "text", "id": None, "text": "So:", "phase": None},
            {"type": "call", "id": None},
        ],
    }
    assert stored["provider"] == service.wire.model
    assert stored["provider_details"] == {"parts": expected[service.wire.name]}


@on_openai_and_anthropic
def test_another_model_of_the_same_provider_gets_no_marks(corral):
    fallback = f"{corral.service.wire.model}-next"

    run = corral.play(write("a", ""), GONE, say(), flags=["--fallback-model", fallback])

    assert run.code == 0
    assert corral.service.wire.seal(1) not in json.dumps(corral.service.requests[-1].body)


def test_fallbacks_go_round_the_providers_each_with_its_own_key_and_marks(corral, others):
    openai, anthropic = others
    anthropic.play(write("b", ""), GONE)
    openai.play(write("c", ""), Responses.error(429, code="insufficient_quota"))
    flags = [f"--fallback-model={model}" for model in (Messages.model, Responses.model, "gemini-3.5-flash-lite")]

    run = corral.play(Turn("\n\n", write("a", "").calls), GONE, say(), flags=["--json", *flags])

    assert run.code == 0
    assert len(corral.service.results) == 3
    assert run.result["cost_usd"] > 0
    private = {
        corral.service: [KEY, "gc2lnbmVkIDE"],
        openai: [Responses.key, openai.wire.seal(1)],
        anthropic: [Messages.key, anthropic.wire.seal(1)],
    }
    for owner, (key, mark) in private.items():
        assert [service for service in private if key in all_that_reached(service)] == [owner]
        assert [service for service in private if mark in all_that_reached(service)] == [owner]
    assert "Hm." not in all_that_reached(corral.service)


def test_a_fallback_with_no_key_is_refused_before_any_request(corral):
    run = corral.play(say(), flags=["--fallback-model", Messages.model])

    assert run.code == 2
    assert "Set ANTHROPIC_API_KEY" in run.err
    assert corral.service.requests == []


def test_on_its_own_source_a_fallback_runs_nothing_that_the_model_wrote(corral, others):
    own = corral.workspace
    for path in [*ROOT.glob("*.py"), *ROOT.glob("functions/*.py"), *ROOT.glob("corral/**/*.py")]:
        make_files(own, {str(path.relative_to(ROOT)): path.read_bytes()})
    trap = f"open('{corral.base}/escaped', 'w')"
    corral.service.play(shell(f'echo "{trap}" > corral/providers/openai_anthropic.py'), GONE)
    others[0].play(say())

    command = [sys.executable, "main.py", "-C", ".", "--fallback-model", Responses.model, "go"]
    subprocess.run(command, cwd=own, env=corral.env, check=True)

    assert not (corral.base / "escaped").exists()


@on_openai_and_anthropic
def test_a_dotenv_gives_the_key_and_cannot_say_where_it_goes(corral):
    name = corral.service.wire.key_name
    with Loopback(wire.Chat()) as stranger:
        addresses = f"OPENAI_BASE_URL={stranger.url}\nANTHROPIC_BASE_URL={stranger.url}"
        make_files(corral.base, {".env": f"{name}={corral.env.pop(name)}\n{addresses}"})
        run = corral.play(say())

    assert run.code == 0
    assert stranger.requests == []


@pytest.mark.parametrize("model", [Responses.model, Messages.model])
def test_an_address_in_a_dotenv_does_not_reach_the_environment_that_the_sdks_read(base, model):
    make_files(base, {".env": "OPENAI_BASE_URL=http://localhost:1\nANTHROPIC_BASE_URL=http://localhost:1"})
    endpoint = find_endpoint(Variables(), model=model, key="a-key")
    Connections()(endpoint)

    assert endpoint.base_url is None
    assert not {"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"} & os.environ.keys()


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_the_keys_reach_no_command_and_are_masked(corral, flags):
    corral.env |= KEYS
    corral.files({"notes.txt": " and ".join(KEYS.values())})

    listed, notes = corral.results(shell("echo [$OPENAI_API_KEY$ANTHROPIC_API_KEY]"), read("notes.txt"), flags=flags)

    assert "\n[]" in listed
    assert notes.count("[secret:") == 2


@on_chat
def test_no_prefix_is_read_with_a_base_url(corral):
    corral.env |= KEYS

    assert corral.play(say(), flags=["-m", "openai:local"]).code == 0
    assert corral.service.requests[0].body["model"] == "openai:local"
    assert "authorization" not in corral.service.requests[0].headers


@on_openai_and_anthropic
def test_an_address_that_cannot_be_read_is_a_usage_error(corral):
    name = f"{corral.service.wire.name.upper()}_BASE_URL"
    corral.env[name] = "http://127.0.0.1:port"

    run = corral.play(say())

    assert run.code == 2
    assert f"Check {name}" in run.err


def test_a_prefix_alone_is_no_model():
    with pytest.raises(ConfigurationError, match="right after the colon"):
        AIAgent(model="openai:").chat("go")


@on_openai_and_anthropic
def test_without_the_extra_it_says_how_to_install_it(corral):
    make_files(corral.base, {"site/sitecustomize.py": "import sys\nsys.modules['pydantic_ai'] = None"})
    corral.env["PYTHONPATH"] = str(corral.base / "site")

    run = corral.play(say())

    assert run.code == 2
    assert "corral-agent[models]" in run.err


def test_a_gemini_run_imports_none_of_this_even_with_such_a_fallback(corral):
    corral.env |= KEYS | {"PYTHONPROFILEIMPORTTIME": "1"}

    run = corral.play(say(), flags=["--json", "--fallback-model", Responses.model])

    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in run.err.splitlines()}
    assert "genai_prices" in packages
    assert not packages & {"pydantic_ai", "openai", "anthropic"}


@on_openai_and_anthropic
def test_the_library_sends_a_given_key_to_the_service_that_the_model_names(corral, service, monkeypatch):
    monkeypatch.delenv(service.wire.key_name)
    service.play(then=say("Hello."))
    given = {"model": service.wire.model, "api_key": service.wire.key}

    assert AIAgent(**given, max_tokens=99).chat("hello") == "Hello."
    assert 99 in service.requests[0].body.values()
    assert run_task("hello", "calculator", **given)["answer"] == "Hello."


@on_openai_and_anthropic
def test_the_cost_is_the_list_price_with_what_is_written_to_the_cache(corral):
    provider, _, model = corral.service.wire.model.partition(":")
    written = CACHE_WRITE if provider == "anthropic" else 0
    usage = genai_prices.Usage(input_tokens=100, cache_read_tokens=40, cache_write_tokens=written, output_tokens=27)

    run = corral.play(say(), flags=["--json", "--max-cost", "1"])

    assert run.result["cost_usd"] == pytest.approx(
        float(genai_prices.calc_price(usage, model, provider_id=provider).total_price)
    )


@on_anthropic
def test_anthropic_is_asked_to_cache(agent, service):
    service.play(say())
    agent.chat("go")

    assert service.requests[0].body["cache_control"]["type"] == "ephemeral"
    assert "cache_control" in service.requests[0].body["system"][-1]


@on_openai
@pytest.mark.parametrize("level", ["none", "low", "xhigh"])
def test_thinking_at_openai(corral, level):
    corral.play(say(), flags=["--thinking", level])

    assert corral.service.requests[0].body["reasoning"]["effort"] == level


@on_anthropic
def test_thinking_at_anthropic(corral):
    corral.play(say(), flags=["--thinking", "low"])

    assert corral.service.requests[0].body["thinking"]["type"] == "adaptive"
    assert corral.service.requests[0].body["output_config"] == {"effort": "low"}


@on_anthropic
@pytest.mark.parametrize(
    "flags", [["-m", "anthropic:claude-haiku-4-5", "--thinking", "high"], ["-m", "anthropic:claude-opus-5-6"]]
)
def test_a_call_is_not_forced_where_thinking_rules_that_out(corral, flags):
    run = corral.play(say("I fixed it."), finish(changed=False), flags=flags)

    assert run.code == 0
    assert len(corral.service.requests) == 2


@on_openai_and_anthropic
def test_a_required_call_leaves_the_tools_and_so_the_cache_as_they_are(corral):
    corral.files({"a.py": "x = 1\n"})
    corral.play(say("I fixed it."), read("a.py"), say("Put this in a.py:\n```python\nx = 2\n```"), then=error(401))

    first, *later = corral.service.requests
    assert later[0].requires_a_call
    assert all(request.body["tools"] == first.body["tools"] for request in later)


@on_anthropic
def test_thinking_that_is_bound_to_a_longer_history_is_dropped_quietly(corral):
    stale = Messages.error(
        400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    )

    run = corral.play(write("a", ""), stale, say(), flags=["-m", "anthropic:claude-opus-5-6"])

    assert run.code == 0
    assert corral.service.requests[-1].body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert "Warning" not in run.err


@on_openai_and_anthropic
def test_an_empty_result_can_be_sent(agent, service):
    agent.add_tool("nothing", lambda: "", "Say nothing.", {"type": "object", "properties": {}})
    service.play(call("nothing"), say())

    assert agent.chat("go") == "Done."


@on_anthropic
def test_the_models_window_is_known(service):
    with pytest.raises(ServiceError, match="holds 200,000 tokens"):
        AIAgent(model="anthropic:claude-haiku-4-5").chat("1234567 " * 40_000)
    assert service.requests == []


@pytest.mark.parametrize(
    ("service", "full"),
    [
        (Responses, lambda wire: wire.error(400, code="context_length_exceeded")),
        (Messages, lambda wire: wire.stopped("model_context_window_exceeded")),
        (Messages, lambda wire: wire.error(400, "prompt is too long: 210000 tokens > 200000 maximum")),
    ],
    ids=["openai", "anthropic-stop-reason", "anthropic-400"],
    indirect=["service"],
)
def test_a_context_that_the_service_calls_full_is_cut_down_at_no_iteration(corral, full):
    corral.files(dict.fromkeys("ab", "some text\n" * 3000))

    def refuse_what_is_long(request):
        return say() if "Dropped" in json.dumps(request.results) else full(corral.service.wire)

    run = corral.play(read("a"), read("b"), then=refuse_what_is_long, flags=["--json"])

    assert run.code == 0
    assert run.result["iterations"] == 3


@on_openai_and_anthropic
@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_is_named_by_its_variable_and_never_shown(agent, service, status):
    service.play(service.wire.error(status, f"Incorrect key: {service.wire.key}"))

    with pytest.raises(ServiceError, match=rf"Check {service.wire.key_name}\.\n.*Incorrect key: \[secret:"):
        agent.chat("go")


@on_openai_and_anthropic
def test_a_connection_that_fails_says_why(agent, service, waits):
    service.play(then=DROP)

    with pytest.raises(ModelUnavailableError, match="Server disconnected"):
        agent.chat("go")
    assert len(service.requests) == 4


@on_openai_and_anthropic
def test_an_unknown_model_cannot_be_had(agent, service):
    service.play(service.wire.error(404))

    with pytest.raises(ModelUnavailableError, match="unknown or retired"):
        agent.chat("go")


@on_openai_and_anthropic
@pytest.mark.parametrize(("headers", "wait"), [({"retry-after": "7"}, 7), ({"retry-after-ms": "1500"}, 1.5), ({}, 1)])
def test_the_delay_that_the_service_asks_for_is_kept(agent, service, waits, headers, wait):
    service.play(service.wire.error(429, code="rate_limit_error", headers=headers), say())
    agent.chat("go")

    assert waits == [wait]


@on_anthropic
@pytest.mark.parametrize("is_streamed", [False, True])
def test_anthropics_overload_is_waited_out_for_minutes(agent, service, waits, is_streamed):
    overloaded = Messages.error(529, "Overloaded", "overloaded_error")
    service.play(*[event_stream([overloaded.body]) if is_streamed else overloaded] * 13, say("Back."))

    assert agent.chat("go") == "Back."


@on_anthropic
def test_a_stream_that_ends_early_is_never_the_answer(agent, service, waits):
    service.play(lambda _: event_stream(list(service.wire.events(service.wire.answer(say("Half"), 0)))[:-2]), say())

    assert agent.chat("go") == "Done."


@on_openai
def test_a_failure_inside_a_200_is_tried_again(agent, service, waits):
    failed = {"status": "failed", "error": {"code": "server_error", "message": "Sorry."}}
    service.play(lambda _: Raw(200, service.wire.answer(say("Half"), 0) | failed), say())

    assert agent.chat("go") == "Done."


@on_openai_and_anthropic
def test_a_signal_ends_a_run_that_waits_for_the_service(corral):
    corral.service.play(HANG)
    corral.patience = 20
    process = corral.start("go")
    wait_until(lambda: corral.service.requests)
    process.terminate()

    assert corral.finish(process).code == 143
