"""How long each kind of failure is waited out."""

import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from corral import AIAgent, ServiceError
from corral.engine.messages import Media, Message, Text
from corral.engine.tools import ToolResult
from corral.errors import ModelUnavailableError
from tests.support.marks import on_both_services, on_chat, on_every_service
from tests.support.script import Raw, call, error, say

TOKENS = "GenerateContentInputTokensPerModelPerMinute-FreeTier"


@pytest.fixture
def agent(service):
    agent = AIAgent(**service.choice)
    agent.add_tool("big", lambda: "some text\n" * 3000, "A long result.", {"type": "object", "properties": {}})
    return agent


@on_every_service
def test_each_cause_has_its_own_patience(agent, service, waits):
    service.play(*[error(503)] * 5, *[error(429)] * 3, *[error(500)] * 3, say())

    assert agent.chat("go") == "Done."


@on_every_service
def test_a_429_that_states_no_wait_is_outlasted_for_over_a_minute(agent, service, waits):
    service.play(then=error(429))

    with pytest.raises(ServiceError, match="Gave up"):
        agent.chat("go")

    assert sum(waits) > 60


@on_both_services
@pytest.mark.parametrize(
    ("body", "headers", "wait"),
    [
        ({}, {"Retry-After": "41"}, 41),
        ({}, {"retry-after-ms": "41500"}, 41.5),
        ({}, {"Retry-After": "soon"}, 1),
        ({}, {"Retry-After": "-5"}, 1),
        ({"error": {"details": [{"retryDelay": "41s"}]}}, {}, 42),
        ([{"error": {"message": "Retry in 40.9s.", "details": [{"retryDelay": "41s"}]}}], {}, 42),
        ({"error": {"message": "Please try again in 1m2.5s. Need more?"}}, {}, 63.5),
        ({"error": {"message": "Please retry after 41 seconds."}}, {}, 42),
        ({"error": {"message": "Please try again in 900ms."}}, {}, 1.9),
        ({"error": {"retry_after": 41}}, {}, 42),
        ({"error": {"retry_after_seconds": 41}}, {"Retry-After": "1"}, 42),
        ({"error": {"message": "Please wait 41 seconds before retrying."}}, {}, 42),
        ({"error": {"message": "Try again after 2027-01-04T17:02:00Z."}}, {}, 1),
        ({"error": {"message": "30 requests per minute, 1000 per day. Please try again in 2s"}}, {}, 3),
    ],
)
def test_a_stated_wait_is_kept_wherever_it_is_stated(agent, service, waits, body, headers, wait):
    service.play(Raw(429, body, headers), say())

    agent.chat("go")

    assert waits == [wait]


@on_every_service
def test_a_wait_may_be_a_date(agent, service, waits):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=200), usegmt=True)
    service.play(Raw(503, {}, {"Retry-After": date}), say())

    agent.chat("go")

    assert 100 < waits[0] <= 200


@on_both_services
@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (error(429, "Over.", {"violations": [{"quotaId": TOKENS, "quotaValue": "3000"}]}, {"retryDelay": "9s"}), 0),
        (error(429, "Request too large on tokens per min (TPM): Limit 3000, Requested 9000."), 0),
        (error(413, "Too large."), 0),
        (error(429, "Over.", {"violations": [{"quotaId": TOKENS}]}), 60),
    ],
)
def test_a_request_over_a_minutes_quota_is_shortened(agent, service, waits, refusal, seconds):
    service.play(call("big"), then=lambda request: refusal if request.size > 10_000 else say())

    assert agent.chat("go") == "Done."
    assert sum(waits) == seconds


@pytest.mark.parametrize(
    "busy",
    [
        error(429, "Over.", {"violations": [{"quotaId": TOKENS, "quotaValue": "250000"}]}, {"retryDelay": "59s"}),
        error(429, "tokens per min (TPM): Limit 200,000, Used 199,000, Requested 2,000. Try again in 59s"),
        error(429, "(TPM): Limit 3000, Used 2900, Requested 2500. Try again in 59s"),
        error(429, "limit 30 requests per minute, 60,000 tokens per minute. Try again in 59s"),
        error(429, "Over 800 output tokens per minute. Try again in 59s"),
    ],
)
def test_a_request_within_the_quota_waits_and_goes_as_it_was(agent, service, waits, busy):
    service.play(call("big"), busy, busy, say())

    agent.chat("go")

    assert len({json.dumps(request.body) for request in service.requests[1:]}) == 1


def test_a_task_that_is_over_the_quota_goes_to_the_fallback(corral):
    over = error(429, "Over.", {"violations": [{"quotaId": TOKENS, "quotaValue": "10"}]})

    run = corral.play(
        then=lambda request: say() if "gemini-other" in request.path else over, flags=["--fallback-model=gemini-other"]
    )

    assert run.code == 0


@on_chat
def test_an_image_that_a_server_always_fails_on_is_left_out(agent, service, waits):
    picture = Media("shot.png", "image/png", "AAAA")
    agent.add_tool("look", lambda: ToolResult("Here.", media=(picture,)), "Look.", {"type": "object"})
    service.play(call("look"), then=lambda request: error(500) if "AAAA" in json.dumps(request.body) else say())

    assert agent.chat("go") == "Done."


def test_an_outage_after_a_refusal_is_an_outage(service, waits):
    service.play(error(400), then=error(500))
    agent = AIAgent()
    agent.memory.add_message("user", "earlier")
    agent.memory.append(Message("assistant", (Text("Yes."),), provider="gemini"))

    with pytest.raises(ModelUnavailableError):
        agent.chat("go")
