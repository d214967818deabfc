"""Each test sets up the one rare case that a single condition in the journal is there for."""

import os
import sqlite3
import stat
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from corral.errors import Refusal, StateError
from corral.journal.changes import Change
from corral.journal.journal import Journal, Reversal
from corral.journal.restore import restore
from corral.journal.state_folder import StateFolder
from corral.journal.store import Store
from corral.journal.undo import LARGE, set_aside
from corral.journal.version import ABSENT, Digest, InodeKey, LinkTarget, Unknown, Version, inode_key_of_file, version_at
from tests.support.program import make_files
from tests.support.script import shell, write

FILE = stat.S_IFREG | 0o644
LINK = stat.S_IFLNK | 0o777


@pytest.fixture
def store(base):
    return Store(base / "objects")


@pytest.fixture
def full_disk(monkeypatch):
    monkeypatch.setattr("corral.journal.undo.shutil", SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=0)))


def read_again(journal):
    return Journal(journal.state, journal.run_id)


@pytest.mark.parametrize(
    ("mode", "text", "meaning"),
    [
        (FILE, "ab" * 32, Digest),
        (FILE, "12_3_456", InodeKey),
        (FILE, "unknown", Unknown),
        (LINK, "12_3_456", LinkTarget),
        (LINK, "unknown", LinkTarget),
    ],
)
def test_stored_content_is_read_as_what_it_means(mode, text, meaning):
    assert type(Version.from_json([mode, text]).content) is meaning


def test_an_absent_side_is_stored_as_null():
    creation = Change("a", ABSENT, Version(FILE, Digest("ab")))

    assert creation.to_json() == ["a", None, (FILE, "ab"), "work", "", "command", [0, 0]]


def test_a_log_that_was_altered_and_kept_its_length_is_damaged(tools):
    tools(write("one", ""))
    log = tools.workspace.journal.folder / "journal.jsonl"

    log.write_text(log.read_text().replace('"one"', '"two"'))

    assert not read_again(tools.workspace.journal).is_whole


def test_a_damaged_run_cannot_go_on(tools):
    tools(write("a", ""))
    (tools.workspace.journal.folder / "seal.jsonl").unlink()

    with pytest.raises(StateError, match="is damaged"):
        read_again(tools.workspace.journal).go_on(as_new_part=True)


def test_nor_can_one_whose_undo_was_cut_short(tools):
    journal = tools.workspace.journal
    journal.begin_reversal(Reversal(is_redo=False, undone_parts=[0], steps=[], began_at=1))

    with pytest.raises(StateError, match="was cut short"):
        read_again(journal).go_on(as_new_part=True)


def test_a_file_that_is_edited_after_the_plan_is_made_is_not_removed(base, store):
    root = make_files(base / "w", {"a": "the run's"})
    removal = Change("a", before=version_at(str(root / "a"), store.add_file))
    (root / "a").write_text("mine")

    failed = restore(root, [removal], store)

    assert failed == {"a": "it is being written to"}
    assert (root / "a").read_text() == "mine"


def test_a_file_that_appears_after_the_plan_is_made_is_not_overwritten(base, store):
    creation = Change("a", after=Version(FILE, store.add(b"old")))
    root = make_files(base / "w", {"a": "mine"})

    failed = restore(root, [creation], store)

    assert failed == {"a": "something has taken its name"}
    assert (root / "a").read_text() == "mine"


def test_nothing_is_restored_through_a_link_to_a_folder(base, store):
    creation = Change("pkg/a", after=Version(FILE, store.add(b"old")))
    outside = make_files(base / "outside", {"b": ""})
    root = make_files(base / "w", {"c": ""})
    (root / "pkg").symlink_to(outside)

    failed = restore(root, [creation], store)

    assert failed == {"pkg/a": "a link or a file has taken the place of its folder"}
    assert not (outside / "a").exists()


