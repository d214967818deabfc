"""Limits, signals and --resume: every way out leaves a result and a way on."""

import itertools
import os
import shlex
import signal
import uuid

import pytest

from tests.support import wire
from tests.support.loopback import Loopback
from tests.support.marks import on_both_services, on_chat, on_every_service
from tests.support.program import processes_with, wait_until
from tests.support.script import HANG, Raw, edit, error, read, say, shell, together, write

QUOTA = error(429, "quota", {"violations": [{"quotaId": "RequestsPerDay"}]})
RESULT_KEYS = "type status exit_code answer error run_id model iterations seconds usage cost_usd changes"
RESULT_KEYS += " installed_changes ignored_changes runner_changes refused_hosts last_test commit taken_back check"
RESULT_KEYS += " evidence old_source_failure old_tests_changed"


def resume_flags(run):
    line = next(line for line in run.err.splitlines() if line.startswith("Resume: "))
    return shlex.split(line)[3:]


def test_the_events_and_the_result_line(corral):
    run = corral.play(write("a", "x"), say("Made."), flags=["--json"])

    assert [event["type"] for event in run.events] == [
        "start",
        "request",
        "reply",
        "call",
        "call_result",
        "request",
        "reply",
        "result",
    ]
    assert list(run.result) == RESULT_KEYS.split()
    assert run.result | {"seconds": 0, "run_id": ""} == {
        "type": "result",
        "status": "done",
        "exit_code": 0,
        "answer": "Made.",
        "evidence": None,
        "old_source_failure": None,
        "old_tests_changed": [],
        "error": None,
        "run_id": "",
        "model": "gemini-helium",
        "iterations": 2,
        "seconds": 0,
        "usage": {
            "prompt_tokens": 200,
            "cached_tokens": 80,
            "output_tokens": 40,
            "thinking_tokens": 14,
            "total_tokens": 254,
        },
        "cost_usd": pytest.approx((120 * 1.5 + 80 * 0.075 + 54 * 7.5) / 1e6),
        "changes": [{"path": "a", "change": "created"}],
        "installed_changes": [],
        "ignored_changes": 0,
        "runner_changes": [],
        "refused_hosts": [],
        "last_test": None,
        "commit": None,
        "taken_back": False,
        "check": None,
    }


@on_both_services
def test_an_unknown_model_has_no_price(corral):
    assert corral.play(say(), flags=["--json", "-m", "made-up"]).result["cost_usd"] is None


@pytest.mark.parametrize("flags", [["--nonsense"], ["--max-iterations", "0"], ["-C", "missing"], ["--resume", "last"]])
def test_a_usage_error_has_a_result_line_too(corral, flags):
    run = corral("--json", *flags, "go")

    assert run.code == 2
    assert run.result["status"] == "usage"
    assert list(run.result) == RESULT_KEYS.split()


@on_every_service
def test_a_model_that_never_stops_exits_3_with_its_account_and_can_go_on(corral):
    numbers = itertools.count()
    run = corral.play(then=lambda request: write(f"f{next(numbers)}", "") if request.allows_calls else say("Half."))
    assert run.code == 3
    assert run.out == "Half.\n"
    assert len(corral.service.requests) == 20
    earlier = corral.service.requests[-1].history

    corral.service.play(say("Whole."))
    assert corral(*resume_flags(run)).out == "Whole.\n"
    assert corral.service.requests[0].history[: len(earlier)] == earlier


def test_a_repeated_failing_test_is_a_circle_though_its_timing_varies(corral):
    assert corral.play(then=shell("echo Ran 1 test in 0.$RANDOM\\s; false")).code == 3
    assert len(corral.service.requests) == 5


def test_the_token_budget_stops_the_next_request(corral):
    run = corral.play(write("a", ""), write("b", ""), flags=["--token-budget", "200", "--json"])

    assert run.code == 3
    assert run.result["iterations"] == 2
    assert len(run.result["changes"]) == 2


