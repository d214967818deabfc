"""finish, and what an answer may claim."""

import pytest

from corral.task import claims
from tests.support.marks import on_both_services
from tests.support.script import edit, finish, read, say, shell, together, write


@on_both_services
@pytest.mark.parametrize("turn", [finish("So."), together(finish("So."), write("a", ""), shell("true"))])
def test_finish_ends_the_run_alone_or_with_a_change_that_went_well_and_it_can_go_on(corral, turn):
    run = corral.play(turn)
    assert (run.code, run.out, len(corral.service.requests)) == (0, "So.\n", 1)

    assert corral.play(say(), flags=["--resume", "last"]).code == 0


@pytest.mark.parametrize(
    "others",
    [
        [read("b")],
        [shell("true")],
        [write("a", ""), shell("false")],
        [write("a", ""), edit("b", "missing", "x")],
        [write("a.py", "def (")],
    ],
)
def test_otherwise_the_results_go_back(corral, others):
    corral.files({"b": "b"})
    run = corral.play(together(*others, finish("Too soon.")), finish("Now."))

    assert (run.code, run.out) == (0, "Now.\n") and "finish was not accepted" in corral.service.results[-1]


def test_with_a_check_it_must_pass(corral):
    run = corral.play(
        together(write("a", ""), finish()), together(write("b", ""), finish()), flags=["--check", "test -f b"]
    )

    assert run.code == 0 and "fails, so the task is not done" in corral.service.requests[1].texts[-1]


def test_not_done_is_exit_6_with_the_reason_and_can_be_resumed(corral):
    run = corral.play(finish("I need the network.", done=False), flags=["--json", "--check", "true"])
    assert (run.code, run.result["status"], run.result["answer"]) == (6, "blocked", "I need the network.")
    assert "done=false" in str(corral.service.requests[0].body["systemInstruction"]) and "--resume" in run.err

    corral.service.play(finish("Still.", done=False))
    assert corral("--resume", "last").out == "Still.\n"


@pytest.mark.parametrize(
    ("answer", "fact"),
    [
        ("I fixed the table.", "no file has changed"),
        ("I ran the tests and they passed.", "no command has been run"),
        ("The header is wrong. Let me correct the table now:", "made no call"),
    ],
)
def test_a_claim_goes_back_once_with_the_facts_and_repeated_is_no_success(corral, answer, fact):
    run = corral.play(then=say(answer))
    assert run.code == 3 and len(corral.service.requests) == 2 and fact in corral.service.requests[1].texts[-1]

    assert (
        corral.play(say(answer), together(write("a", fact), shell("true")), say("I fixed it and ran the tests.")).code
        == 0
    )


@pytest.mark.parametrize(
    ("task", "answer", "is_a_claim"),
    [
        ("fix it", "Fixed the off-by-one.", True),
        ("please update the docs", "The docs have been updated.", True),
        ("run the tests", "All 7 tests pass.", True),
        ("why?", "I\u2019ve just added a guard.", True),
        ("go", "Next, I'll edit the parser.", True),
        ("review this diff", "The function has been renamed. Added a test.", False),
        ("write a commit message", "Fixed the parser", False),
        ("fix it", "I have not changed anything, and I could not run the tests.", False),
        ("fix it", "No files have been changed. The tests should pass once you install it.", False),
        ("what does the log say?", "All tests passed.", False),
        ("go", 'The comment says "I fixed it". Let me know what you prefer.', False),
        ("go", "Let's see:\n```\nI fixed it\n```", False),
    ],
)
def test_what_counts_as_a_claim(task, answer, is_a_claim):
    found = claims.claim_of_a_change(answer, task) or claims.claim_of_tests(answer, task) or claims.announcement(answer)

    assert bool(found) == is_a_claim