def test_a_linked_file_that_was_written_to_at_the_same_size_is_no_copy(base, store):
    path = make_files(base / "w", {"a": "old"}) / "a"
    os.utime(path, (0, 12345))
    key = inode_key_of_file(str(path))
    store.add_link(str(path), key)

    path.write_text("new")

    assert not store.is_intact(key)


def test_on_a_full_disk_a_file_that_the_run_moved_and_touched_is_not_dropped(tools, full_disk):
    data = "x" * (LARGE + 1)
    tools.files({"a": data})
    tools(shell("mv a b; sleep 0.02; touch b"))

    assert tools.undo() is None
    assert (tools.root / "a").read_text() == data


def test_nor_is_an_older_file_that_the_run_took_out_of_a_cache(tools, full_disk):
    data = "x" * (LARGE + 1)
    tools.files({"__pycache__/results": data})
    os.utime(tools.root / "__pycache__/results", (0, 12345))
    tools(shell("mv __pycache__/results ."))

    assert tools.undo() is None
    assert tools.redo() is None
    assert (tools.root / "results").read_text() == data


def test_what_is_set_aside_replaces_nothing_that_was_set_aside_before(tools):
    journal = tools.workspace.journal

    set_aside(journal, "a", [b"first"])
    set_aside(journal, "a", [b"second"])

    assert {path.read_text() for path in journal.set_aside_folder.iterdir()} == {"first", "second"}


def test_a_run_that_only_set_something_aside_is_not_dropped_as_one_that_did_nothing(tools, monkeypatch):
    monkeypatch.setattr("corral.journal.retention.RUNS_KEPT", 1)
    journal = tools.workspace.journal
    set_aside(journal, "a", [b"mine"])

    for _ in range(3):
        tools.new_run()

    assert (journal.set_aside_folder / "a").exists()


def test_a_workspace_that_holds_the_records_is_refused(base):
    state = StateFolder(base, home=base / "state")

    with pytest.raises(Refusal, match="holds Corral's records"), state.locked():
        pass


def test_a_database_is_left_while_a_program_has_it_open_although_nothing_was_written(corral):
    path = corral.files({".gitignore": "app.db*\n"}) / "app.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as server:
        server.executescript("pragma journal_mode=wal; create table t (n)")
        insert = "import sqlite3; sqlite3.connect('app.db').executescript('insert into t values (1)')"
        corral("--exec", f'python -c "{insert}"')

        undo = corral("--undo")

        assert "a program has the database open" in undo.err
        assert server.execute("select n from t").fetchall() == [(1,)]


def test_the_packages_that_corral_runs_on_are_read_only_in_its_workspace(tools, monkeypatch):
    tools.files({"env/pyvenv.cfg": "", "env/lib/module.py": "old"})
    monkeypatch.setattr(
        "corral.workspace.guards.sys", SimpleNamespace(prefix=tools.root / "env", platform=sys.platform)
    )

    tools(shell("echo new > env/lib/module.py"))

    assert (tools.root / "env/lib/module.py").read_text() == "old"


def test_a_protected_file_that_had_to_be_put_back_is_reported_as_rewritten(tools):
    tools.files({"test_a.py": "old"})
    tools.new_run(protected=["test_a.py"], sandboxed=False)

    result = tools.workspace.shell.run("echo new > test_a.py", timeout=30)

    assert result.rewrote_protected_file
    assert (tools.root / "test_a.py").read_text() == "old"


def test_a_write_that_the_system_cuts_short_is_completed(store, monkeypatch):
    real_write = os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda descriptor, data: real_write(descriptor, data[:3]))
        key = store.add(b"all of the content")

    assert store.read_whole(key) == b"all of the content"


def test_the_draft_that_a_kill_has_left_in_a_store_is_no_part_of_the_next_content(base, store):
    make_files(base / "objects", {"draft": "half of an earlier content"})

    key = store.add(b"new")

    assert store.read_whole(key) == b"new"
    assert os.listdir(store.folder) == [key]