@pytest.mark.parametrize("slow", [HANG, error(429, "wait", {"retryDelay": "200s"}), shell("sleep 200")])
def test_the_time_limit_cuts_short_a_request_a_wait_or_a_command(corral, slow):
    run = corral.play(slow, flags=["--time-limit", "3", "--script-timeout", "300", "--json"])

    assert run.code == 3
    assert "time limit" in run.result["error"]
    assert "--resume" in run.err


def test_a_wait_is_shown_and_really_waited(corral):
    run = corral.play(error(429, "slow down", {"retryDelay": "0.2s"}), say(), flags=["--json"])

    assert "slow down\nTrying again in 1.2 s." in run.err
    assert run.result["iterations"] == 1
    assert run.result["seconds"] > 1.2


def test_a_history_too_long_keeps_the_work(corral):
    run = corral.play(write("a", "x"), then=error(400, "The input exceeds the maximum number of tokens"))

    assert run.code == 4
    assert "exceeds the maximum number of tokens" in run.err
    assert (corral.workspace / "a").exists()


@on_every_service
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_the_first_of_two_calls(corral, number):
    marker = f"child-{uuid.uuid4()}"
    first = shell(f"echo once >> started; bash -c 'sleep 60; :' {marker}")
    corral.service.play(together(first, write("second", "")), say("Resumed."))
    process = corral.start("--json", "go")
    wait_until(lambda: (corral.workspace / "started").exists() and (corral.workspace / "started").read_text())
    process.send_signal(number)
    run = corral.finish(process)

    wait_until(lambda: not processes_with(marker), 5)
    if number != signal.SIGKILL:
        assert run.code == 128 + number
        assert run.result["status"] == "interrupted"
        assert "Traceback" not in run.err
        assert run.result["changes"] == [{"path": "started", "change": "created"}]
        assert "--resume" in run.err

    assert corral("--resume", "last").out == "Resumed.\n"
    assert "was interrupted" in corral.service.results[0]
    assert "was not run" in corral.service.results[1]
    assert (corral.workspace / "started").read_text() == "once\n"
    assert not (corral.workspace / "second").exists()


def test_ctrl_c_in_a_request(corral):
    corral.service.play(HANG)
    process = corral.start("go")
    wait_until(lambda: corral.service.requests)
    process.send_signal(signal.SIGINT)

    assert corral.finish(process).code == 130


def test_after_a_quota_the_run_goes_on_and_changed_files_count_as_unread(corral):
    corral.files({"a": "a", "b": "b"})
    run = corral.play(write("c", "c"), QUOTA, flags=["--allow-network", "-m", "gemini-4-neon"])
    refused = corral.service.requests[-1]
    assert run.code == 4
    assert "flash-lite" in run.err
    assert resume_flags(run)[0] == "--allow-network"
    corral.files({"b": "mine"})

    corral.service.play(together(write("a", "x"), write("b", "x")), say())
    assert corral(*resume_flags(run)).code == 0

    assert corral.service.requests[0].path == refused.path
    assert corral.service.requests[0].body == refused.body
    assert [result.split()[0] for result in corral.service.results] == ["Created", "Replaced", "error:"]
    assert corral("--undo").code == 0
    assert not (corral.workspace / "c").exists()


@on_every_service
@pytest.mark.parametrize("turns", [[], [read("a")], [say()]])
def test_a_run_goes_on_with_a_new_prompt_from_wherever_it_stopped(corral, turns):
    corral.files({"a": "a"})
    corral.play(*turns, error(400), prompt="first")

    assert corral.play(say(), flags=["--resume", "last"], prompt="second").code == 0
    assert [text.split()[-1] for text in corral.service.requests[0].texts] == ["first", "second"]


