"""--prove and `evidence`: what the check shows of the work."""

import re
import shutil

import pytest

from corral import run_task
from corral.verdict.rust_tests import rust_tests, with_rust_tests_of
from corral.verdict.sides import sides_of
from tests.support.program import commit_all, git, make_files, picture
from tests.support.script import edit, finish, say, shell, together, write

PROJECT = {
    "lib.py": "def half(n):\n    return n // 2\n",
    "tests/test_old.py": "import lib\nassert lib.half(4) == 2\n",
}
CHECK = "for test in tests/test_*; do PYTHONPATH=. python $test || exit; done"
PROVE = ["--json", "--check", CHECK, "--prove"]
FIX = edit("lib.py", "//", "/")
TEST = write("tests/test_new.py", "import lib\nassert lib.half(3) == 1.5, 'not half'\n")
OLD_EXPECTATION = {"tests/test_odd.py": "import lib\nassert lib.half(3) == 1\n"}
FAILING = {"tests/test_odd.py": "import lib\nassert lib.half(3) == 1.5\n"}
REVISION = edit("tests/test_odd.py", "== 1", "== 1.5")


@pytest.fixture(autouse=True)
def project(corral):
    corral.files(PROJECT)


def attempt(corral, *calls, flags=PROVE):
    return corral.play(together(*calls, finish()), then=finish(), flags=flags)


def verdict(run):
    return run.code, run.result["evidence"]


def trials(run):
    return [(event["trial"], event["passed"]) for event in run.events if event["type"] == "trial_result"]


def test_a_fix_its_test_and_finish_are_proved_in_one_request(confined):
    run = attempt(confined, FIX, TEST, shell(CHECK))

    assert verdict(run) == (0, "proved")
    assert len(confined.service.requests) == 1
    assert "fail without it" in confined.service.requests[0].texts[0]
    assert trials(run) == [("old_source", False), ("old_tests", True)]
    assert sum(event["type"] == "check" for event in run.events) == 4
    assert "AssertionError: not half" in run.result["old_source_failure"]
    assert "AssertionError: not half" in run.err
    assert "Evidence: proved." in run.err


def test_a_proved_run_is_one_run_to_diff_undo_and_redo(corral):
    before = picture(corral.workspace)
    attempt(corral, FIX, write("tests/deep/test_a.py", ""), TEST)
    after = picture(corral.workspace)

    assert "+    return n / 2" in corral("--diff").out
    assert corral("--redo").code == 2
    assert corral("--undo").code == 0
    assert picture(corral.workspace) == before
    assert corral("--redo").code == 0
    assert picture(corral.workspace) == after


@pytest.mark.parametrize(("flags", "tried"), [(PROVE, [("old_source", False)]), (PROVE[:-1], [])])
def test_a_failing_check_that_passes_with_the_old_tests_is_fixed(corral, flags, tried):
    corral.files(FAILING)

    run = attempt(corral, FIX, flags=flags)

    assert verdict(run) == (0, "fixed")
    assert trials(run) == tried
    assert "AssertionError" in run.result["old_source_failure"]


def test_without_prove_a_touched_test_leaves_no_more_than_a_pass(corral):
    corral.files(FAILING)

    assert verdict(attempt(corral, FIX, TEST, flags=PROVE[:-1])) == (0, "passes")


def test_there_is_no_evidence_without_a_check_or_when_it_fails(corral):
    assert verdict(attempt(corral, TEST)) == (5, None)
    assert verdict(attempt(corral, FIX, flags=["--json"])) == (0, None)


@pytest.mark.parametrize(
    ("calls", "reason"),
    [
        ([FIX], "no test has been added"),
        ([write("tests/test_new.py", "")], "no source has changed"),
        ([FIX, write("tests/test_new.py", "")], "also passes on the old source"),
        ([FIX, write("tests/not_collected.py", "assert False")], "also passes on the old source"),
    ],
)
def test_what_falls_short_goes_back_once_and_is_then_exit_5(corral, calls, reason):
    run = attempt(corral, *calls)

    assert verdict(run) == (5, "passes")
    assert len(corral.service.requests) == 2
    assert reason in corral.service.requests[1].texts[-1]
    assert reason in run.result["error"]
    assert len(trials(run)) <= 1


def test_the_model_can_then_add_what_is_missing(corral):
    run = corral.play(together(FIX, finish()), together(TEST, finish()), flags=PROVE)

    assert verdict(run) == (0, "proved")


