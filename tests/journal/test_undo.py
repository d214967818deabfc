"""Undo cannot do harm, and redo brings back what it took."""

import itertools
import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.errors import Refusal, StateError
from corral.journal import restore
from corral.task.past_runs import undo_run
from tests.conftest import Bench
from tests.journal.test_journal import HAVOC, START, kill_during, started
from tests.support.program import can_unshare, commit_all, git, make_files, picture, wait_until
from tests.support.script import edit, say, shell, write


def texts(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


def test_after_a_run_that_changed_nothing_it_names_the_last_that_did(corral):
    first = corral.play(write("a", "work"), say(), flags=["--json"]).result["run_id"]
    assert corral.play(then=say(), flags=["--check", "false"]).code == 5

    for flag in ("--undo", "--diff", "--undo"):
        looked = corral(flag)
        assert (looked.code, looked.out) == (0, "")
        assert "changed nothing" in looked.err
        assert first in looked.err
    assert texts(corral.workspace) == {"a": "work"}


def test_a_resumed_run_is_the_latest_and_its_follow_up_is_a_part_of_its_own(corral):
    first = corral.play(write("a", "1\n"), say(), flags=["--json"]).result["run_id"]
    corral.play(write("other", ""), say())
    corral.play(edit("a", "1", "2"), write("b", ""), say(), flags=["--resume", first])

    assert "-1\n+2\n" in corral("--diff", f"{first}.2").out
    assert "no part 3" in corral("--diff", f"{first}.3").err
    assert corral("--undo", f"{first}.2").code == 0
    assert texts(corral.workspace) == {"a": "1\n", "other": ""}
    assert corral("--undo").code == 0
    assert texts(corral.workspace) == {"other": ""}
    assert corral("--redo").code == corral("--redo").code == 0
    assert corral("--redo").code == 2
    assert texts(corral.workspace) == {"a": "2\n", "b": "", "other": ""}


def test_later_edits_that_do_not_overlap_are_kept(corral):
    root = corral.files({f"f{number}.py": "import old\n\n" for number in range(10)})
    corral.results(shell("sed -i s/old/new/ *.py; mkdir made; touch made/x"))
    corral.files({"f3.py": "import new\n\nmine()\n", "made/mine": "mine"})
    later = picture(root)

    undo = corral("--undo")

    assert undo.code == 0
    assert "kept in f3.py" in undo.err
    expected = {f"f{number}.py": "import old\n\n" for number in range(10)}
    assert texts(root) == expected | {"f3.py": "import old\n\nmine()\n", "made/mine": "mine"}
    assert corral("--redo").code == 0
    assert picture(root) == later


def test_a_conflict_changes_nothing_until_it_is_forced_and_then_loses_nothing(corral):
    root = corral.files({"a": "a", "b": "b", "c": "c", "d": "d"})
    before = picture(root)
    corral.results(shell("echo 1 > a; echo 1 > b; rm c d; mkdir d"))
    later = picture(corral.files({"a": "mine", "c": "mine", "d/deep/mine": "mine"}))

    undo = corral("--undo")

    assert undo.code == 1
    assert all(f"\n  {name}: " in undo.err for name in "acd")
    assert "  b:" not in undo.err
    assert picture(root) == later
    assert corral("--undo", "--force").code == 0
    assert picture(root) == before
    assert corral("--redo").code == 0
    assert picture(root) == later


def test_a_forced_redo_sets_aside_what_it_replaces(corral):
    corral.results(write("a", "the run's"))
    corral("--undo")
    corral.files({"a": "mine"})

    assert corral("--redo").code == 1
    assert corral("--redo", "--force").code == 0
    assert texts(corral.workspace) == {"a": "the run's"}
    assert next(corral.state.rglob("set-aside/a")).read_text() == "mine"


def test_the_users_work_between_two_steps_is_not_the_runs(tools):
    tools.files({"a": "a\n\nz\n", "b": "b"})
    tools(shell("echo 1 >> a"))
    tools.files({"a": "mine\n\nz\n1\n", "b": "mine", "c": "mine"})
    tools(shell("echo 2 >> a"))

    assert tools.undo() is None
    assert texts(tools.root) == {"a": "mine\n\nz\n", "b": "mine", "c": "mine"}


def test_ignored_files_and_packages_that_changed_since_are_left_and_block_nothing(corral):
    root = corral.files({".gitignore": "*.log\n", "a": "a", "node_modules/one": "1", "node_modules/two": "2"})
    corral.results(shell("echo -n x | tee a run.log node_modules/one node_modules/two"))
    corral.files({"run.log": "later", "node_modules/two": "later"})

    undo = corral("--undo")

    assert undo.code == 0
    assert "\n  run.log: " in undo.err
    assert "\n  node_modules: " in undo.err
    assert [texts(root)[name] for name in ("a", "run.log", "node_modules/one")] == ["a", "later", "x"]


def test_build_output_does_not_keep_a_folder_that_the_run_made(corral):
    corral.results(write("pkg/a.py", ""), shell("python -c 'import pkg.a'; ls pkg/__pycache__/a.*"))

    assert corral.service.results[1].startswith("Exit code 0")
    assert corral("--undo").code == 0
    assert list(corral.workspace.iterdir()) == []


def test_a_torn_snapshot_harms_nothing_and_stops_no_later_run(corral):
    started(corral)
    kill_during(corral, "rm a.txt")
    time.sleep(0.2)
    snapshot = next(corral.state.rglob("snapshot.jsonl"))
    os.truncate(snapshot, snapshot.stat().st_size // 2)
    left = picture(corral.workspace)

    undo = corral("--undo")

    assert undo.code == 1
    assert "damaged" in undo.err
    assert picture(corral.workspace) == left
    corral.results(shell("rm -r pkg"))
    assert corral("--undo").code == 0
    assert picture(corral.workspace) == left


def test_an_emptied_copy_harms_nothing_and_is_not_trusted_by_the_next_run(corral):
    root = corral.files({"a": "good", "b": "also good"})
    corral.results(shell("echo -n changed > a"))
    for stored in corral.state.rglob("objects/*"):
        stored.write_text("")

    undo = corral("--undo")

    assert undo.code == 1
    assert "damaged" in undo.err
    assert texts(root) == {"a": "changed", "b": "also good"}
    assert corral("--diff").code == 1
    corral.results(shell("rm b"))
    assert corral("--undo").code == 0
    assert texts(root)["b"] == "also good"


rounds = itertools.count()
DAMAGE = st.lists(
    st.tuples(st.integers(0, 999), st.sampled_from([None, 0, 0.1, 0.5, 0.9, "line"])), min_size=1, max_size=4
)


@settings(max_examples=60)
@given(DAMAGE, st.booleans())
def test_with_damaged_records_undo_restores_everything_or_changes_nothing(base, damage, is_killed):
    with ExitStack() as held:
        tools = Bench(base / f"round{next(rounds)}", held)
        tools.files(START)
        (tools.root / "link").symlink_to("a.txt")
        before, folder = picture(tools.root), tools.workspace.journal.state.folder
        tools(edit("a.txt", "a", "b"))
        with pytest.MonkeyPatch.context() as patch:
            if is_killed:
                patch.setattr("corral.workspace.shell.finish_command", lambda *_: {})
            tools(shell(HAVOC))
    after = picture(tools.root)
    for number, share in damage:
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        data, status = (victim := files[number % len(files)]).read_bytes(), victim.stat()
        if share is None:
            victim.unlink()
        else:
            victim.write_bytes(data.rpartition(b"\n")[0] if share == "line" else data[: int(len(data) * share)])
            os.utime(victim, ns=(status.st_atime_ns, status.st_mtime_ns))

    try:
        code = undo_run(tools.root, True, force=False, emit=print).ending.exit_code
    except (Refusal, StateError) as error:
        code = 1 if isinstance(error, StateError) else 2

    assert (code, picture(tools.root)) in ((0, before), (1, after))


@pytest.mark.parametrize("name", ["pkg", "pkg/deep", "pkg/b.txt"])
def test_after_a_kill_the_users_rename_stands(corral, name):
    started(corral)
    expected = shutil.copytree(corral.workspace, corral.base / "expected", symlinks=True)
    kill_during(corral, "rm a.txt")
    time.sleep(0.3)
    for root in (corral.workspace, expected):
        (root / name).rename(root / "renamed")

    assert corral("--undo").code == 0
    assert picture(corral.workspace) == picture(expected)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("steps", range(0, 30, 2))
def test_an_undo_that_was_cut_short_finishes(tools, monkeypatch, steps):
    tools.files(START)
    (tools.root / "pkg/deep").chmod(0o750)
    (tools.root / "link").symlink_to("a.txt")
    before = picture(tools.root)
    tools(shell(HAVOC + "; chmod 700 pkg"))
    after, count = picture(tools.root), itertools.count()

    def dying(step):
        def wrapped(*arguments):
            if next(count) == steps:
                raise Killed
            step(*arguments)

        return wrapped

    with monkeypatch.context() as patch, pytest.raises(Killed):
        for name in ("_clear", "_put", "_set_mode"):
            patch.setattr(restore, name, dying(getattr(restore, name)))
        tools.undo()
        raise Killed

    assert tools.undo() is None
    assert picture(tools.root) == before
    while tools.workspace.journal.undos:
        assert tools.redo() is None
    assert picture(tools.root) == after


def test_a_workspace_closed_with_chmod_comes_back(confined):
    before = started(confined)
    confined.results(shell("find . -depth ! -type l -exec chmod 644 {} +"))

    assert confined("--undo").code == 0
    assert picture(confined.workspace) == before


@pytest.mark.parametrize("with_records", [False, True])
def test_a_disk_that_a_command_filled_is_freed(corral, with_records):
    if not (os.getuid() == 0 and can_unshare("-m")):
        pytest.skip("making a small disk needs root")
    (disk := corral.base / "disk").mkdir()
    corral.env |= {"XDG_STATE_HOME": f"{disk}/state"} if with_records else {}
    script = (
        f"mount -t tmpfs -o size=12m tmpfs {disk}; mkdir {disk}/w; cd {disk}/w; seq 400000 > app.log; "
        "corral -C . --no-sandbox --exec 'yes >> app.log'; corral -C . --undo && seq 400000 | cmp - app.log && "
        "head -c 1000000 /dev/zero > room"
    )

    done = subprocess.run(["unshare", "-m", "sh", "-c", script], env=corral.env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "No space left" in done.stdout


def test_a_renamed_workspace_keeps_its_runs_and_a_new_one_gets_none(corral):
    corral.files({"a": "a"})
    corral.results(write("b", ""))
    renamed = corral.workspace.rename(corral.base / "renamed")

    assert "no runs" in corral("-C", make_files(corral.base / "new", {"a": "a"}), "--runs").err
    assert corral("-C", renamed, "--undo").code == 0
    assert texts(renamed) == {"a": "a"}


def test_a_git_command_that_would_write_fails_before_it_touches_the_tree(confined):
    commit_all(confined.files({"a": "committed"}))
    before = picture(confined.files({"a": "uncommitted"}))
    commands = ("stash", "checkout -- a", "reset --hard", "commit -am x")

    results = confined.results(*(shell(f"/usr/bin/git -c user.name=a -c user.email=a@b {c}") for c in commands))

    assert not any(result.startswith("Exit code 0") for result in results)
    assert "--allow-write .git" in results[1]
    assert picture(confined.workspace) == before


def test_what_the_user_commits_or_puts_in_a_secret_during_a_command_stands(sandboxed):
    commit_all(root := sandboxed.files({"a": "a", ".gitignore": ".env\nstarted\ngo\n"}))
    sandboxed.files({".env": "PASSWORD=the-old-one-1", "a": "mine"})
    sandboxed.service.play(shell("touch started; until [ -e go ]; do sleep 0.02; done"), say())
    process = sandboxed.start("go")
    wait_until((root / "started").exists)
    git(root, "commit", "-qam", "the user's")
    sandboxed.files({".env": "PASSWORD=the-new-one-2", "go": ""})

    assert sandboxed.finish(process).code == 0
    assert sandboxed("--undo").code == 0
    assert "the user's" in git(root, "log", "-1")
    assert (root / ".env").read_text() == "PASSWORD=the-new-one-2"


def test_with_no_sandbox_a_secret_is_put_back_or_undo_says_that_it_cannot(corral):
    root = corral.files({".env": "PASSWORD=hunter2-hunter2"})
    corral.results(shell("echo other > .env"), flags=["--no-sandbox"])
    assert texts(root) == {".env": "PASSWORD=hunter2-hunter2"}
    assert next(corral.state.rglob("set-aside/.env")).read_text() == "other\n"

    corral.flags = ["--no-sandbox"]
    kill_during(corral, "rm .env")
    time.sleep(0.2)
    undo = corral("--undo")
    assert undo.code == 1
    assert ".env: no copy" in undo.err


def test_a_signal_ends_a_long_patch_at_once(corral):
    corral("--exec", "seq 3000000 > out.txt")
    process = corral.start("--diff")
    process.stdout.read(1000)
    process.send_signal(signal.SIGTERM)
    run = corral.finish(process)

    assert run.code == 143
    assert len(run.out) < 1_000_000
