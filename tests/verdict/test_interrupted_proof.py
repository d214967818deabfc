"""A proof swaps files. However it ends, the work is back afterwards, and so is whatever the user wrote."""

import itertools
import signal
import time
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.task.past_runs import list_runs, undo_run
from corral.verdict.check import Check
from corral.verdict.proof import Proof
from tests.conftest import Bench
from tests.support.faults import with_fault
from tests.support.program import make_files, picture, wait_until
from tests.support.script import edit, finish, shell, together, write

BEFORE = {"lib.txt": "top\n\nbroken\n\nend\n", "old/gone.txt": "gone", "tests/a": "old test", "tests/golden": "kept"}
WORK = [edit("lib.txt", "broken", "mended"), write("new/deep/b.txt", "b"), write("tests/b", ""), shell("rm -r old")]
FAILS = "test -f tests/b && grep -q broken lib.txt"
CHECK = f"if {FAILS}; then echo x > tests/golden; touch litter; false; fi"
rounds = itertools.count()


@settings(max_examples=40)
@given(st.integers(0, 260), st.integers(0, 60))
def test_a_kill_at_any_point_of_a_proof_loses_neither_the_work_nor_the_undo(base, first_kill, second_kill):
    root = make_files(base / f"round{next(rounds)}", BEFORE)
    before = picture(root)

    def prove(start_counting):
        with ExitStack() as held:
            tools = Bench(root, held, check=CHECK, sandboxed=False)
            proof = Proof(Check(CHECK, 30, False, tools.workspace, id), tools.workspace, True, None)
            proof.start()
            for step in WORK:
                tools(step)
            proof.check.run_if_stale()
            (base / "work").write_text(repr(sorted(picture(root).items())))
            start_counting()
            assert proof.attempt().evidence == "proved"

    def look(start_counting):
        start_counting()
        list_runs(root, id)

    with_fault(prove, "kill", first_kill)
    with_fault(look, "kill", second_kill)
    list_runs(root, id)

    assert repr(sorted(picture(root).items())) == (base / "work").read_text()
    assert undo_run(root, True, False, id).ending.exit_code == 0
    assert picture(root) == before


def paused_on_the_old_source(corral):
    corral.files(BEFORE | {".gitignore": "paused\ngo\n*.log\n"})
    corral.service.play(together(*WORK, finish()))
    check = f"if {FAILS}; then touch paused; until test -f go; do sleep 0.02; done; false; fi"
    process = corral.start("--check", check, "--prove", "go")
    wait_until((corral.workspace / "paused").exists)
    return process


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_signal_the_work_is_put_back(sandboxed, number):
    process = paused_on_the_old_source(sandboxed)
    process.send_signal(number)
    sandboxed.finish(process)

    assert ("work is put back" in sandboxed("--runs").err) == (number == signal.SIGKILL)
    assert (sandboxed.workspace / "lib.txt").read_text() == "top\n\nmended\n\nend\n"
    assert (sandboxed.workspace / "new/deep/b.txt").exists()


def edit_during_a_proof(corral, text, is_killed):
    """Returns what Corral said."""
    process = paused_on_the_old_source(corral)
    if is_killed:
        process.kill()
        corral.finish(process)
        time.sleep(0.3)
    corral.files({"lib.txt": text, "go": ""})
    return corral("--runs").err if is_killed else corral.finish(process).err


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_users_edit_is_merged(corral, is_killed):
    said = edit_during_a_proof(corral, "mine\n\nbroken\n\nend\n", is_killed)

    assert (corral.workspace / "lib.txt").read_text() == "mine\n\nmended\n\nend\n"
    assert "kept in lib.txt" in said
    assert corral("--undo").code == 0
    assert (corral.workspace / "lib.txt").read_text() == "mine\n\nbroken\n\nend\n"


@pytest.mark.parametrize("is_killed", [False, True])
def test_or_left_and_named(corral, is_killed):
    said = edit_during_a_proof(corral, "top\n\nmine\n\nend\n", is_killed)

    assert (corral.workspace / "lib.txt").read_text() == "top\n\nmine\n\nend\n"
    assert "You edited lib.txt" in said
    assert "mended" in next(corral.state.rglob("set-aside/lib.txt")).read_text()
    assert (corral.workspace / "new/deep/b.txt").exists()


def test_an_ignored_file_that_a_server_writes_to_meanwhile_is_left_to_it(corral):
    with (corral.workspace / "server.log").open("a", buffering=1) as log:
        process = paused_on_the_old_source(corral)
        log.write("during\n")
        corral.files({"go": ""})
        assert corral.finish(process).code == 0
        log.write("after\n")

    assert (corral.workspace / "server.log").read_text() == "during\nafter\n"