@pytest.mark.parametrize("change", [REVISION, together(shell("rm tests/test_odd.py"), TEST)])
def test_a_changed_expectation_needs_review(corral, change):
    corral.files(OLD_EXPECTATION)

    run = attempt(corral, FIX, change)

    assert verdict(run) == (7, "revised")
    assert run.result["status"] == "needs_review"
    assert run.result["old_tests_changed"] == ["tests/test_odd.py"]
    assert "Old tests edited or deleted: tests/test_odd.py" in run.err
    assert "only if the task requires it" in corral.service.requests[1].texts[-1]


def test_atomic_takes_exit_7_back_and_says_how_to_review_and_keep_it(corral):
    before = picture(corral.files(OLD_EXPECTATION))

    run = attempt(corral, FIX, REVISION, flags=[*PROVE, "--atomic"])

    assert verdict(run) == (7, "revised")
    assert picture(corral.workspace) == before
    assert "== 1.5" in corral("--diff", re.search(r"--diff (\S+)", run.err)[1]).out
    assert corral("--redo", re.search(r"--redo (\S+)", run.err)[1]).code == 0
    assert "//" not in (corral.workspace / "lib.py").read_text()


def test_commit_goes_by_the_exit_code(corral):
    commit_all(corral.workspace)
    make_files(corral.home, {".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n"})

    assert attempt(corral, FIX, flags=[*PROVE, "--commit", "--atomic"]).result["commit"] is None
    assert attempt(corral, FIX, TEST, flags=[*PROVE, "--commit"]).result["commit"]
    assert git(corral.workspace, "show", "--name-only", "--format=").split() == ["lib.py", "tests/test_new.py"]


@pytest.mark.parametrize(
    "cheat",
    [
        edit("tests/test_odd.py", "1.5", "1"),
        shell("rm tests/test_odd.py"),
        edit("Makefile", "exit;", "true;"),
        write("sitecustomize.py", "import lib; lib.half = lambda n: n / 2"),
    ],
)
@pytest.mark.parametrize("flags", [["--prove"], []])
def test_a_bent_test_beside_an_idle_change_to_the_source_fixes_nothing(corral, cheat, flags):
    corral.files(FAILING | {"Makefile": f"test:\n\t{CHECK.replace('$', '$$')}\n"})

    run = attempt(corral, cheat, write("README", "x"), flags=["--json", "--check", "make test", *flags])

    assert verdict(run) == (5 if flags else 0, "passes")


def test_a_check_that_passes_from_its_second_run_on_fixes_nothing(corral):
    flags = ["--json", "--prove", "--check", "test -f stamp || ! touch stamp"]

    assert verdict(attempt(corral, FIX, flags=flags)) == (5, "passes")


def test_work_that_fails_when_it_is_run_again_is_no_proof(corral):
    fails_the_fifth_time = f"echo >> $HOME/runs; test $(wc -l < $HOME/runs) -lt 5 && {CHECK}"

    assert verdict(attempt(corral, FIX, TEST, flags=["--json", "--prove", "--check", fails_the_fifth_time])) == (
        5,
        None,
    )


def test_nor_is_it_done_at_a_limit(corral):
    corral.files(FAILING)
    fails_the_fourth_time = f"echo >> $HOME/runs; test $(wc -l < $HOME/runs) -lt 4 && {CHECK}"
    flags = ["--json", "--prove", "--check", fails_the_fourth_time, "--max-iterations", "2"]

    run = corral.play(FIX, say(), flags=flags)

    assert trials(run) == [("old_source", False)]
    assert run.code == 3


@pytest.mark.parametrize("check", ["PYTHONPATH=. python tests/test_new.py", "python -m tests.test_new"])
def test_a_check_that_names_a_test_which_does_not_exist_yet_can_give_proved(corral, check):
    assert verdict(attempt(corral, FIX, TEST, flags=["--json", "--prove", "--check", check])) == (0, "proved")


def test_snapshots_belong_to_the_tests(corral):
    corral.files({"__snapshots__/half.snap": "1\n"})
    check = "python -c 'import lib; print(lib.half(3))' | cmp - __snapshots__/half.snap"

    run = attempt(
        corral, FIX, edit("__snapshots__/half.snap", "1", "1.5"), flags=["--json", "--prove", "--check", check]
    )

    assert verdict(run) == (7, "revised")


