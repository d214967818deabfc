"""Nothing is lost."""

import itertools
import os
import shutil
import stat
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.files.folder_marks import CACHE_TAG
from corral.journal import scan, store, version
from corral.journal import state_folder as records
from corral.journal.journal import Journal
from corral.task.past_runs import take_back
from tests.conftest import Bench
from tests.support.program import can_unshare, commit_all, git, make_files, picture, wait_until
from tests.support.script import HANG, call, edit, finish, read, say, shell, together, write

START = {"a.txt": "a\n", "pkg/b.txt": "b\r\n", "pkg/deep/c.bin": b"\0c", "out.log": "log", ".gitignore": "*.log\n"}
HAVOC = (
    "echo more >> a.txt; chmod 755 a.txt; rm -r pkg/deep; ln -s a.txt pkg/deep; mv out.log 'odd \"näme\".log'; "
    "mkdir -p new/empty; printf '\\0new' > new/bin; touch new/nothing; rm link; echo was-a-link > link; mkfifo new/pipe"
)


def started(corral):
    corral.files(START)
    (corral.workspace / "link").symlink_to("pkg/b.txt")
    return picture(corral.workspace)


def test_whatever_a_run_did_is_undone(confined):
    before = started(confined)
    closed = "echo x > pkg/x; chmod 000 pkg/x pkg new; chmod 500 ."
    confined.results(edit("pkg/b.txt", "b", "B"), write("x/y/z.txt", "z"), shell(HAVOC), shell(closed), shell("true"))

    undo = confined("--undo")

    assert undo.code == 0, undo.err
    assert picture(confined.workspace) == before
    assert "undone" in confined("--runs").out
    assert confined("--undo").code == 2


NAMES = st.sampled_from(
    ["a.txt", "pkg", "pkg/b.txt", "pkg/deep", "pkg/deep/c.bin", "n", "n/m", "out.log", "node_modules"]
)
COMMANDS = "echo x >> {0};rm -rf {0};mv {0} {1};mkdir -p {0};ln -sfn {0} {1};ln {0} {1};cp -r {0} {1};chmod {2} {0}"
STEPS = st.one_of(
    st.builds(write, NAMES, st.text("ab\n", max_size=4)),
    st.builds(edit, NAMES, st.just("a"), st.just("aa")),
    st.lists(
        st.builds(
            str.format,
            st.sampled_from(COMMANDS.split(";")),
            NAMES,
            NAMES,
            st.sampled_from(["700", "500", "2755", "777"]),
        ),
        max_size=5,
    ).map(lambda commands: shell("; ".join(["true", *commands]))),
)
rounds = itertools.count()


@settings(max_examples=60)
@given(st.lists(STEPS, min_size=1, max_size=4))
def test_random_changes_are_undone_and_redone_to_the_byte_and_mode(base, steps):
    with ExitStack() as held:
        tools = Bench(base / f"round{next(rounds)}", held)
        tools.files(START)
        before = picture(tools.root)
        for step in steps:
            tools(step)
        after = picture(tools.root)

        assert tools.undo() is None
        assert picture(tools.root) == before
        assert tools.redo() is None
        assert picture(tools.root) == after
        assert tools.undo() is None
        assert picture(tools.root) == before


def files_of(root):
    return {
        name: (int(mode, 8) & 0o170100, content)
        for name, (mode, content) in picture(root).items()
        if content is not None
    }


def test_git_applies_the_patch_in_both_directions(corral):
    started(corral)
    (corral.workspace / ".gitignore").unlink()
    copy = shutil.copytree(corral.workspace, corral.base / "copy", symlinks=True)
    before = files_of(copy)
    corral.results(edit("pkg/b.txt", "b", "B"), shell(HAVOC + "; printf 'caf\\xe9' > \"$(printf 'tab\\t\\xe9')\""))
    patch = corral("--diff").out.encode(errors="surrogateescape")

    git(copy, "apply", stdin=patch)
    assert files_of(copy) == files_of(corral.workspace)
    assert b"rename from out.log" in patch
    git(copy, "apply", "-R", "--exclude=link", "--exclude=pkg/deep*", stdin=patch)
    assert files_of(copy).items() >= {(n, v) for n, v in before.items() if n != "link" and "deep" not in n}


