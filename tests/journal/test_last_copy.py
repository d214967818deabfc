"""Corral never destroys the last copy, and a user's file stays the same file."""

import os
import random
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, suppress

import pytest

from corral.errors import Refusal
from corral.files.folder_marks import CACHE_TAG
from corral.task.past_runs import redo_run, undo_run
from tests.conftest import Bench
from tests.support.faults import with_fault
from tests.support.program import can_unshare, commit_all, make_files, picture
from tests.support.script import say, shell, write

CASES = int(os.environ.get("CORRAL_TEST_FAULTS", "40"))
FOLDERS = ["src", "data", "out", "node_modules/p", "cache"]
"""Work, ignored data, a build folder, an installed package and a declared cache."""
MARKS = {".gitignore": "data\nout\nnode_modules\n", "out/CMakeCache.txt": "", "cache/CACHEDIR.TAG": CACHE_TAG}
NAMES = [f"{folder}/{name}" for folder in FOLDERS for name in "ab"]
USERS = {name: f"the user's {name}\n" for name in NAMES if name.endswith("a") and not name.startswith("cache")}


def random_command(dice):
    one, other = dice.sample(NAMES, 2)
    folder = dice.choice(FOLDERS[:-1])
    return dice.choice(
        [
            *[f"mv {one} {other}"] * 3,
            f"mv {folder} moved",
            f"rm -r {dice.choice([one, folder])}",
            f"cp {one} {other}",
            f"ln {one} {other}",
            f"echo more >> {one}",
            f"mv {one} t; mkdir {one}; mv t {one}/inner",
            f"ln -sf {one} {other}",
        ]
    )


def outside_the_cache(root):
    return {name: entry for name, entry in picture(root).items() if not name.startswith("cache")}


def ask(action, root, wanted, force=False):
    with suppress(Refusal):  # There is nothing to do.
        return action(root, wanted, force, id).ending.exit_code
    return 0


@pytest.mark.parametrize("seed", sorted({*range(CASES), 1188, 1719}))
def test_after_a_fault_in_an_undo_or_a_redo_the_next_command_ends_where_it_says(base, seed):
    dice = random.Random(seed)
    root = make_files(base / "w", MARKS | USERS)
    before = outside_the_cache(root)
    with ExitStack() as held:
        tools = Bench(root, held)
        for _ in range(dice.randint(1, 3)):
            tools(shell("; ".join(random_command(dice) for _ in range(dice.randint(1, 4)))))
        run_id = tools.workspace.journal.run_id
    ends = {undo_run: before, redo_run: outside_the_cache(root)}

    for action in [undo_run, *dice.choices(list(ends), k=dice.randint(0, 3))]:

        def work(start_counting, action=action):
            start_counting()
            return ask(action, root, run_id)

        was_stopped = with_fault(work, dice.choice(["kill", "no space"]), dice.randint(0, 45))
        assert was_stopped or outside_the_cache(root) == ends[action]

    for action in [dice.choice(list(ends)), undo_run]:
        assert ask(action, root, run_id) == 0
        assert outside_the_cache(root) == ends[action]


@pytest.mark.parametrize("seed", range(CASES))
def test_nor_does_a_fault_lose_what_the_user_wrote_after_the_run(base, seed):
    dice = random.Random(seed)
    root = make_files(base / "w", MARKS | USERS)
    with ExitStack() as held:
        tools = Bench(root, held)
        tools(shell("; ".join(random_command(dice) for _ in range(5))))
        journal = tools.workspace.journal
    written = []

    for number, action in enumerate([undo_run, redo_run]):
        paths = [path for path in sorted(root.glob("[sdm]*/[!.]*")) if path.is_file() and not path.is_symlink()]
        for path in dice.sample(paths, min(len(paths), 1)):
            if not any(text in path.read_bytes() for text in written):
                written.append(b"later work %d\n" % number)
                path.unlink()
                path.write_bytes(written[-1])

        def work(start_counting, action=action):
            start_counting()
            return ask(action, root, journal.run_id, force=True)

        with_fault(work, dice.choice(["kill", "no space"]), dice.randint(0, 45))
    ask(redo_run, root, journal.run_id, force=True)

    found = [
        content
        for folder in (root, journal.folder)
        for name, (_, content) in picture(folder).items()
        if not name.startswith("objects")
    ]
    assert set(written) <= set(found)


