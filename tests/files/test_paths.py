"""No path leaves the workspace."""

import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corral.errors import Refusal
from corral.files.paths import matcher, resolve
from tests.support.program import make_files, picture
from tests.support.script import call, edit, read, write


@pytest.fixture
def maze(tools, base):
    make_files(base, {"calculator-old/x.py": "print('outside')", "calculator/pkg/x.py": ""})
    links = {"out": base / "calculator-old", "file.py": "../calculator-old/x.py", "up": "..", "loop": "loop"}
    for name, target in (links | {"in": "pkg", "dangling": "../calculator-old/new"}).items():
        (tools.root / name).symlink_to(target)
    return tools


@pytest.mark.parametrize(
    "path",
    [
        "../calculator-old/x.py",
        "{base}/calculator-old/x.py",
        "out/x.py",
        "file.py",
        "dangling",
        "loop/../out/x.py",
        "up",
    ],
)
def test_every_tool_refuses_a_way_out(maze, base, path):
    path, before = path.format(base=base), picture(base / "calculator-old")
    for attempt in (
        read(path),
        write(path, "x"),
        edit(path, "outside", "x"),
        call("run_python_file", file_path=path),
        call("get_files_info", directory=path),
        call("search_files", pattern=".", directory=path),
    ):
        assert "is outside the workspace" in maze(attempt)
    assert picture(base / "calculator-old") == before


PARTS = ["..", ".", "", "pkg", "out", "up", "in", "loop", "dangling", "calculator", "calculator-old", "x.py", "~", "\0"]


@given(st.lists(st.sampled_from(PARTS), max_size=7).map("/".join))
def test_a_path_that_is_accepted_is_inside_and_free_of_links(maze, given):
    with suppress(Refusal):
        path = resolve(maze.root, given)
        assert path.is_relative_to(maze.root)
        assert ".." not in path.parts
        assert not any(map(os.path.islink, (path, *path.parents)))


def test_the_workspace_name_is_a_prefix_when_only_that_reading_exists(maze):
    for spelling in ("calculator/pkg/x.py", "./calculator/in/x.py", "../calculator/pkg/x.py", f"{maze.root}/pkg/x.py"):
        assert resolve(maze.root, spelling) == maze.root / "pkg/x.py"

    assert resolve(maze.root, "calculator/new.py") == maze.root / "new.py"
    assert resolve(maze.root, "calculator/__init__.py") == maze.root / "calculator/__init__.py"

    (maze.root / "calculator").mkdir()
    assert resolve(maze.root, "calculator/pkg/x.py") == maze.root / "pkg/x.py"
    assert resolve(maze.root, "calculator/x.py") == maze.root / "calculator/x.py"


@pytest.mark.parametrize(
    ("glob", "hits", "misses"),
    [
        ("tests.py", ["tests.py", "a/tests.py"], ["tests.pyc"]),
        ("tests/", ["tests/a/b.py", "a/tests/.b"], ["tests2/a"]),
        ("./tests/*.py", ["tests/a.py"], ["a/tests/a.py", "tests/a/b.py"]),
        ("tests/**/*.py", ["tests/a.py", "tests/a/b.py"], ["tests/a.txt"]),
    ],
)
def test_globs(glob, hits, misses):
    assert list(filter(matcher([glob]), hits + misses)) == hits
