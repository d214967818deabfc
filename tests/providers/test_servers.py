"""Every kind of server runs the loop. The doubles follow what is published of each; none is the real service."""

import json

import pytest

from corral import AIAgent, ServiceError
from corral.providers.connect import Connections
from corral.providers.endpoint import Endpoint, Provider
from tests.support import servers
from tests.support.marks import on_both_services, on_chat
from tests.support.program import KEY, make_files
from tests.support.script import Raw, Turn, call, error, finish, read, say, write

ADD = call("calculator", expression="1 + 1")
WRITTEN = say('<tool_call>{"name": "calculator", "arguments": {"expression": "2 + 2"}}</tool_call>')
QUOTA = error(429, "quota", {"violations": [{"quotaId": "RequestsPerDay"}]})


def only(server):
    return pytest.mark.parametrize("service", [server], indirect=True)


@pytest.mark.parametrize("service", servers.SERVERS, indirect=True)
def test_what_it_attached_goes_back_also_after_saving(service):
    first, second = (AIAgent(base_url=f"{service.url}/v1", model=service.wire.model, max_tokens=99) for _ in range(2))
    service.play(ADD, Turn("Half", cut_off=True), WRITTEN, say("Both."), ADD, say("Again."))

    assert first.chat("go") == "Both."
    first.save_conversation("talk.json")
    second.load_conversation("talk.json")
    assert second.chat("more") == "Again."
    assert [result[0] for result in service.results] == ["2", "4", "2"]


@only(servers.Ollama)
@pytest.mark.parametrize(("level", "sent"), [("none", "none"), ("minimal", None), ("xhigh", None)])
def test_a_level_of_thinking_that_the_server_lacks_is_left_out(corral, level, sent):
    assert corral.play(say(), flags=["--thinking", level]).code == 0
    assert corral.service.requests[-1].body.get("reasoning_effort") == sent


@only(servers.Ollama)
def test_ollamas_small_context_never_loses_the_task(corral):
    corral.files({f"f{number}.txt": f"the text of file {number}\n" * 400 for number in range(12)})
    run = corral.play(*(read(f"f{number}.txt") for number in range(12)), finish(), prompt="remember the heron")

    assert run.code == 0
    assert "context was nearly full" in run.err
    assert len(corral.service.requests) == 13
    assert all(request.texts[0].endswith("remember the heron") for request in corral.service.requests)

    run = corral.play(say(), prompt="a long task " * 3000)
    assert run.code == 4
    assert "4,096 tokens" in run.err
    assert corral.service.requests == []


def chat(service):
    return AIAgent(base_url=f"{service.url}/v1", model="local")


def choice(content, reason="stop"):
    return Raw(200, {"choices": [{"message": {"content": content}, "finish_reason": reason}]})


@on_chat
@pytest.mark.parametrize(
    "mishap",
    [
        Raw(400, {"error": {"code": "tool_use_failed", "failed_generation": "<function=x"}}),
        Raw(200, {"error": {"message": "Provider returned error", "code": 502}}),
        Raw(200, {"choices": [{"message": {"content": "Half"}, "error": {"code": 502}}]}),
        choice("Half", "insufficient_system_resource"),
    ],
)
def test_a_mishap_is_never_the_answer(service, waits, mishap):
    service.play(mishap, choice("I wonder.\n</think>\n\nThe answer."))

    assert chat(service).chat("go") == "The answer."


@on_chat
@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/v1/models": {"data": [{"id": "local", "max_model_len": 9000}]}}, 9000),
        (
            {
                "/v1/models": {"data": [{"owned_by": "llamacpp"}]},
                "/props": {"default_generation_settings": {"n_ctx": 700}},
            },
            700,
        ),
    ],
)
def test_a_server_is_asked_for_its_window(service, pages, window):
    service.pages |= {path: Raw(200, body) for path, body in pages.items()}

    with pytest.raises(ServiceError, match=f"holds {window:,} tokens"):
        chat(service).chat("word " * 9000)