def on_a_small_disk(corral, script, with_records):
    if not (os.getuid() == 0 and can_unshare("-m")):
        pytest.skip("making a small disk needs root")
    (disk := corral.base / "disk").mkdir()
    corral.env |= {"XDG_STATE_HOME": f"{disk}/state"} if with_records else {}
    start = f"set -e; mount -t tmpfs -o size=16m tmpfs {disk}; mkdir {disk}/w; cd {disk}/w; seq 400000 > a; "
    done = subprocess.run(["unshare", "-m", "sh", "-c", start + script], env=corral.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("with_records", [False, True])
def test_a_file_that_was_renamed_comes_back_on_a_full_disk(corral, with_records):
    script = """corral -C . --exec 'mv a b'; head -c 50000 /dev/zero > ../room; cat /dev/zero > ../filler || rm ../room
        corral -C . --undo; seq 400000 | cmp - a; corral -C . --redo; seq 400000 | cmp - b"""

    on_a_small_disk(corral, script, with_records)


def test_with_no_room_to_keep_later_work_undo_stops_and_can_be_run_again(corral):
    script = """corral -C . --exec 'echo run > b'; seq 300000 > b
        head -c 50000 /dev/zero > ../room; cat /dev/zero > ../filler || rm ../room
        corral -C . --undo --force || test $? = 1; seq 300000 | cmp - b
        rm ../filler; corral -C . --undo --force; test ! -e b; corral -C . --redo; seq 300000 | cmp - b"""

    assert "Nothing of yours is lost" in on_a_small_disk(corral, script, with_records=True)


BUILD = {".gitignore": "build\ndist\n", "build.gradle": "", "build/release.apk": "signed", "build/tests/a.o": "old"}


def test_a_build_folder_is_undone_with_its_times_and_is_never_read_only(confined):
    root = confined.files(BUILD | {"tests/a": ""})
    os.utime(root / "build/tests/a.o", (0, 12345))
    before = picture(root)
    command = "set -e; mkdir dist; mv build/release.apk dist; echo new > build/tests/a.o; touch build/tests/b.o"

    (result,) = confined.results(shell(command), flags=["--protect", "tests"])

    assert result == "Exit code 0\n(no output)"
    assert confined("--undo").code == 0
    assert picture(root) == before
    assert (root / "build/tests/a.o").stat().st_mtime == 12345


@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]])
def test_results_are_still_held_once_a_build_tool_has_marked_their_folder(corral, flags):
    root = corral.files({".gitignore": "out\n", "out/results.csv": "a week's work"})
    os.utime(root / "out/results.csv", (0, 12345))
    corral("--exec", "touch out/CMakeCache.txt", *flags)
    corral("--exec", "echo spoilt > out/results.csv; rm -rf out", *flags)

    assert corral("--undo").code == 0
    assert (root / "out/results.csv").read_text() == "a week's work"
    assert (root / "out/results.csv").stat().st_mtime == 12345


def test_a_folder_that_was_held_stays_held_when_a_run_tags_it_as_a_cache(corral):
    root = corral.files({".gitignore": "out\n", "out/results.csv": "mine"})
    corral("--exec", f"echo {CACHE_TAG.decode()} > out/CACHEDIR.TAG")
    corral("--exec", "rm -rf out")

    assert corral("--undo").code == 0
    assert (root / "out/results.csv").read_text() == "mine"


def test_a_cache_that_was_moved_with_its_folder_is_left_and_named(corral):
    root = corral.files({"crate/a.rs": "", "crate/target/CACHEDIR.TAG": CACHE_TAG, "crate/target/bench.csv": "mine"})
    corral("--exec", "mv crate lib")

    assert "lib/target: it is a cache" in corral("--undo").err
    assert (root / "lib/target/bench.csv").exists()
    assert (root / "crate/a.rs").exists()


def test_a_file_goes_back_to_an_ignored_folder_that_the_user_has_removed(corral):
    root = corral.files({".gitignore": "out/\n", "out/r.csv": "mine"})
    corral("--exec", "mv out/r.csv .")
    (root / "out").rmdir()

    assert corral("--undo").code == 0
    assert (root / "out/r.csv").read_text() == "mine"