def test_in_a_subfolder_of_a_repository_the_patch_applies_there_and_at_the_top(corral):
    corral.files({"a.txt": "a\n"})
    git(corral.base, "init", "-q")
    patch = corral.play(edit("a.txt", "a", "b"), say(), flags=["--dry-run"]).out.encode()

    git(corral.workspace, "apply", stdin=patch)
    assert (corral.workspace / "a.txt").read_text() == "b\n"
    git(corral.base, "apply", "-R", stdin=patch)
    assert (corral.workspace / "a.txt").read_text() == "a\n"


def test_a_dry_run_does_everything_on_a_copy(confined):
    commit_all(confined.files({"a.txt": "a\n", ".gitignore": ".env\nnode_modules"}))
    before = picture(confined.files({".env": "A=secret", "node_modules/m": "module\n"}))
    steps = together(edit("a.txt", "a", "b"), shell("cat a.txt node_modules/m; git diff --stat -- a.txt"))
    way_back = shell(
        f"echo x > {confined.workspace}/a.txt; cat {confined.workspace}/.env; rm -rf .git/* node_modules/*"
    )

    run = confined.play(steps, way_back, finish("Changed."), flags=["--dry-run"])

    assert run.code == 0
    assert "b\nmodule\n a.txt | 2" in confined.service.results[1]
    assert "A=secret" not in confined.service.results[2]
    assert run.out == "diff --git a/a.txt b/a.txt\n--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,1 @@\n-a\n+b\n"
    assert "Changed.\nWould change 1 file" in run.err
    assert "Undo" not in run.err
    assert picture(confined.workspace) == before
    assert confined("--runs").out == ""
    assert list((confined.base / "tmp").iterdir()) == []


def test_large_files_and_installed_packages_come_back(confined):
    root = confined.files({"data/big": "", "web/node_modules/m": "m", "env/pyvenv.cfg": "", "env/bin/python": "p"})
    os.truncate(root / "data/big", 100_000_001)

    (result,) = confined.results(shell("set -e; echo x >> data/big; mv web front; rm -rf data env"))

    assert result.startswith("Exit code 0")
    assert confined("--undo").code == 0
    assert (root / "data/big").stat().st_size == 100_000_001
    assert not (root / "front").exists()
    assert (root / "web/node_modules/m").read_text() == "m"
    assert (root / "env/bin/python").read_text() == "p"


def test_source_cannot_be_passed_off_as_installed(sandboxed):
    before = picture(sandboxed.files({"src/bin/a.py": "a"}))

    sandboxed.results(
        shell(f"touch src/pyvenv.cfg; echo {CACHE_TAG.decode()} > src/CACHEDIR.TAG"),
        shell("echo x > src/bin/a.py"),
        shell("mv src node_modules"),
        shell("rm -r node_modules"),
    )

    assert sandboxed("--undo").code == 0
    assert picture(sandboxed.workspace) == before


def test_undo_follows_no_link_out(corral):
    corral.files({"pkg/a": "a", "pkg/b": "b"})
    corral.results(shell("rm pkg/a; echo -n new > pkg/b; echo -n new > pkg/c"))
    outside = (corral.workspace / "pkg").rename(corral.base / "outside")
    (corral.workspace / "pkg").symlink_to(outside)
    before = picture(outside)

    assert corral("--undo").code == 1
    assert picture(outside) == before


def test_runs_are_listed_and_undone_one_after_another_with_no_key(corral):
    before = picture(corral.files({"a": "1"}))
    for old, new in ("12", "23"):
        corral.play(edit("a", old, new), say(), prompt=f"make it {new}")
    corral.play(say(), prompt="just\nlook")
    del corral.env["GEMINI_API_KEY"]

    listed = corral("--runs").out.splitlines()
    assert [line.split()[-1] for line in listed] == ["look", "3", "2"]
    assert "-1\n" in corral("--diff", listed[2].split()[0]).out
    assert corral("--undo", "../..").code == 2
    assert [corral("--undo", line.split()[0][-4:]).code for line in listed] == [0] * 3
    assert picture(corral.workspace) == before
    assert "Give more of the ID" in corral("--diff", "2").err


def kill_during(corral, command):
    corral.service.play(shell(f"{command}; touch started; sleep 60"))
    process = corral.start("go")
    wait_until((corral.workspace / "started").exists)
    process.kill()
    corral.finish(process)


