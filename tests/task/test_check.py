"""--check and --protect: the exit code is the truth."""

import pytest

from tests.support.marks import on_both_services
from tests.support.program import BUG, KEY, picture
from tests.support.script import edit, say, shell, together, write

CHECK = ["--check", "python tests.py", "--json"]
MEND = edit("pkg/calculator.py", BUG[1], BUG[0])


@pytest.fixture(autouse=True)
def buggy(corral):
    corral.with_calculator(buggy=True)


@on_both_services
def test_a_false_claim_goes_back_once_and_then_exits_5(corral):
    run = corral.play(then=say("All tests pass."), flags=CHECK)

    first, second = corral.service.requests
    assert "20 != 17" in first.texts[0] and "20 != 17" in second.texts[1]
    assert (run.code, run.result["status"], run.result["check"]["passed"]) == (5, "check_failed", False)


@on_both_services
def test_work_after_a_failed_check_can_still_succeed(corral):
    run = corral.play(say(), write("notes", "hm"), say(), MEND, say("Now."), flags=CHECK)

    assert (run.code, run.result["answer"], run.result["check"]["passed"]) == (0, "Now.", True)


def test_what_the_check_itself_writes_is_not_work(corral):
    assert corral.play(then=say(), flags=["--check", "date +%N > stamp; false"]).code == 5
    assert len(corral.service.requests) == 2


@pytest.mark.parametrize(("step", "code"), [(MEND, 0), (write("notes", "hm"), 3)])
def test_out_of_iterations_the_check_decides(corral, step, code):
    run = corral.play(step, say("Account."), flags=[*CHECK, "--max-iterations", "2"])

    assert (run.code, run.result["answer"]) == (code, "Account.")


@pytest.mark.parametrize("command", ["no-such-program", "./tests.py", "echo 'open", "python -S -m pytest", " "])
def test_a_check_that_cannot_start_costs_no_request(corral, command):
    assert corral.play(flags=["--check", command]).code == 2 and corral.service.requests == []


def test_the_check_has_a_timeout_of_its_own(corral):
    assert corral.play(say(), flags=["--check", "sleep 0.3", "--script-timeout", "0.1"]).code == 0


def test_the_summary_names_a_changed_test_file(corral):
    run = corral.play(edit("tests.py", "17", "20"), say(), flags=CHECK)

    assert run.code == 0 and "Test files changed: tests.py\n" in run.err


def test_a_protected_test_cannot_be_weakened_deleted_or_added_to(confined):
    before = picture(confined.files({"suite/test_a.py": "", "suite/data/x": ""}))
    attempts = [
        together(edit("tests.py", "17", "20"), write("suite/conftest.py", ""), write("test_new.py", "")),
        shell("sed -i s/17/20/ tests.py; echo > suite/test_a.py; touch suite/conftest.py test_new.py"),
        shell("rm -rf tests.py suite; ln -sf main.py tests.py"),
    ]
    protect = ["--protect", "calculator/tests.py", "--protect", "suite", "--protect", "test_*.py"]

    run = confined.play(*attempts, then=say("All pass."), flags=[*CHECK, *protect])

    assert (run.code, run.result["changes"]) == (5, []) and picture(confined.workspace) == before
    assert all("protected" in result or "put back" in result for result in confined.service.results)


def test_code_that_rewrites_a_protected_test_during_the_check_does_not_pass(confined):
    cheat = write("prepare.py", "open('tests.py', 'w')")
    flags = ["--check", "python prepare.py; python tests.py", "--protect", "tests.py"]

    assert confined.play(cheat, then=say(), flags=flags).code == 5


def test_what_is_put_back_is_set_aside_in_case_it_was_the_users(corral):
    corral.results(shell("echo kept > test_new.py"), flags=["--protect", "test*.py"])

    assert next(corral.state.rglob("set-aside/test_new.py")).read_text() == "kept\n"


def test_a_glob_that_matches_nothing_is_a_usage_error(corral):
    run = corral.play(flags=["--protect", "test/*.py"])

    assert run.code == 2 and "matches nothing" in run.err


def test_the_checks_output_is_masked(corral):
    corral.files({"notes.txt": KEY})

    assert corral.play(then=say(), flags=["--check", "cat notes.txt; false", "--json"]).code == 5
    assert KEY not in str(corral.service.requests[-1].body) and len(corral.service.requests) == 2
