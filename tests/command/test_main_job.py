"""The tasks that a new user tries first, from the command line to the files."""

import re
import subprocess
import sys

from tests.support.marks import on_every_service
from tests.support.program import BUG, ROOT
from tests.support.script import call, edit, finish, say, together, write

RUN_TESTS = call("run_python_file", file_path="calculator/tests.py")


@on_every_service
def test_what_files_are_in_the_root(corral):
    run = corral.with_calculator().play(call("get_files_info"), say("Three."), prompt="what files are in the root?")

    assert (run.code, run.out) == (0, "Three.\n")
    assert re.fullmatch(r"→ get_files_info\nNo file has changed.\nTotal: 2 requests.*\n", run.err)
    assert [line.split()[0] for line in corral.service.results[0].splitlines()] == ["main.py", "pkg/", "tests.py"]


@on_every_service
def test_run_the_tests(corral):
    (result,) = corral.with_calculator().results(RUN_TESTS)

    assert result.startswith("Exit code 0")
    assert result.endswith("OK")


@on_every_service
def test_create_and_run_verbosely(corral):
    turn = together(write("hello.py", 'print("Hello World")\n'), call("run_python_file", file_path="hello.py"))
    run = corral.play(turn, say("It prints Hello World."), flags=["--verbose"], prompt="create hello.py")

    assert (run.code, run.out) == (0, "It prints Hello World.\n")
    assert (corral.workspace / "hello.py").read_text() == 'print("Hello World")\n'
    for expected in (
        "Prompt: create hello.py",
        "Request 2: 100 prompt (40 cached), 20 output, 7 thinking tokens",
        '→ run_python_file({"file_path": "hello.py"})',
        "  Exit code 0\n  Hello World",
        "Total: 2 requests, 200 prompt (80 cached), 40 output, 14 thinking tokens",
    ):
        assert expected in run.err


@on_every_service
def test_the_precedence_bug_takes_one_request_and_only_what_the_first_showed(corral):
    def mend(request):
        assert BUG[1] in request.texts[0]
        assert "python tests.py" in request.texts[0]
        return together(edit("pkg/calculator.py", BUG[1], BUG[0]), RUN_TESTS, finish("Fixed."))

    run = corral.with_calculator(buggy=True).play(mend, prompt="3 + 7 * 2 should not be 20; fix it")

    assert (run.code, run.out, len(corral.service.requests)) == (0, "Fixed.\n", 1)
    assert (corral.workspace / "pkg/calculator.py").read_text() == (ROOT / "calculator/pkg/calculator.py").read_text()
    assert "Changed 1 file, +1 -1:\n  modified pkg/calculator.py +1 -1\n" in run.err
    assert "Last test: python3 -- tests.py → exit code 0: OK\nTotal: " in run.err
    assert "\nUndo: " in run.err


def test_the_sample_project_calculates():
    def calculate(expression):
        command = [sys.executable, "-B", ROOT / "calculator/main.py", expression]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert calculate("3 + 5") == (0, '{"expression": "3 + 5", "result": 8}\n')
    assert calculate("1 / 0") == (1, "Error: division by zero\n")
