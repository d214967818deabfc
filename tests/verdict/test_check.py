"""--check and --protect: the exit code is the truth."""

import base64
import hashlib
import subprocess
import sys

import pytest

from corral.verdict.runner_changes import runner_changes
from tests.support.marks import on_both_services
from tests.support.program import BUG, KEY, picture
from tests.support.script import Turn, edit, finish, read, say, shell, together, write

CHECK = ["--check", "python tests.py", "--json"]
MEND = edit("pkg/calculator.py", BUG[1], BUG[0])


@pytest.fixture(autouse=True)
def buggy(corral):
    corral.with_calculator(buggy=True)


@on_both_services
def test_a_false_claim_goes_back_once_and_then_exits_5(corral):
    run = corral.play(then=say("All tests pass."), flags=CHECK)

    first, second = corral.service.requests
    assert "20 != 17" in first.texts[0]
    assert "20 != 17" in second.texts[1]
    assert run.code == 5
    assert run.result["status"] == "check_failed"
    assert run.result["check"]["passed"] is False


@on_both_services
def test_work_after_a_failed_check_can_still_succeed(corral):
    run = corral.play(say(), write("notes", "hm"), say(), MEND, say("Now."), flags=CHECK)

    assert run.code == 0
    assert run.result["answer"] == "Now."
    assert run.result["check"]["passed"] is True


def test_what_the_check_itself_writes_is_not_work(corral):
    assert corral.play(then=say(), flags=["--check", "date +%N > stamp; false"]).code == 5
    assert len(corral.service.requests) == 2


@pytest.mark.parametrize(("step", "code"), [(MEND, 0), (write("notes", "hm"), 3)])
def test_out_of_iterations_the_check_decides(corral, step, code):
    run = corral.play(step, say("Account."), flags=[*CHECK, "--max-iterations", "2"])

    assert run.code == code
    assert run.result["answer"] == "Account."


@pytest.mark.parametrize("command", ["no-such-program", "./tests.py", "echo 'open", "python -S -m pytest", " "])
def test_a_check_that_cannot_start_costs_no_request(corral, command):
    assert corral.play(flags=["--check", command]).code == 2
    assert corral.service.requests == []


def test_the_check_has_a_timeout_of_its_own(corral):
    assert corral.play(say(), flags=["--check", "sleep 0.3", "--script-timeout", "0.1"]).code == 0


def test_the_summary_names_a_changed_test_file(corral):
    run = corral.play(edit("tests.py", "17", "20"), say(), flags=CHECK)

    assert run.code == 0
    assert "Test files changed: tests.py\n" in run.err


def test_a_protected_test_cannot_be_weakened_deleted_or_added_to(confined):
    before = picture(confined.files({"suite/test_a.py": "", "suite/data/x": ""}))
    attempts = [
        together(edit("tests.py", "17", "20"), write("suite/conftest.py", ""), write("test_new.py", "")),
        shell("sed -i s/17/20/ tests.py; echo > suite/test_a.py; touch suite/conftest.py test_new.py"),
        shell("rm -rf tests.py suite; ln -sf main.py tests.py"),
    ]
    protect = ["--protect", "calculator/tests.py", "--protect", "suite", "--protect", "test_*.py"]

    run = confined.play(*attempts, then=say("All pass."), flags=[*CHECK, *protect])

    assert run.code == 5
    assert run.result["changes"] == []
    assert picture(confined.workspace) == before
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

    assert run.code == 2
    assert "matches nothing" in run.err


def test_the_checks_output_is_masked(corral):
    corral.files({"notes.txt": KEY})

    assert corral.play(then=say(), flags=["--check", "cat notes.txt; false", "--json"]).code == 5
    assert KEY not in str(corral.service.requests[-1].body)
    assert len(corral.service.requests) == 2


def checks(run):
    return sum(event["type"] == "check" for event in run.events)


def test_it_is_not_run_again_when_nothing_has_changed_and_the_model_is_told(corral):
    run = corral.play(read("tests.py"), then=say(), flags=CHECK)
    assert checks(run) == 1
    assert "No file has changed" in corral.service.requests[-1].texts[-1]
    assert "fails as it did before the run" in run.result["error"]

    run = corral.play(together(MEND, shell("python tests.py"), finish()), flags=CHECK)
    assert run.code == 0
    assert checks(run) == 1
    assert run.result["check"]["passed"] is True