def test_a_resumed_run_keeps_its_check_and_protection_but_no_widening(corral):
    corral.files({"t": "a"})
    corral.play(QUOTA, flags=["--check", "grep b t", "--protect", "t", "--no-sandbox"])
    corral.service.play(edit("t", "a", "b"), then=say())

    run = corral("--resume", "last", "--json")

    assert run.code == 5
    assert run.events[0]["sandbox"] != "off"


def test_a_torn_record_still_goes_on(corral):
    corral.play(write("a", ""), QUOTA)
    with next(corral.state.rglob("record.jsonl")).open("a") as record:
        record.write('\n{"message": {"role": "assi')

    for _ in range(2):
        assert corral.play(say(), flags=["--resume", "last"]).code == 0


def test_a_gemini_run_goes_on_with_a_local_model(corral):
    corral.play(write("a", ""), QUOTA)
    with Loopback(wire.Chat()) as local:
        local.play(say("Local."))

        assert corral("--resume", "last", "--base-url", f"{local.url}/v1", "-m", "small").out == "Local.\n"
        assert local.results == ["Created a (0 bytes)."]


@on_chat
def test_a_local_run_never_moves_to_gemini_unasked(corral):
    corral.play(error(400))
    corral.flags = []
    corral.service.play(say("Still local."))

    assert corral("--resume", "last", "-m", "bigger").out == "Still local.\n"
    assert corral.service.requests[0].body["model"] == "bigger"


def test_the_limit_on_cost_stops_the_next_request(corral):
    run = corral.play(*(write(name, "") for name in "abc"), flags=["--max-cost", "0.0005", "--json"])

    assert run.code == 3
    assert run.result["iterations"] == 2
    assert run.result["cost_usd"] >= 0.0005


def test_a_limit_on_cost_stops_a_run_whose_server_reports_no_tokens(corral):
    uncounted = corral.service.wire.answer(write("a", ""), 1)
    del uncounted["usageMetadata"]

    run = corral.play(Raw(200, uncounted), say(), flags=["--max-cost", "5"])

    assert run.code == 3
    assert "reports no tokens" in run.err
    assert len(corral.service.requests) == 1


def test_the_command_to_resume_names_a_credential_without_its_value(corral):
    run = corral.play(QUOTA, flags=["--env", "DB_PASSWORD=hunter2-hunter2", "--env", "MODE=fast"])

    assert resume_flags(run)[:2] == ["--env=DB_PASSWORD", "--env=MODE=fast"]


@on_every_service
def test_a_history_that_outgrows_the_context_goes_on_and_its_files_count_as_unread(corral):
    corral.files({f"f{number}.txt": f"text {number}\n" * 700 for number in range(8)})
    reads = [read(f"f{number}.txt") for number in range(8)]

    run = corral.play(*reads, write("f0.txt", ""), error(403), flags=["--context", "12000"], prompt="the heron")

    assert len(corral.service.requests) == 10
    assert 0 < run.err.count("nearly full") < 4
    assert "Dropped" in corral.service.results[0]
    assert "not read all" in corral.service.results[-1]
    refused = corral.service.requests[-1]
    assert refused.texts[0].endswith("the heron")
    corral.service.play(say())
    assert corral("--resume", "last").code == 0
    assert corral.service.requests[0].body == refused.body


def test_a_context_that_the_service_calls_full_is_cut_down_at_no_iteration(corral):
    corral.files(dict.fromkeys("ab", "some text\n" * 3000))
    full = error(400, "The input exceeds the maximum number of tokens")

    run = corral.play(
        read("a"), read("b"), then=lambda request: full if request.size > 50_000 else say(), flags=["--json"]
    )

    assert run.code == 0
    assert run.result["iterations"] == 3
    assert "Dropped" in corral.service.results[0]


def test_a_signal_ends_a_run_that_waits_for_a_file_of_settings(corral):
    os.mkfifo(corral.base / "schema")
    process = corral.start("--json", "--schema", "schema", "go")
    with open(corral.base / "schema", "w"):
        process.terminate()
        assert corral.finish(process).result["exit_code"] == 143