def test_a_run_killed_in_a_command_is_undone_and_later_work_is_kept(confined):
    started(confined)
    git(confined.files({".env": "A=secret"}), "init", "-q")
    expected = picture(confined.workspace)
    kill_during(confined, f"{HAVOC}; rm -rf .git .env")
    time.sleep(0.3)
    confined.files({"mine": "mine", "pkg/b.txt": "mine"})

    undo = confined("--undo")

    assert undo.code == 1
    assert "pkg/b.txt" in undo.err
    mine = (expected["a.txt"][0], b"mine")
    assert picture(confined.workspace) == expected | {"mine": mine, "pkg/b.txt": mine}
    assert list((confined.base / "tmp").iterdir()) == []


@pytest.mark.parametrize("delay", [0, 0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.25])
def test_a_kill_at_any_moment_loses_nothing(corral, delay):
    before = started(corral)
    steps = [step for n in range(30) for step in (write(f"w/{n}/f", "x" * 99_999), shell(f"{HAVOC}; touch {n}"))]
    corral.service.play(together(edit("a.txt", "a", "b"), *steps), HANG)
    process = corral.start("go")
    wait_until(lambda: (corral.workspace / "a.txt").read_text() != "a\n")
    time.sleep(delay)
    process.kill()
    corral.finish(process)

    undo = corral("--undo")

    assert undo.code == 0, undo.err
    assert picture(corral.workspace) == before


@pytest.mark.parametrize("change", [edit("big", "start", "x"), shell("rm big")])
def test_a_full_disk_stops_the_run_before_the_change(corral, change):
    if not (os.getuid() == 0 and can_unshare("-m")):
        pytest.skip("making a small disk needs root")
    before = picture(corral.files({"big": "start" + "x" * 500_000}))
    corral.traits, corral.reachable = ["small"], [corral.state]

    run = corral.play(change, say())

    assert run.code == 1
    assert "No space left" in run.err
    assert picture(corral.workspace) == before


def test_a_second_run_is_refused_while_other_workspaces_go_ahead(corral):
    other = make_files(corral.base / "other", {"a": ""})
    corral.service.play(HANG, say())
    first = corral.start("wait")
    wait_until(lambda: corral.service.requests)

    for second in (corral("again"), corral("--undo")):
        assert second.code == 2
        assert "Another run is at work" in second.err
    assert "overlaps" in corral("-C", make_files(corral.workspace / "sub", {"a": ""}), "go").err
    assert corral("-C", other, "go").code == 0
    assert "unfinished" in corral("--runs").out
    first.terminate()
    corral.finish(first)


def test_the_records_are_private_and_a_run_that_reads_takes_no_snapshot(corral):
    corral.files({"a": "same", "b": "same"})
    corral.results(together(read("a"), call("search_files", pattern="s"), call("get_files_info")))
    assert not [*corral.state.rglob("objects/*"), *corral.state.rglob("snapshot*")]

    corral.results(shell("cp a c"))
    assert len({path.stat().st_ino for path in corral.state.rglob("objects/*")}) == 1
    assert stat.S_IMODE((corral.state / "corral").stat().st_mode) == 0o700


def test_after_the_first_snapshot_only_changed_files_are_read(tools, monkeypatch):
    tools.files({f"f{number}": str(number) for number in range(20)})
    time.sleep(0.05)
    tools(shell("true"))
    opened = []

    def noting(path, read_bytes=store.read_bytes):
        opened.append(os.path.basename(path))
        return read_bytes(path)

    monkeypatch.setattr(store, "read_bytes", noting)
    monkeypatch.setattr(version, "read_bytes", noting)
    tools.new_run()

    tools(shell("echo x > f7"))

    assert opened == ["f7"]


@pytest.mark.parametrize("limit", ["MOST_FILES", "MOST_BYTES"])
def test_a_tree_too_large_to_hold_is_refused_before_anything_is_read(tools, monkeypatch, limit):
    monkeypatch.setattr(f"corral.journal.keeper.{limit}", 2)
    tools.files(START)

    assert "Choose a smaller directory with -C" in tools(shell("rm a.txt"))
    assert (tools.root / "a.txt").exists()
    assert not [*tools.workspace.journal.state.folder.rglob("objects/*")]