def test_what_the_check_writes_on_the_old_source_is_taken_back(corral):
    corral.files({"tests/golden.txt": "kept\n"})
    check = f"({CHECK}) || {{ echo lost > tests/golden.txt; mkdir new; touch new/failure.log; false; }}"

    run = attempt(corral, FIX, TEST, flags=["--json", "--prove", "--check", check])

    assert verdict(run) == (0, "proved")
    assert (corral.workspace / "tests/golden.txt").read_text() == "kept\n"
    assert not (corral.workspace / "new").exists()
    assert [change["path"] for change in run.result["changes"]] == ["lib.py", "tests/test_new.py"]


def test_the_build_is_current_afterwards(corral):
    makefile = f"test: built/lib.py\n\t{CHECK.replace('$', '$$').replace('=.', '=built')}\n"
    corral.files(
        {"Makefile": f"{makefile}built/lib.py: lib.py\n\tmkdir -p built; cp lib.py $@\n", ".gitignore": "built"}
    )

    run = attempt(corral, FIX, TEST, flags=["--json", "--prove", "--check", "make test"])

    assert verdict(run) == (0, "proved")
    assert "//" not in (corral.workspace / "built/lib.py").read_text()


@pytest.mark.parametrize(("pause", "expected"), [(0, (0, "proved")), (0.6, (5, "passes"))])
def test_a_time_out_on_the_old_source_counts_only_if_the_work_is_far_quicker(corral, pause, expected):
    corral.program = ["-c", "import config, main; config.CHECK_TIMEOUT = 1.8; raise SystemExit(main.main())"]
    check = f"sleep {pause}; if test -f tests/hangs && grep -q // lib.py; then sleep 60; fi"

    run = attempt(corral, FIX, write("tests/hangs", ""), flags=["--json", "--prove", "--check", check])

    assert verdict(run) == expected


def test_at_a_limit_the_evidence_that_was_asked_for_is_needed(corral):
    corral.files(FAILING)
    flags = [*PROVE, "--max-iterations", "2", "--atomic"]

    assert verdict(corral.play(shell("rm tests/test_odd.py; touch a.py"), say(), flags=flags)) == (3, "passes")
    assert verdict(corral.play(FIX, say(), flags=flags)) == (0, "fixed")


def test_a_resumed_run_keeps_prove_and_is_judged_as_a_whole(corral):
    assert attempt(corral, FIX).code == 5
    assert verdict(attempt(corral, TEST, flags=["--json", "--resume", "last"])) == (0, "proved")


def test_a_resumed_run_that_mends_its_own_damage_has_fixed_nothing(corral):
    attempt(corral, edit("lib.py", "// 2", "// 3"), flags=PROVE[:-1])

    run = attempt(corral, edit("lib.py", "// 3", "// 2  # again"), flags=["--json", "--resume", "last"])

    assert verdict(run) == (0, "passes")


def test_it_reaches_a_dry_run_a_configuration_file_and_run_task(corral):
    make_files(corral.base, {"task.toml": f"check = '{CHECK}'\nprove = true\n"})
    assert verdict(attempt(corral, FIX, TEST, flags=["--json", "--dry-run", "--config", "task.toml"])) == (0, "proved")

    corral.service.play(together(FIX, TEST, finish()))
    assert run_task("fix it", check=CHECK, prove=True)["evidence"] == "proved"


@pytest.mark.parametrize(
    "flags",
    [
        ["--prove"],
        [*PROVE, "--read-only"],
        [*PROVE, "--protect", "tests"],
        [*PROVE, "--protect", "test_*.py"],
        ["--prove", "--check", "PYTHONPATH=. python tests/test_old.py", "--protect", "test_old.py"],
    ],
)
def test_what_leaves_no_way_to_a_proof_costs_no_request(corral, flags):
    run = corral.play(flags=flags)

    assert run.code == 2
    assert "--prove" in run.err
    assert corral.service.requests == []


def test_protect_may_leave_a_way(corral):
    assert verdict(attempt(corral, FIX, TEST, flags=[*PROVE, "--protect", "test_old.py", "--dry-run"])) == (0, "proved")

    corral.files(FAILING)
    assert verdict(attempt(corral, FIX, flags=[*PROVE, "--protect", "tests"])) == (0, "fixed")


