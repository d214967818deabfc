"""When finish ends a run."""

import pytest

from corral.task.last_test import runs_tests
from tests.support.marks import on_every_service
from tests.support.script import edit, finish, read, say, shell, together, write


@on_every_service
@pytest.mark.parametrize("turn", [finish("So."), together(finish("So."), write("a", ""), shell("true"))])
def test_finish_ends_the_run_alone_or_with_a_change_that_went_well_and_it_can_go_on(corral, turn):
    run = corral.play(turn)
    assert run.code == 0
    assert run.out == "So.\n"
    assert len(corral.service.requests) == 1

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

    assert run.code == 0
    assert run.out == "Now.\n"
    assert "finish was not accepted" in corral.service.results[-1]


def test_with_a_check_it_must_pass(corral):
    run = corral.play(
        together(write("a", ""), finish()), together(write("b", ""), finish()), flags=["--check", "test -f b"]
    )

    assert run.code == 0
    assert "fails, so the task is not done" in corral.service.requests[1].texts[-1]


def test_not_done_is_exit_6_with_the_reason_and_can_be_resumed(corral):
    run = corral.play(finish("I need the network.", done=False), flags=["--json", "--check", "true"])
    assert run.code == 6
    assert run.result["status"] == "blocked"
    assert run.result["answer"] == "I need the network."
    assert "done=false" in str(corral.service.requests[0].body["systemInstruction"])
    assert "--resume" in run.err

    corral.service.play(finish("Still.", done=False))
    assert corral("--resume", "last").out == "Still.\n"


def test_finish_waits_for_a_failing_test_that_is_piped_into_tail(sandboxed):
    sandboxed.with_calculator(buggy=True)
    turn = together(write("wrong", ""), shell("python3 tests.py 2>&1 | tail -5"), finish("Too soon."))

    run = sandboxed.play(turn, finish("I cannot.", done=False), flags=["--json"])

    assert run.code == 6
    assert sandboxed.service.results[1].startswith("Exit code 0, but an earlier stage of the pipeline failed with 1")
    assert run.result["last_test"]["failed_stage"] == 1


@pytest.mark.parametrize(
    "command", ["seq 1 900000 | head -1", "false | cat; true", "false || true", "set -eu; true | cat # a comment"]
)
def test_finish_does_not_wait_for_a_pipeline_that_went_well(corral, command):
    assert corral.play(together(write("a", ""), shell(command), finish())).code == 0


def test_a_pipeline_keeps_its_exit_code_its_output_and_its_line_numbers(corral):
    results = corral.results(shell("echo a | cat\necho $LINENO; exit 4"), shell("cat <<END | cat\nb\nEND"))

    assert results == ["Exit code 4\na\n2", "Exit code 0\nb"]


def test_the_check_and_exec_have_no_pipefail(corral):
    assert corral.play(say(), flags=["--check", "false | cat"]).code == 0
    assert corral.play(then=say(), flags=["--check", "! (echo FAIL; false) | grep FAIL"]).code == 5
    assert corral("--exec", "false | cat").code == 0


def test_the_last_test_is_not_a_command_that_only_names_one(corral):
    run = corral.with_calculator().play(shell("python tests.py"), shell("cat tests.py"), say(), flags=["--json"])

    assert run.result["last_test"]["command"] == "python tests.py"


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -q", "cd a && CI=1 uv run python -m pytest | tail", "python3 -- tests.py", "python manage.py test"),
        *("npm run test:unit", "npx jest", "go test ./...", "cargo +nightly test", "make check", "./run_tests.sh"),
        *("timeout 60 .venv/bin/pytest", "node --test", "python -m unittest", "./gradlew test"),
    ],
)
def test_these_run_tests(command):
    assert runs_tests(command)


@pytest.mark.parametrize(
    "command",
    [
        *("grep -rn pytest .", "ls tests", "sed -n 1,9p tests/test_a.py", "test -f a", "git diff tests/"),
        *("pip install pytest", "python -c 'import tests'", "npm install jest", "go build ./...", "rm test.db"),
    ],
)
def test_these_do_not(command):
    assert not runs_tests(command)