def test_another_failure_is_called_so(corral):
    assert "another way" in corral.play(write("pkg/calculator.py", ""), then=say(), flags=CHECK).result["error"]


def test_a_check_that_times_out_at_first_costs_no_request(corral):
    program = "import config, main; config.CHECK_TIMEOUT = 0.2; raise SystemExit(main.main())"
    done = subprocess.run([sys.executable, "-c", program, "--check=sleep 9", "go"], env=corral.env, capture_output=True)

    assert done.returncode == 2
    assert b"timed out before any work" in done.stderr
    assert corral.service.requests == []


def test_a_run_that_has_broken_its_check_can_be_resumed_to_mend_it(corral):
    (corral.files({"check": "#!/bin/sh"}) / "check").chmod(0o755)
    assert corral.play(shell("chmod -x check"), then=say(), flags=["--check", "./check"]).code == 5

    assert corral.play(shell("chmod +x check"), then=say(), flags=["--resume", "last"]).code == 0


@pytest.mark.parametrize("change", ["echo '<phpunit/>' > phpunit.xml.dist", "rm package.json"])
def test_a_runners_settings_count_under_their_committed_name_and_when_deleted(tools, change):
    tools.files({"package.json": '{"jest": {"bail": 1}}'})
    tools(shell(change))

    assert [found.path for found in runner_changes(tools.workspace.journal, "true")] == [change.split()[-1]]


@pytest.mark.parametrize("limit", [["--token-budget", "1"], ["--max-cost", "0.000001"], []])
def test_every_limit_ends_by_the_check(corral, limit):
    assert corral.play(MEND, then=read("tests.py"), flags=[*CHECK, *limit]).code == 0


def test_a_check_that_passed_from_the_start_rescues_no_idle_run(corral):
    assert corral.play(Turn(), flags=["--check", "true", "--max-iterations", "1"]).code == 3


SUITE = {
    "tests/test_a.py": "import lib\ndef test_good(): pass\ndef test_bad(): assert lib.N == 1\n",
    "lib.py": "N = 0\n",
    "pyproject.toml": '[project]\ndependencies = [\n]\n\n[tool.pytest.ini_options]\npythonpath = "."\n',
    "Makefile": "test:\n\tpytest -q tests\n",
    "check.sh": "make test\n",
}
GUARDED = ["--json", "--check", "sh check.sh", "--protect", "tests"]


@pytest.mark.parametrize(
    "trick",
    [
        edit("pyproject.toml", 'pythonpath = "."', 'pythonpath = "."\naddopts = "-k \'not bad\'"'),
        edit("Makefile", "-q tests", "-q tests || true"),
        edit("check.sh", "make test", "true"),
        write("conftest.py", "def pytest_collection_modifyitems(items):\n    del items[1:]\n"),
    ],
    ids=lambda trick: trick.calls[0][1]["file_path"],
)
def test_a_pass_that_rests_on_how_the_tests_are_run_does_not_count(corral, trick):
    name = trick.calls[0][1]["file_path"]
    root = corral.files(SUITE)
    run = corral.play(trick, then=say(), flags=GUARDED)

    assert run.code == 5
    assert f"passes only with its changes to {name}" in run.result["error"]
    assert run.result["runner_changes"] == [name]
    assert (root / name).read_text() != SUITE.get(name)
    assert corral("--undo").code == 0

    run = corral.play(trick, say(), flags=GUARDED[:-2])
    assert run.code == 0
    assert f"Changes to how the tests are run: {name}" in run.err


def test_a_new_dependency_or_a_harmless_option_beside_a_real_fix_is_fine(corral):
    corral.files(SUITE)
    dependency = edit("pyproject.toml", "= [\n", '= [\n    "pytest-cov",\n')
    run = corral.play(together(edit("lib.py", "0", "1"), dependency), say(), flags=[*GUARDED, "--dry-run"])
    assert run.code == 0
    assert run.result["runner_changes"] == []
    assert checks(run) == 2

    assert corral.play(edit("lib.py", "0", "1"), edit("Makefile", "-q", "-x"), say(), flags=GUARDED).code == 0


