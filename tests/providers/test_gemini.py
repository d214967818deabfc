"""Gemini's own replies and errors: every recorded body, and synthetic ones for the rest."""

import pytest

from corral import AIAgent, ServiceError
from tests.support.program import KEY, recorded, shared
from tests.support.script import Raw, error, say
from tests.support.wire import decoded

ANSWERS = {
    "200-cached-tokens": "Red Riding Hood is looking for **directions** in the forest.",
    "200-text": "A-4417: refund allowed",
    "200-text-two-parts": '\nThe fetched file says: "Ruby is the best."',
    "200-thought-and-text": "Hello",
}
CALLS = {
    "200-call-without-args": 1,
    "200-parallel-calls": 2,
    "200-parallel-calls-no-ids": 3,
    "200-single-call": 1,
    "200-text-and-calls-mixed": 2,
    "200-thought-and-call": 1,
}
FAILURES = {
    "200-empty-content": (3, "empty"),
    "200-malformed-function-call": (3, "MALFORMED_FUNCTION_CALL"),
    "200-max-tokens-no-parts": (3, "cut off"),
    "200-max-tokens-partial-text": (3, "cut off"),
    "200-max-tokens-thought-only": (3, "cut off"),
    "200-other-no-content": (2, "OTHER"),
    "200-prompt-blocked": (1, "prompt was refused: SAFETY"),
    "200-recitation": (2, "RECITATION"),
    "200-safety": (1, "SAFETY"),
    "200-unexpected-tool-call": (3, "undeclared function"),
    "400-bad-key": (1, "aistudio.google.com"),
    "400-context-too-long": (1, "exceeds the maximum number of tokens"),
    "400-json-mode-with-tools": (1, "unsupported"),
    "400-unsupported-location": (1, "--base-url"),
    "403-api-not-enabled": (1, "Enable it"),
    "404-unknown-model": (1, "unknown or retired"),
    "429-limit-zero": (1, "later.*gemini-3.5-flash-lite"),
    "429-per-day-no-quota": (1, "midnight.*gemini-3.5-flash-lite"),
    "429-requests-per-minute": (8, "Gave up"),
    "429-tokens-per-minute": (8, "Gave up"),
}


def test_every_recorded_body_is_played():
    assert {path.stem for path in shared("responses").glob("*.json")} == {*ANSWERS, *CALLS, *FAILURES}


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer_is_its_text_without_thoughts(service, name):
    service.play(recorded(name))

    assert AIAgent().chat("go") == ANSWERS[name]


@pytest.mark.parametrize("name", CALLS)
def test_a_turn_with_calls_goes_back_unchanged(service, name):
    def comparable(parts):
        return [part | {"thoughtSignature": decoded(part.get("thoughtSignature", ""))} for part in parts]

    reply = recorded(name)
    service.play(reply, say())
    AIAgent().chat("go")

    _, sent_back, responses = service.requests[1].history
    assert comparable(sent_back["parts"]) == comparable(reply.body["candidates"][0]["content"]["parts"])
    assert len(responses["parts"]) == CALLS[name]


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_names_its_cause_after_a_bounded_number_of_tries(service, waits, name):
    tries, cause = FAILURES[name]
    service.play(then=recorded(name))

    with pytest.raises(ServiceError, match=cause):
        AIAgent().chat("go")
    assert len(service.requests) == tries
    assert service.results == []


def candidate(*parts, reason="STOP"):
    return Raw(200, {"candidates": [{"content": {"role": "model", "parts": list(parts)}, "finishReason": reason}]})


def test_an_answer_joins_its_parts_and_leaves_out_thoughts(service):
    service.play(candidate({"text": "Hm.", "thought": True}, {"text": "One "}, {"text": "answer."}))

    assert AIAgent().chat("go") == "One answer."


