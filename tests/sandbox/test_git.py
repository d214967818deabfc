"""Git tells a command what it would tell the user."""

import shutil
import subprocess

import pytest

from tests.support.program import commit_all, git, make_files
from tests.support.script import shell

CLEAN = ["Exit code 0\n(no output)"]


def as_the_user(corral, command):
    subprocess.run(command, shell=True, cwd=corral.workspace, env=corral.env, check=True, capture_output=True)


def test_the_users_line_endings_are_no_change(sandboxed):
    make_files(sandboxed.home, {".gitconfig": "[core]\nautocrlf\n"})
    commit_all(sandboxed.files({"a.txt": "one\ntwo\n"}))
    as_the_user(sandboxed, "rm a.txt; git checkout a.txt; grep -q '\r' a.txt")

    assert sandboxed.results(shell("touch -d 2001-01-01 a.txt; git diff")) == CLEAN


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_file_in_lfs_is_no_change(sandboxed):
    sandboxed.files({"a.bin": "large"})
    commit = "git add -A; git -c user.name=a -c user.email=a@b commit -m start"
    as_the_user(sandboxed, f"git init; git lfs install; git lfs track a.bin; {commit}")

    assert sandboxed.results(shell("touch a.bin; git status --short")) == CLEAN


def test_a_shared_clone_has_its_history_and_cannot_name_another(sandboxed):
    commit_all(origin := make_files(sandboxed.base / "origin", {"a": "ours"}))
    commit_all(other := make_files(sandboxed.base / "other", {"a": "private"}))
    git(sandboxed.base, "clone", "--shared", str(origin), str(sandboxed.workspace))
    with (sandboxed.workspace / ".git/objects/info/alternates").open("a") as alternates:
        alternates.write(f"{other}/.git/objects\n")

    (result,) = sandboxed.results(shell(f"git show HEAD:a; git show {git(other, 'rev-parse', 'HEAD:a')}"))

    assert "ours" in result
    assert "private" not in result


def test_settings_that_are_included_from_outside_stop_nothing_and_stay_there(sandboxed):
    commit_all(sandboxed.files({"a": ""}))
    included = make_files(sandboxed.base / "runner", {"login": "[http]\nextraheader = private"}) / "login"
    git(sandboxed.workspace, "config", f"includeIf.gitdir:{sandboxed.workspace}/.git.path", str(included))

    assert sandboxed.results(shell(f"git status --short && cat {included}")) == CLEAN


def test_tools_find_the_real_git_and_not_a_path_that_ends_with_the_run(sandboxed):
    commit_all(sandboxed.files({"a": ""}))

    assert sandboxed.results(shell("type -P git")) == [
        f"Exit code 0\n{shutil.which('git', path=sandboxed.env['PATH'])}"
    ]