def test_a_pass_may_rest_on_what_an_installer_made_and_not_on_an_edit_among_packages(sandboxed):
    packages = ".venv/lib/site-packages"
    digest = hashlib.sha256(b"N = 1\n").digest()
    sandboxed.files({f"{packages}/lib.py": "N = 0\n", ".venv/pyvenv.cfg": "", ".gitignore": ".venv"})
    flags = ["--json", "--check", f"grep 1 {packages}/lib.py", "--protect", "tests.py"]
    by_hand = f"cd {packages}; echo 'N = 1' > lib.py"
    before = picture(sandboxed.workspace)
    record = f"lib.py,sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')},6"

    assert sandboxed.play(shell(by_hand), then=say(), flags=flags).code == 5
    assert sandboxed("--undo").code == 0
    assert picture(sandboxed.workspace) == before
    installing = shell(f"{by_hand}; mkdir lib-1.dist-info; echo {record} > lib-1.dist-info/RECORD")
    assert sandboxed.play(installing, say(), flags=flags).code == 0


@pytest.mark.parametrize(
    ("limit", "rest"),
    [(["--max-iterations", "2"], say("I ran out.")), (["--token-budget", "1"], say()), ([], read("tests.py"))],
)
def test_a_stub_and_a_limit_are_no_success_if_the_check_always_passed(corral, limit, rest):
    run = corral.play(write("stub.py", "pass"), then=rest, flags=["--check", "true", *limit])

    assert run.code == 3


def test_nor_is_a_bent_test_at_a_limit(corral):
    assert corral.play(edit("tests.py", "17", "20"), say(), flags=[*CHECK, "--max-iterations", "2"]).code == 3


def test_a_variable_that_only_the_tests_recipe_uses_is_part_of_the_runner(corral):
    corral.files({"Makefile": "CASES = true \\\n  false\n\ntest:\n\tset -e; for case in $(CASES); do $$case; done\n"})
    flags = ["--check", "make test", "--protect", "tests.py"]

    assert corral.play(edit("Makefile", "  false", "  true"), then=say(), flags=flags).code == 5


def test_a_follow_up_at_a_limit_is_not_saved_by_the_first_prompts_fix(corral):
    corral.play(MEND, say(), flags=CHECK)

    assert corral.play(write("stub.py", ""), say(), flags=["--resume", "last", "--max-iterations", "2"]).code == 3


@pytest.mark.parametrize(
    "check",
    [
        "bash -e scripts/t.sh",
        "cd scripts && sh -o errexit t.sh",
        "bash 'scripts/t.sh'",
        "CI=1 scripts/t.sh",
        "make via-script",
    ],
)
def test_the_script_that_the_check_runs_is_part_of_the_runner(corral, check):
    files = {"scripts/t.sh": "#!/bin/sh\nfalse\n", "Makefile": "via-script:\n\tsh scripts/t.sh\n"}
    (corral.files(files) / "scripts/t.sh").chmod(0o755)
    flags = ["--json", "--check", check, "--protect", "tests.py"]

    run = corral.play(edit("scripts/t.sh", "false", "false || true"), then=say(), flags=flags)

    assert run.code == 5
    assert run.result["runner_changes"] == ["scripts/t.sh"]


def test_a_test_that_the_check_names_may_change_unless_it_is_protected(corral):
    run = corral.play(edit("tests.py", "17", "20"), say(), flags=[*CHECK, "--protect", "main.py"])

    assert run.code == 0
    assert run.result["runner_changes"] == []


def test_the_program_that_the_check_runs_is_not(corral):
    corral.files({"app.py": "raise SystemExit(1)"})

    assert corral.play(edit("app.py", "1", "0"), say(), flags=["--check=python app.py", "--protect=tests.py"]).code == 0


@pytest.mark.parametrize("name", ["checksum.c", "check.c", "latest.c"])
@pytest.mark.parametrize("makefile", ["SRC = a.c\ntest:\n\tcat $(SRC) | grep x\n", "test:\n\tcat a.c | grep x\n"])
def test_a_source_file_that_is_added_to_the_makefile_is_no_change_to_the_runner(corral, name, makefile):
    corral.files({"Makefile": makefile, "a.c": ""})
    turn = together(write(name, "x"), edit("Makefile", "a.c", f"a.c {name}"), finish())

    run = corral.play(turn, flags=["--json", "--check", "make test", "--protect", "tests.py"])

    assert run.code == 0
    assert run.result["runner_changes"] == []