def test_thoughts_text_and_calls_without_ids_or_arguments_go_back_as_they_came(service):
    parts = [
        {"text": "Hm.", "thought": True},
        {"functionCall": {"name": "get_current_time"}, "thoughtSignature": "c2lnbmVk"},
        {"text": "And:"},
        {"functionCall": {"name": "calculator", "args": {"expression": "1 + 1"}}},
    ]
    service.play(candidate(*parts), say())
    AIAgent().chat("go")

    assert service.requests[1].history[1]["parts"] == parts
    assert service.results[1] == "2"


@pytest.mark.parametrize(
    ("reply", "tries", "cause"),
    [
        (candidate(), 3, "empty"),
        (Raw(200, {}), 3, "empty"),
        (candidate(reason="MALFORMED_FUNCTION_CALL"), 3, "malformed"),
        (candidate({"functionCall": {"name": "calculator"}}, reason="UNEXPECTED_TOOL_CALL"), 3, "malformed"),
        (candidate({"text": "Half"}, reason="MAX_TOKENS"), 3, "cut off"),
        (candidate({"text": "Hm.", "thought": True}, reason="MAX_TOKENS"), 3, "cut off"),
        (candidate(reason="OTHER"), 2, "OTHER"),
        (candidate(reason="RECITATION"), 2, "RECITATION"),
        (candidate({"text": "Half"}, reason="SAFETY"), 1, "SAFETY"),
        (Raw(200, {"promptFeedback": {"blockReason": "BLOCKLIST"}}), 1, "prompt was refused: BLOCKLIST"),
        (error(400, "No.", {"reason": "API_KEY_INVALID"}), 1, "aistudio.google.com"),
        (error(400, "The input exceeds the maximum number of tokens"), 1, "exceeds the maximum number of tokens"),
        (Raw(400, {"error": {"status": "FAILED_PRECONDITION"}}), 1, "--base-url"),
        (error(403), 1, "may not use this API"),
        (error(429, "Over the quota, limit: 0", {"retryDelay": "1s"}), 1, "no quota"),
        (error(429, "Over the quota", {"retryDelay": "1s"}), 8, "Gave up"),
    ],
)
def test_each_kind_of_failure_without_the_recordings(service, waits, reply, tries, cause):
    service.play(then=reply)

    with pytest.raises(ServiceError, match=cause):
        AIAgent().chat("go")
    assert len(service.requests) == tries
    assert service.results == []


def quota(name, delay=None):
    details = [{"violations": [{"quotaId": name}]}]
    if delay:
        details.append({"retryDelay": delay})
    return error(429, "You exceeded your quota", *details)


@pytest.mark.parametrize(
    ("fault", "wait"), [(quota("PerMinute", "3s"), 4), (quota("PerMinute", "34.4s"), 35.4), (quota("PerMinute"), 60)]
)
def test_the_delay_that_the_service_asks_for_is_kept(service, waits, fault, wait):
    service.play(fault, say())
    AIAgent().chat("go")

    assert waits == [wait]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (quota("RequestsPerDayPerProject-FreeTier", "42s"), "daily quota"),
        (quota("PerMinute", "9000s"), "wait of 9001 s"),
        (error(401, f"bad key {KEY}"), r"refused(?s:.*)\[secret:"),
        (error(402), "credit"),
        (error(404, "gemini-2.0-flash is no longer available"), "no longer available"),
    ],
)
def test_what_waiting_cannot_cure_stops_at_once(service, waits, fault, cause):
    service.play(fault)

    with pytest.raises(ServiceError, match=cause):
        AIAgent().chat("go")
    assert waits == []


def test_a_continuation_is_not_requested_without_limit(service):
    candidate = {"content": {"role": "model", "parts": [{"text": "and"}]}, "finishReason": "CONTINUATION"}
    service.play(then=Raw(200, {"candidates": [candidate | {"continuationToken": "YQ=="}]}))

    with pytest.raises(ServiceError, match="cut off"):
        AIAgent().chat("go")
    assert len(service.requests) == 3


def test_the_environment_cannot_switch_it_to_vertex(service, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    service.play(say())
    AIAgent(max_tokens=99).chat("go")

    assert service.requests[0].path == "/v1beta/models/gemini-helium:generateContent"
    assert service.requests[0].body["generationConfig"] == {"maxOutputTokens": 99}