def test_a_file_that_an_undo_brought_back_keeps_its_inode_too(corral):
    path = corral.files(BUILD) / "build/release.apk"
    corral("--exec", "echo more >> build/release.apk")
    corral("--undo")
    inode = path.stat().st_ino

    corral("--exec", "echo more >> build/release.apk")

    assert path.stat().st_ino == inode


def test_an_undo_that_was_tried_twice_is_still_redone_at_once(corral):
    root = corral.files({"a": "a", "node_modules/p": "p"})
    corral("--no-sandbox", "--exec", "echo -n b > a; echo spoilt >> node_modules/p")

    assert [corral("--undo").code, corral("--undo").code, corral("--redo").code] == [1, 1, 0]
    assert (root / "a").read_text() == "b"


def test_a_moved_file_that_cannot_go_back_keeps_its_new_name(corral):
    root = corral.files({".gitignore": "data\n", "data/a": "precious"})
    corral("--exec", "mv data/a data/a.bak; echo new > data/a")
    corral.files({"data/a": "later"})

    assert "data/a.bak: it has what data/a had" in corral("--undo").err
    assert (root / "data/a.bak").read_text() == "precious"


def test_a_large_result_in_a_build_folder_comes_back_although_the_records_are_on_another_disk(corral):
    script = """mount -o remount,size=120m ..; echo build > .gitignore; touch build.gradle; mkdir build
        truncate -s 100000001 build/app; corral -C . --exec 'rm -r build'; corral -C . --undo; test -e build/app"""

    on_a_small_disk(corral, script, with_records=False)


def test_one_from_a_build_folder_that_could_not_be_linked_goes_back(corral):
    script = """echo build > .gitignore; touch build.gradle; mkdir build; truncate -s 100000001 build/app
        corral -C . --exec 'mv build/app app'; corral -C . --undo; test -e build/app"""

    on_a_small_disk(corral, script, with_records=False)


def test_small_edits_are_kept_for_a_redo_although_the_disk_is_full(corral):
    script = """corral -C . --no-sandbox --exec 'echo new > n; cat /dev/zero > log' || corral -C . --undo
        corral -C . --redo --force || grep -x new n"""

    assert "too full to keep log for" in on_a_small_disk(corral, script, with_records=False)


def test_a_generated_header_is_newer_than_what_the_user_has_built_from_its_undone_version(corral):
    root = corral.files(BUILD | {"build/config.h": "1"})
    os.utime(root / "build/config.h", (0, 12345))
    corral("--exec", "echo 2 > build/config.h")
    corral.files({"build/app": "built from 2"})

    assert corral("--undo").code == 0
    assert (root / "build/config.h").stat().st_mtime >= (root / "build/app").stat().st_mtime
    assert corral("--redo").code == 0
    assert (root / "build/config.h").read_text() == "2\n"


def test_a_secret_in_a_build_folder_is_masked(corral):
    corral.files(BUILD | {"build/.env": "DB_PASSWORD=Bq81kkd0aaPx\n"})

    assert "DB_PASSWORD=[secret:" in corral.results(shell("cat build/.env"))[0]


def test_a_text_file_is_no_database_whatever_its_name(corral):
    root = corral.files({"dev-journal": "a\n\n"})
    corral("--exec", "echo b >> dev-journal")
    corral.files({"dev-journal": "mine\n\nb\n"})

    assert corral("--undo").code == 0
    assert (root / "dev-journal").read_text() == "mine\n\n"


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def by_command(statement):
    return f"python -c \"import sqlite3; sqlite3.connect('app.db', isolation_level=None).execute('{statement}')\""


def with_database(corral):
    path = corral.files({".gitignore": "app.db*\n"}) / "app.db"
    sql(path, "pragma journal_mode=wal")
    sql(path, "create table t as select 1 as n")
    return path


def test_a_large_file_keeps_its_inode_when_a_command_writes_to_it(confined):
    path = confined.files({".gitignore": "big\n", "big": "start"}) / "big"
    os.truncate(path, 100_000_001)
    confined("--exec", "mv big big2; mv big2 big; touch other")  # An earlier run holds it too.
    with path.open("rb") as opened_by_a_server:
        confined("--exec", "echo -n later 1<> big")

        assert opened_by_a_server.read(5) == b"later"
    assert confined("--undo").code == 0
    with path.open("rb") as file:
        assert file.read(5) == b"start"