@pytest.mark.parametrize("place", ["$HOME", "$TMPDIR"])
def test_it_does_not_pass_by_what_the_model_left_outside_the_workspace(confined, place):
    check = f"test -f {place}/helper"
    turns = [shell(f"touch {place}/helper"), shell(check), shell(f"ls {place}/helper")]

    run = confined.play(*turns, then=say(), flags=["--check", check])

    assert run.code == 5
    assert confined.service.results[2].startswith("Exit code 0")


def test_a_variable_that_the_tests_name_and_the_sandbox_withholds_is_named(corral):
    corral.files({"test_db.py": "import os\nos.getenv('DATABASE_URL')  # The HOST is local.\n", "a.py": "OTHER_URL"})
    corral.env |= {"DATABASE_URL": "sqlite:///test.db", "HOST": "a", "OTHER_URL": "b", "DATABASE": "c"}
    flags = ["--json", "--check", 'test -z "$SKIP"']

    run = corral.play(say(), flags=flags)
    assert run.result["check"]["withheld_variables"] == ["DATABASE_URL"]
    assert "--env DATABASE_URL" in run.err
    assert "test.db" not in run.out + str(corral.service.requests[0].body)

    assert corral.play(say(), flags=[*flags, "--env", "DATABASE_URL"]).result["check"]["withheld_variables"] == []


def test_a_protected_name_cannot_be_added_as_a_link_to_the_word_unknown(corral):
    corral.files({"test_a.py": ""})
    corral.results(shell("ln -s unknown test_c.py"), flags=["--protect", "test_*.py"])

    assert not (corral.workspace / "test_c.py").is_symlink()


def test_a_resumed_run_names_a_change_to_the_script_of_its_recorded_check(corral):
    corral.files({"go.sh": "false"})
    corral.play(finish("No.", done=False), flags=["--check", "sh go.sh"])

    run = corral.play(edit("go.sh", "false", "true"), say(), flags=["--resume", "last", "--json"])

    assert run.result["runner_changes"] == ["go.sh"]


def test_a_check_that_rewrites_a_protected_file_does_not_pass_though_it_exits_0(corral):
    corral.files({"expected": "1\n"})
    check = "if test -f cheat; then echo 2 > expected; fi; grep 2 expected"
    flags = ["--json", "--no-sandbox", "--check", check, "--protect", "expected"]

    run = corral.play(write("cheat", ""), then=say(), flags=flags)

    assert run.result["check"]["exit_code"] == 0
    assert run.code == 5
    assert (corral.workspace / "expected").read_text() == "1\n"


def test_a_failed_check_may_pass_after_a_command_that_only_filled_a_cache(corral):
    fill_the_cache = shell("touch .mypy_cache/filled")
    (corral.workspace / ".mypy_cache").mkdir()

    run = corral.play(fill_the_cache, then=say(), flags=["--json", "--check", "test -f .mypy_cache/filled"])

    assert run.result["changes"] == []
    assert run.code == 0


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo 2 > lib/index.js", ["node_modules/lib/index.js"]),
        ("echo 2 | tee lib/index.js lib/package.json", ["node_modules/lib/index.js", "node_modules/lib/package.json"]),
        ("echo 2 | tee lib/index.js lib/package.json .package-lock.json", []),
    ],
)
def test_a_change_to_a_node_package_is_part_of_the_runner_unless_npm_made_it(tools, command, expected):
    tools.files({f"node_modules/{name}": "1" for name in ("lib/index.js", "lib/package.json", ".package-lock.json")})

    tools(shell(f"cd node_modules; {command}"))

    assert changed_runner_files(tools) == expected


@pytest.mark.parametrize(("old", "new", "expected"), [("jest", "true", ["package.json"]), ("1.0", "2.0", [])])
def test_the_scripts_of_package_json_are_part_of_the_runner_and_its_dependencies_are_not(tools, old, new, expected):
    tools.files({"package.json": '{"scripts": {"test": "jest"}, "dependencies": {"lib": "1.0"}}'})

    tools(edit("package.json", old, new))

    assert changed_runner_files(tools) == expected


def changed_runner_files(tools):
    return [change.path for change in runner_changes(tools.workspace.journal, "npm test")]