def test_an_unknown_finish_reason_of_geminis_is_no_success_and_no_warning(corral):
    run = corral.play(
        then=Raw(200, {"candidates": [{"content": {"parts": [{"text": "Half"}]}, "finishReason": "NEW"}]})
    )

    assert run.code == 4
    assert run.out == ""
    assert "Warning" not in run.err


def test_a_monthly_spending_cap_is_final(service, waits):
    service.play(error(429, "Your project has exceeded its monthly spending cap."))

    with pytest.raises(ServiceError, match="Raise it"):
        AIAgent().chat("go")


@on_both_services
def test_a_fallback_takes_over_and_says_so(corral):
    gone = error(404, "model x not found")
    flags = ["--json", "--fallback-model", "gemini-4-neon", "--fallback-model", "gemini-3.5-flash-lite"]

    run = corral.play(write("a", ""), QUOTA, gone, say(), flags=flags)

    assert run.code == 0
    assert run.result["model"] == "gemini-3.5-flash-lite"
    assert run.result["iterations"] == 2
    assert "Going on with gemini-4-neon" in run.err
    last = corral.service.requests[-1]
    assert "flash-lite" in last.path + last.body.get("model", "")


def test_lasting_overload_goes_to_the_fallback_and_a_bad_key_does_not(corral):
    overloaded = error(503, "busy", {"retryDelay": "9000s"})

    assert corral.play(overloaded, say(), flags=["--fallback-model", "other"]).code == 0
    assert corral.play(error(401), say(), flags=["--fallback-model", "other"]).code == 4


@pytest.fixture
def vertex(corral):
    """Google's library is told not to look for the cloud's metadata server, and is never left without credentials."""
    corral.env |= {"GOOGLE_VERTEX_BASE_URL": corral.service.url, "NO_GCE_CHECK": "true"}
    return corral


def test_vertex_with_a_key(vertex):
    vertex.play(write("a", ""), QUOTA)

    assert vertex.play(say(), flags=["--vertex", "--resume", "last"]).code == 0
    request = vertex.service.requests[0]
    assert request.path.startswith("/v1beta1/publishers/google/")
    assert request.headers["x-goog-api-key"] == KEY
    assert "c2tpcF90aG91Z2h0" in json.dumps(request.body)  # The other service's signature has been left out.


def test_vertex_with_a_project_and_credentials(vertex):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "a@b.test", "token_uri": f"{vertex.service.url}/token"}
    make_files(vertex.base, {"account.json": json.dumps(account | {"private_key": key.decode(), "project_id": "ours"})})
    vertex.service.pages["/token"] = Raw(200, {"access_token": "dummy", "expires_in": 3600})
    vertex.env |= {"GOOGLE_CLOUD_PROJECT": "ours", "GOOGLE_APPLICATION_CREDENTIALS": str(vertex.base / "account.json")}

    run = vertex.play(say(), flags=["--vertex"])

    assert run.code == 0
    assert run.err.startswith("No file has changed.\nTotal: ")
    assert vertex.service.requests[0].headers["authorization"] == "Bearer dummy"
    assert vertex.service.requests[0].path.startswith("/v1beta1/projects/ours/locations/global/")


def test_vertex_with_neither_says_what_it_needs(vertex):
    del vertex.env["GEMINI_API_KEY"]

    assert "GOOGLE_CLOUD_PROJECT" in vertex("--vertex", "go").err


@only(servers.Ollama)
@pytest.mark.parametrize(("model", "window"), [("big:cloud", 131_072), ("unlisted", 131_072), ("local", 4096)])
def test_the_users_context_holds_for_a_model_that_ollama_does_not_hold_itself(service, model, window):
    endpoint = Endpoint(Provider.CHAT_COMPLETIONS, model, None, f"{service.url}/v1", window=131_072)

    assert Connections()(endpoint).window == window


@only(servers.GeminiCompatible)
def test_thinking_that_is_only_in_the_total_is_counted(corral):
    body = corral.service.wire.answer(say(), 1)
    body["usage"] = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 620}

    usage = corral.play(Raw(200, body), flags=["--json"]).result["usage"]

    assert usage["thinking_tokens"] == 500
    assert usage["total_tokens"] == 620