def test_a_large_file_with_a_name_outside_still_gets_a_copy(confined):
    path = confined.files({"big": "start"}) / "big"
    os.truncate(path, 100_000_001)
    os.link(path, confined.base / "outside")

    confined("--exec", "echo -n later 1<> big")

    with (confined.base / "outside").open("rb") as file:
        assert file.read(5) == b"start"


def test_a_database_that_nobody_has_touched_since_is_undone_and_redone(corral):
    path = with_database(corral)
    corral("--exec", by_command("insert into t values (2)"))

    assert corral("--undo").code == 0
    assert sql(path, "select n from t") == [(1,)]
    assert corral("--redo").code == 0
    assert sql(path, "select n from t") == [(1,), (2,)]


@pytest.mark.parametrize("opened_first", [False, True])
def test_a_database_is_left_whole_once_the_users_server_has_written_to_it(corral, opened_first):
    path = with_database(corral)
    with closing(sqlite3.connect(path, isolation_level=None)) as server:
        if opened_first:
            server.execute("select * from t").fetchall()
        corral("--exec", by_command("insert into t values (2)"))
        server.execute("insert into t values (3)")

        undo = corral("--undo")

        assert "app.db" in undo.err
        server.execute("insert into t values (4)")
    assert sql(path, "select n from t") == [(1,), (2,), (3,), (4,)]


def test_forced_the_database_goes_back_together_with_its_later_log(corral):
    path = with_database(corral)
    corral("--exec", by_command("insert into t values (2)"))
    crash = (
        "import os, sqlite3; (c := sqlite3.connect('app.db')).executescript('insert into t values (3)'); os._exit(0)"
    )
    subprocess.run(["python3", "-c", crash], cwd=corral.workspace, check=True)

    assert "goes together with app.db-" in corral("--undo").err
    assert corral("--redo").code == 0
    assert corral("--undo", "--force").code == 0
    assert [file.name for file in corral.workspace.glob("app.db*")] == ["app.db"]
    assert corral("--redo").code == 0
    assert sql(path, "select n from t") == [(1,), (2,), (3,)]


def test_edits_that_touch_are_a_conflict(corral):
    corral.files({"a.py": "def one():\n    pass\n"})
    corral("--exec", r"printf '\ndef two():\n    pass\n' >> a.py")
    with (corral.workspace / "a.py").open("a") as file:
        file.write("    mine()\n")
    later = picture(corral.workspace)

    assert corral("--undo").code == 1
    assert picture(corral.workspace) == later


@pytest.mark.parametrize("at", [0, 5, 40, 61, 64, 70])
def test_a_kill_while_an_install_is_being_recorded(base, monkeypatch, at):
    root = make_files(base / "w", {"node_modules/old/a": "a", "node_modules/old/b": "b"})
    before = picture(root)

    def install(start_counting):
        from corral.workspace import shell as module

        def finish_command(*arguments, real=module.finish_command):
            time.sleep(0.05)  # Longer than the command's last heartbeat reaches.
            start_counting()
            return real(*arguments)

        module.finish_command = finish_command
        with ExitStack() as held:
            Bench(root, held)(
                shell("cd node_modules; mv old moved; mkdir new; for n in $(seq 60); do echo $n > new/$n; done")
            )

    assert with_fault(install, "kill", at)
    assert ask(undo_run, root, True) == 0
    assert picture(root) == before


def test_folders_nested_1200_deep_are_undone_and_redone(corral):
    nest = "python -c \"import os; [(os.mkdir('d'), os.chdir('d')) for _ in range(1200)]; open('f', 'w')\""
    assert corral("--exec", nest).code == 0

    assert corral("--undo").code == 0
    assert list(corral.workspace.iterdir()) == []
    assert corral("--redo").code == 0
    assert os.path.exists(f"{corral.workspace}/{'d/' * 1200}f")
    assert corral("--undo").code == 0


def test_an_undo_after_a_commit_says_that_the_commit_stands(corral):
    commit_all(corral.files({"a": "a"}))
    make_files(corral.home, {".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n"})
    commit = corral.play(write("b", ""), say(), flags=["--commit", "--json"]).result["commit"]

    assert f"commit {commit[:12]} stands" in corral("--undo").err