def test_a_change_within_one_tick_of_the_clock_is_seen(tools, monkeypatch):
    """A coarse file system gives two writes the same times. Here every file has the times of one instant."""
    instant, real = (time.time_ns() // 10**9 + 60) * 10**9, scan.scan

    def coarse(*arguments, **options):
        found = real(*arguments, **options)
        for name in filter(found.is_file, found.stamps):
            found.stamps[name] = found.stamps.of(name)._replace(mtime=instant, ctime=instant)
        return found

    monkeypatch.setattr("corral.journal.recorder.scan", coarse)
    tools.files({"a": "old"})
    tools(shell("printf new > a"))

    assert tools.undo() is None
    assert (tools.root / "a").read_text() == "old"


def test_runaway_nesting_does_not_stand_in_the_way_of_undo(tools):
    tools.files({"a": "a"})
    tools(shell(f"rm a; for i in $(seq 25); do mkdir {'d' * 200}; cd d*; done"))

    assert "nested too deeply" in tools(shell("true"))
    tools.undo()
    assert (tools.root / "a").read_text() == "a"


def test_old_runs_are_pruned_with_what_only_they_needed(tools, monkeypatch):
    monkeypatch.setattr("corral.journal.retention.RUNS_KEPT", 2)
    tools.files({"a": "0"})
    for number in range(5):
        tools(edit("a", str(number), str(number + 1)))
        latest = tools.workspace.journal
        tools.new_run()
    for _ in range(5):
        tools.new_run()

    assert len(latest.state.run_ids()) == 5
    assert {path.read_text() for path in latest.state.folder.rglob("objects/*")} == {"3", "4", "5"}


def test_the_user_is_told_a_week_before_a_large_record_goes(tools, monkeypatch):
    monkeypatch.setattr("corral.journal.retention.BYTES_KEPT", 10)
    tools.files({"data": "the only copy"})
    tools(shell("rm data"))
    large = tools.workspace.journal

    def another_run(name):
        tools.new_run()
        tools(write(name, ""))
        tools.new_run()
        return "".join(tools.notices)

    assert f"--undo {large.run_id} brings back" in another_run("a")
    assert another_run("b") == ""
    assert large.folder.exists()

    next_week = time.time() + 8 * 86400
    monkeypatch.setattr("corral.journal.retention.time", SimpleNamespace(time=lambda: next_week))
    assert f"{large.run_id} has expired" in another_run("c")
    assert not large.folder.exists()


def test_a_large_record_takes_no_older_one_along(tools, monkeypatch):
    monkeypatch.setattr("corral.journal.retention.BYTES_KEPT", 10)
    tools.files({"small": "abc", "large": "far more than ten bytes"})
    tools(shell("rm small"))
    tools.new_run()
    tools(shell("rm large"))
    tools.new_run()

    assert tools.notices == []


def test_what_a_run_built_is_the_first_to_go(tools, monkeypatch):
    monkeypatch.setattr("corral.journal.retention.BYTES_KEPT", 50)
    tools.files(
        {".gitignore": "out", "a.c": "old", "out/CMakeCache.txt": "", "out/a.o": "x" * 99, "out/result": "mine"}
    )
    tools(shell("echo new > a.c; echo built > out/a.o; rm out/result"))
    built = tools.workspace.journal
    tools.new_run()
    tools(write("b", ""))
    tools.new_run()

    undone = take_back(Journal(built.state, built.run_id), tools.workspace.kinds, [0])

    assert tools.notices == [f"To make room, what run {built.run_id} overwrote in build folders is no longer kept."]
    assert undone.ending.exit_code == 0
    assert "out/a.o: no copy of it is kept" in undone.remark
    assert [(tools.root / name).read_text() for name in ("a.c", "out/result")] == ["old", "mine"]


def test_runs_that_change_nothing_keep_nothing_but_the_latest_snapshot(tools):
    for number in range(5):
        tools.files({"built": str(number)})
        tools(shell("ls"))
        tools.new_run()

    assert [path.read_text() for path in tools.workspace.journal.state.folder.rglob("objects/*")] == ["4"]


def test_the_records_of_an_abandoned_workspace_are_dropped(base):
    old, recent, new = (records.StateFolder(base / name) for name in ("old", "recent", "new"))
    with old.locked(), recent.locked():
        pass
    os.utime(old.folder, (0, time.time() - 91 * 86400))
    with new.locked():
        assert recent.folder.exists()
        assert not old.folder.exists()
    assert new.expired == [str(old.root)]
