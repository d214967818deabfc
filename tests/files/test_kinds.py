"""One function says what kind of file a path is, and work is what git would show."""

import itertools
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corral.files.folder_marks import CACHE_TAG
from corral.files.kinds import Kind
from corral.files.listing import work_files
from corral.workspace.recovery import kinds_in
from tests.support.program import commit_all, git, make_files
from tests.support.script import call, edit, say, shell, together

FILES = ["a.py", "b.log", "ab", "c d", "src/a.py", "src/b.log", "src/deep/ab", "src/deep/src/x", "x/y/a.py", "x/[a]"]
PIECES = ["*", "**", "?", "/", "a", "b", ".py", ".log", "src", "deep", "x", "[a-b]", "[!a]", "\\[a]", "[", "c d", " "]
RULES = st.lists(
    st.tuples(st.sampled_from(["", "", "!", "#"]), st.lists(st.sampled_from(PIECES), min_size=1, max_size=4)).map(
        lambda rule: rule[0] + "".join(rule[1])
    ),
    max_size=5,
).map("\n".join)
rounds = itertools.count()


@settings(max_examples=300)
@given(RULES, RULES)
def test_ignore_rules_are_read_as_git_reads_them(base, top, nested):
    if not (base / "r").exists():
        git(make_files(base / "r", dict.fromkeys(FILES, "")), "init", "-q")
    root = make_files(base / "r", {".gitignore": top, "src/.gitignore": nested})

    assert work_files(kinds_in(root)) == sorted(git(root, "ls-files", "-zo", "--exclude-standard").split("\0")[:-1])


@pytest.mark.parametrize(
    ("name", "beside", "kind"),
    [
        ("build/a.py", [], Kind.WORK),
        ("out/a.o", [], Kind.IGNORED),
        ("out/a.o", ["out/CMakeCache.txt"], Kind.BUILD),
        ("out/a.c", ["out/CMakeCache.txt", "out/CMakeLists.txt"], Kind.IGNORED),
        ("target/a", ["pom.xml"], Kind.BUILD),
        ("target/a", [], Kind.IGNORED),
        ("tagged/a", ["tagged/CACHEDIR.TAG"], Kind.CACHE),
        ("pkg/__pycache__/a.pyc", [], Kind.CACHE),
        ("web/node_modules/x/.env", [], Kind.INSTALLED),
        ("node_modules/.vite/a", [], Kind.CACHE),
        ("env/lib/a.py", ["env/pyvenv.cfg", "env/bin/python", "env/CACHEDIR.TAG"], Kind.INSTALLED),
        ("app/a.py", ["app/pyvenv.cfg", "app/bin/python"], Kind.WORK),
        (".tox/py/a", [], Kind.INSTALLED),
        ("sub/.git/config", [], Kind.GIT),
        ("out/.env", [], Kind.SECRET),
        ("kept/a", [], Kind.PROTECTED),
    ],
)
def test_kinds(base, name, beside, kind):
    root = make_files(base / "r", dict.fromkeys([name, *beside], CACHE_TAG) | {".gitignore": "out\ntarget\n"})

    assert kinds_in(root, ["kept"]).of(name) is kind


def test_what_git_tracks_is_work_whatever_else_it_looks_like(tools, corral):
    commit_all(corral.files({".gitignore": "*.log\nout\n", "a.log": "hit", "out/b": "hit", "node_modules/c": "hit"}))
    root = corral.files({"d.log": "hit", "out/e": "hit"})

    assert work_files(kinds_in(root)) == [".gitignore", "a.log", "node_modules/c", "out/b"]


def test_a_pipe_named_gitignore_is_not_waited_for(base):
    os.mkfifo(make_files(base / "r", {"a": ""}) / ".gitignore")

    assert "a" in work_files(kinds_in(base / "r"))


def test_the_work_is_listed_and_the_rest_is_counted(sandboxed):
    sandboxed.files({".gitignore": "*.log\n*.ini\n", "a.py": "1\n", "set.ini": "1\n", "node_modules/x/i.js": "1\n"})
    build = f"mkdir target; echo {CACHE_TAG.decode()} > target/CACHEDIR.TAG; touch target/a.xml a.log b.log"
    steps = together(edit("a.py", "1", "2"), edit("set.ini", "1", "2"), shell(f"{build}; echo 2 > node_modules/x/i.js"))

    run = sandboxed.play(steps, say(), flags=["--json"])

    assert [change["path"] for change in run.result["changes"]] == ["a.py", "set.ini"]
    assert run.result["installed_changes"] == [{"path": "node_modules", "files": 1}]
    assert "1 file of the packages installed in node_modules" in run.err
    assert "2 files that git ignores" in run.err
    assert sandboxed("--diff").out.count("diff --git") == 2


def test_ignored_data_of_any_size_stops_no_command_and_is_not_lost(tools, monkeypatch):
    for limit in ("MOST_FILES", "MOST_IGNORED_FILES"):
        monkeypatch.setattr(f"corral.journal.keeper.{limit}", 3)
    monkeypatch.setattr("corral.journal.scan.MOST_IN_ONE_AREA", {Kind.IGNORED: 15})
    files = {f"{folder}/{number}": "data" for folder, count in (("some", 10), ("many", 20)) for number in range(count)}
    tools.files(files | {".gitignore": "some\nmany\n"})

    result = tools(shell("for f in some/*; do echo x > $f; done; rm some/1; rm many/1"))

    assert "too large for undo" in result
    assert tools.undo() is None
    assert {name: (tools.root / name).read_text() for name in files} == files


def test_a_path_with_brackets_is_taken_as_it_is(corral):
    corral.files({"app/[locale]/page.tsx": "hit"})
    steps = together(
        call("search_files", pattern="hit", glob="app/[locale]/page.tsx"), edit("app/[locale]/page.tsx", "h", "")
    )

    found, refused = corral.results(steps, flags=["--protect", "app/[locale]/page.tsx"])

    assert "page.tsx:1: hit" in found
    assert "protected" in refused