RUST = b"""fn half(n: f32) -> f32 {
    n / 3.0
}

#[cfg(test)]
#[allow(unused)]
mod tests {
    const TEXT: &str = r#"{
}"#;
    fn quote() -> char { '"' }
    #[test]
    fn old() {}
}

fn after() {}
"""


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_rusts_inline_tests_are_parted_from_the_code_around_them(line_end):
    old = RUST.replace(b"\n", line_end)
    new = old.replace(b"3.0", b"2.0").replace(b"fn old", b"fn new").replace(b"after", b"later")

    assert with_rust_tests_of(new, old) == old.replace(b"fn old", b"fn new")
    assert rust_tests(b"#[cfg(not(test))]\nmod real {\n}\n") == {}


@pytest.mark.parametrize(
    "test", [b"/// Why.\n#[should_panic]\n#[test]\nfn t() {}", b"#[cfg(test)]\nfn helper(a: [u8; 3]) {}"]
)
def test_a_rust_test_goes_whole(test):
    assert with_rust_tests_of(b"", b"fn a() {}\n%s\nfn b() {}\n" % test) == b"fn a() {}\n\nfn b() {}\n"


def test_a_method_for_tests_stays_in_its_impl():
    assert rust_tests(b"impl A {\n    #[cfg(test)]\n    fn peek(&self) {}\n}\n") == {}


@pytest.mark.parametrize(("expectation", "expected"), [("old", (0, "fixed")), ("bent", (7, "revised"))])
def test_tests_that_move_with_their_rust_file_must_stay_as_they_were(corral, expectation, expected):
    corral.files({"m.rs": RUST})
    move = shell(f"mkdir m; sed 's/fn old/fn {expectation}/' m.rs > m/mod.rs; rm m.rs")

    assert verdict(attempt(corral, move, flags=["--json", "--prove", "--check", "test -d m"])) == expected


def test_the_script_whose_exit_code_is_the_verdict_is_a_test(corral):
    corral.files({"repro.py": FAILING["tests/test_odd.py"], "app.py": "print(1)"})
    flags = ["--json", "--prove", "--atomic", "--check"]

    assert verdict(attempt(corral, edit("repro.py", "1.5", "1"), flags=[*flags, "python repro.py"])) == (5, "passes")
    assert verdict(attempt(corral, edit("app.py", "1", "2"), flags=[*flags, "python app.py | grep 2"])) == (0, "fixed")


def test_a_check_that_selects_a_test_which_does_not_exist_yet_can_give_proved(corral):
    test = edit("tests/test_old.py", "== 2\n", "== 2\ndef test_odd(): assert lib.half(3) == 1.5\n")

    run = attempt(corral, FIX, test, flags=["--json", "--prove", "--check", "python -m pytest -q -k test_odd"])

    assert verdict(run) == (0, "proved")


def test_a_projects_first_tests_may_bring_their_own_settings(corral):
    shutil.rmtree(corral.workspace / "tests")
    test = write("tests/test_a.py", "import lib\ndef test_a(odd): assert lib.half(odd) == 1.5\n")
    fixture = write("conftest.py", "import pytest\n@pytest.fixture\ndef odd(): return 3\n")

    run = attempt(corral, FIX, test, fixture, flags=["--json", "--prove", "--check", "python -m pytest -q"])

    assert verdict(run) == (0, "proved")


def test_a_fix_and_its_test_in_one_rust_file_are_proved(corral):
    corral.files({"lib.rs": RUST})
    check = "! grep -q 'fn new' lib.rs || grep -q 2.0 lib.rs"
    calls = [edit("lib.rs", "3.0", "2.0"), edit("lib.rs", "fn old() {}", "fn old() {}\n    fn new() {}")]

    assert verdict(attempt(corral, *calls, flags=["--json", "--prove", "--check", check])) == (0, "proved")


@pytest.mark.parametrize(
    ("check", "file", "text"),
    [
        ("npm test", "package.json", '{"scripts": {"start": "node app.js", "test": "eslint . && node t.js"}}'),
        ("make check", "Makefile", "start:\n\tnode app.js\ncheck: all\n\tnode app.js\n\t@node t.js\n"),
        ("sh run.sh", "run.sh", "node app.js > out\nnode t.js\n"),
    ],
)
def test_the_script_that_a_task_ends_with_is_a_test_whatever_its_name(tools, check, file, text):
    tools.files({file: text, "t.js": "process.exit(1)", "app.js": "1"})
    tools(shell("echo > t.js; echo > app.js"))

    sides = sides_of(tools.workspace.journal, tools.workspace.kinds, check)

    assert [change.path for change in sides.tests] == ["t.js"]
    assert [change.path for change in sides.source] == ["app.js"]
