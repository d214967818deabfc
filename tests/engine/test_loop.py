"""The loop, from one set of cases against both kinds of service."""

import itertools
import json
import socket

import pytest

from corral import AIAgent, LimitError, ServiceError
from corral.engine import notes
from tests.support.marks import on_every_service
from tests.support.script import DRIP, DROP, Raw, Turn, call, error, say, together

pytestmark = on_every_service


@pytest.fixture
def agent(service):
    agent = AIAgent(**service.choice)
    agent.done = []

    def act(what: str, times: int = 1) -> str:
        """Do something."""
        agent.done.append(what)
        return what * times

    agent.add_tool(act)
    return agent


def act(what):
    return call("act", what=what)


def test_three_calls_get_three_results_in_order(agent, service):
    service.play(together(act("a"), act("b"), act("c")), say("All three."))

    assert agent.chat("go") == "All three."
    assert service.results == agent.done == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (call("acts"), "no tool named 'acts'. The tools are: calculator"),
        (call("act"), "what: Field required. Call it as act(what, [times])"),
        (call("act", what=3), "what: Input should be a valid string"),
        (call("act", what="a", times="many"), "times: Input should be a valid integer"),
        (call("act", what="a", working_directory="/"), "working_directory: Extra inputs are not permitted"),
    ],
)
def test_a_wrong_call_is_a_result_that_puts_it_right(agent, service, wrong, told):
    service.play(together(wrong, act("next")), say())
    agent.chat("go")

    assert service.results[0].startswith("error: ")
    assert told in service.results[0]
    assert agent.done == ["next"]


def test_a_model_that_never_stops_gets_twenty_requests_and_gives_an_account(agent, service):
    numbers = itertools.count()
    service.play(then=lambda request: act(str(next(numbers))) if request.allows_calls else say("Half done."))

    with pytest.raises(LimitError, match="20 iterations") as stop:
        agent.chat("go")

    assert stop.value.account == "Half done."
    assert [request.allows_calls for request in service.requests] == [True] * 19 + [False]
    assert service.results[14] == "14"
    assert service.results[15] == "15\n\n[4 iterations left; the last allows no calls.]"
    assert "last iteration" in service.results[-1]
    for earlier, later in itertools.pairwise(service.requests):
        assert later.history[: len(earlier.history)] == earlier.history
        assert later.body["tools"] == earlier.body["tools"]


def test_a_call_in_the_last_iteration_is_not_run_and_the_history_stays_valid(agent, service):
    agent.max_iterations = 2
    service.play(act("a"), Turn("One more:", act("b").calls), act("c"), say())
    for _ in range(2):
        with pytest.raises(LimitError):
            agent.chat("go")

    assert agent.done == ["a", "c"]


def test_an_account_that_was_cut_off_is_not_given(agent, service):
    agent.max_iterations = 1
    service.play(Turn("All tests pass, except", cut_off=True))

    with pytest.raises(LimitError) as stop:
        agent.chat("go")

    assert stop.value.account == ""


def test_a_block_in_the_last_iteration_is_the_services_failure_and_no_limit(agent, service):
    agent.max_iterations = 1
    service.play(lambda request: service.wire.blocked())

    with pytest.raises(ServiceError, match="blocked"):
        agent.chat("go")


def test_a_call_with_a_number_that_json_lacks_is_malformed_and_not_run(agent, service):
    service.play(together(act("a"), call("act", what="b", times=float("nan"))), say())
    agent.chat("go")

    assert agent.done == []
    assert "malformed" in service.requests[1].texts[-1]


def test_the_same_call_gets_a_nudge_the_third_time_and_ends_the_fifth(agent, service):
    service.play(then=act("a"))

    with pytest.raises(LimitError, match="circles"):
        agent.chat("go")

    assert [notes.NUDGE.text in result for result in service.results] == [False, False, True, True]
    assert len(service.requests) == 5


def test_two_calls_that_take_turns_are_a_circle(agent, service):
    service.play(*[act("a"), act("b")] * 9)

    with pytest.raises(LimitError, match="circles"):
        agent.chat("go")


def test_edit_test_edit_test_goes_on(agent, service):
    service.play(*(act(what) for number in range(7) for what in (f"edit {number}", "test")), say("Fixed."))

    assert agent.chat("go") == "Fixed."
    assert not any(notes.NUDGE.text in result for result in service.results)


def test_a_call_in_a_reply_that_was_cut_off_is_not_run(agent, service):
    service.play(Turn("Here", act("a").calls, cut_off=True), say("Smaller."))

    assert agent.chat("go") == "Smaller."
    assert agent.done == []
    assert "smaller steps" in service.requests[1].texts[-1]


@pytest.mark.parametrize("flawed", [Turn(), Turn(" \n"), Turn("The answer is", cut_off=True)])
def test_an_empty_or_cut_off_reply_is_never_an_answer(agent, service, flawed):
    service.play(flawed, flawed, say("At last."), then=flawed)
    assert agent.chat("go") == "At last."

    with pytest.raises(ServiceError, match=r"empty|cut off"):
        agent.chat("again")
    assert len(service.requests) == 6


def test_an_empty_reply_gets_a_nudge_and_no_words_are_put_in_the_models_mouth(agent, service):
    service.play(Turn(), say(notes.NO_REPLY.text), say("Here."))

    assert agent.chat("go") == "Here."
    assert service.requests[2].texts == ["go\n\nYour reply was empty. Call a tool, or give your answer."]


def test_a_refused_call_gets_the_nudge_the_second_time(agent, service):
    service.play(call("act"), call("act"), say())
    agent.chat("go")

    assert [notes.NUDGE.text in result for result in service.results] == [False, True]


def test_an_overload_is_waited_out_for_minutes(agent, service, waits):
    service.play(*[error(503)] * 13, say("Back."))

    assert agent.chat("go") == "Back."
    assert sum(waits) > 240
    assert max(waits) == 30


def test_half_of_a_surrogate_pair_does_not_spoil_the_run(agent, service):
    service.play(act("\ud83d"), act("whole"), say())

    assert agent.chat("go") == "Done."
    assert agent.done == ["whole"]


@pytest.mark.parametrize("fault", [DRIP, Raw(200, b"[" * 100_000), call("act", what=json.loads("[" * 500 + "]" * 500))])
def test_a_reply_that_drips_or_is_nested_without_end_fails_in_bounded_time(agent, service, waits, monkeypatch, fault):
    monkeypatch.setattr("corral.providers.connection.REQUEST_TIMEOUT", 0.5)
    service.play(then=fault)

    with pytest.raises(ServiceError):
        agent.chat("go")


def test_connections_keep_alive(agent, service, monkeypatch):
    options = []
    setsockopt = socket.socket.setsockopt
    monkeypatch.setattr(socket.socket, "setsockopt", lambda s, *a: options.append(a) or setsockopt(s, *a))
    service.play(say())
    agent.chat("go")

    assert (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1) in options


def test_an_outage_is_waited_out_and_costs_no_iteration(agent, service, waits, capsys):
    agent.max_iterations = 2
    service.play(error(503), Raw(502, b"<html>\xff</html>"), error(500), say("Back."))

    assert agent.chat("go", verbose=True) == "Back."
    assert waits == [1, 2, 4]
    assert "Trying again in 4 s." in capsys.readouterr().err


@pytest.mark.parametrize(("fault", "tries"), [(error(503), 14), (error(500), 6), (error(504), 2), (error(400), 1)])
def test_retries_are_bounded(agent, service, waits, fault, tries):
    service.play(then=fault)

    with pytest.raises(ServiceError, match=str(fault.status)):
        agent.chat("go")
    assert len(service.requests) == tries


@pytest.mark.parametrize("fault", [DROP, Raw(200, b"<html>"), Raw(200, {"candidates": 3, "choices": 3}), Raw(200, [1])])
def test_a_broken_answer_is_tried_again(agent, service, waits, fault):
    service.play(fault, say("Whole."))

    assert agent.chat("go") == "Whole."


def test_a_redirect_is_not_followed(agent, service, waits):
    service.play(then=Raw(307, {}, {"Location": f"{service.url}/elsewhere"}))

    with pytest.raises(ServiceError):
        agent.chat("go")
    assert not any("elsewhere" in request.path for request in service.requests)


def test_undecodable_text_is_never_sent(agent, service):
    service.play(say())
    agent.chat("the file caf\udce9.txt")

    assert service.requests[0].texts == ["the file caf?.txt"]
