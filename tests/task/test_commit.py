"""--commit and --atomic."""

import os
import threading

import pytest

from corral import run_task
from corral.task.commit_message import commit_message
from tests.support.program import commit_all, git, make_files, picture
from tests.support.script import edit, error, say, shell, together, write

WORK = together(edit("a", "1", "2"), write("new/b", "b\n"), shell("rm gone; chmod +x new/b; echo x > out.log"))


@pytest.fixture
def root(corral):
    commit_all(root := corral.files({"a": "1\n", "gone": "", "staged": "", "unstaged": "", ".gitignore": "*.log\n"}))
    git(root, "config", "user.name", "Ada")
    git(root, "config", "user.email", "ada@example.com")
    corral.env["PATH"] = os.environ["PATH"]  # The same git as the test's.
    return root


def test_the_runs_work_is_committed_and_the_users_stays_as_it_was(corral, root):
    corral.files({"staged": "mine", "unstaged": "mine", "untracked": "mine"})
    git(root, "add", "staged")

    run = corral.play(WORK, write("own.log", ""), say("Mend the count. It was one off."), flags=["--commit", "--json"])

    assert run.result["commit"] == git(root, "rev-parse", "HEAD").strip()
    assert len(corral.service.requests) == 3
    assert git(root, "show", "--format=%s", "--name-status") == "Mend the count\n\nM\ta\nD\tgone\nA\tnew/b\n"
    assert git(root, "status", "--short") == "M  staged\n M unstaged\n?? untracked\n"


@pytest.mark.parametrize("is_staged", [False, True])
def test_a_file_that_holds_both_stops_the_commit(corral, root, is_staged):
    corral.files({"a": "1\nmine\n"})
    if is_staged:
        git(root, "add", "a")
        corral.files({"a": "1\n"})

    run = corral.play(WORK, say(), flags=["--commit"])

    assert run.code == 1
    assert "a would bring changes of yours" in run.err
    assert git(root, "rev-list", "--count", "HEAD") == "1\n"


def test_no_hook_filter_or_monitor_runs(corral, root):
    trap = f"#!/bin/sh\ntouch {corral.base}/escaped; cat\n"
    hooks = ("pre-commit", "commit-msg", "post-commit", "reference-transaction", "post-index-change")
    for name in corral.files({f"hooks/{name}": trap for name in hooks}).glob("hooks/*"):
        name.chmod(0o755)
    corral.files({".gitattributes": "unstaged filter=own\n", "unstaged": ""})
    git(root, "add", ".gitattributes")
    for setting in ("filter.own.clean", "filter.own.smudge", "core.fsmonitor"):
        git(root, "config", setting, "hooks/pre-commit")
    git(root, "config", "core.hooksPath", "hooks")

    assert corral.play(WORK, say(), flags=["--commit"]).code == 0
    assert "needs a filter" in corral.play(write("unstaged", "x"), say(), flags=["--commit"]).err
    assert not (corral.base / "escaped").exists()


def test_in_a_subfolder_with_crlf_conversion_and_through_run_task(corral, root):
    git(root, "config", "core.autocrlf", "true")
    git(make_files(root, {"sub/a": "1\r\n"}), "add", "sub")
    git(root, "commit", "-qm", "sub")
    corral.service.play(edit("a", "1", "2"), say(), say())

    assert run_task("go", root / "sub", commit=True)["commit"]
    assert git(root, "show", "HEAD:sub/a") == "2\n"
    assert run_task("go", root / "sub", commit=True)["commit"] is None
    assert git(root, "status", "--short") == ""


def test_four_runs_in_four_packages_commit_at_once(corral, root):
    commit_all(corral.files({f"{package}/a": "1\n" for package in "wxyz"}))
    all_done = threading.Barrier(4, timeout=60)

    def turn(request):
        if not request.results:
            return edit("a", "1", "2")
        all_done.wait()
        return say()

    corral.service.play(then=turn)
    runs = [corral.start("-C", root / package, "--commit", "go") for package in "wxyz"]

    assert [corral.finish(run).code for run in runs] == [0, 0, 0, 0]
    assert sorted(git(root, "log", "-4", "--format=", "--name-only").split()) == ["w/a", "x/a", "y/a", "z/a"]
    assert git(root, "status", "--short") == ""


def test_a_report_of_the_check_is_left_out_and_a_lock_file_that_it_updated_goes_in(corral, root):
    commit_all(corral.files({"deps.lock": "1\n"}))
    check = "cp a junit.xml; cp a deps.lock; grep 2 a"

    assert corral.play(edit("a", "1", "2"), say(), flags=["--commit", "--check", check]).code == 0
    assert git(root, "show", "--format=", "--name-only") == "a\ndeps.lock\n"
    assert git(root, "status", "--short") == "?? junit.xml\n"


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("```python\nx = 1\n```\nSet x. It was unset.", "Set x"),
        ("````md\n```\ninner\n```\n````\n\nfix the readme", "fix the readme"),
        ("~~~\r\nx = 1\r\n~~~\r\nSet x.\r\n", "Set x"),
        ("## Summary\n\n---\n1. **Fixed** `a.b` in v1.2:\n2. More", "Fixed `a.b` in v1.2"),
        ("**Summary:**\n| a | b |\n\n- Mend the count", "Mend the count"),
        ("# Mend the count", "Mend the count"),
        ("#12 is fixed", "#12 is fixed"),
        ("# 概要\n優先順位を修正しました。テストも通ります。", "優先順位を修正しました"),
        ("修" * 100, "修" * 69 + "..."),
        ("word " * 30, "word " * 13 + "word..."),
        ("```\nnever closed", "Changes made by Corral"),
        (" \0", "Changes made by Corral"),
    ],
)
def test_the_subject_is_the_first_sentence_of_prose(text, subject):
    assert commit_message(text).splitlines()[0] == subject


def test_the_body_is_the_whole_answer_unless_the_subject_says_it_all():
    assert commit_message("Mend it.") == "Mend it\n"
    assert commit_message("# Done\nMend it.") == "Mend it\n\n# Done\nMend it.\n"


def test_a_run_that_fails_commits_nothing_and_with_atomic_is_taken_back(corral, root):
    before = picture(root)
    run = corral.play(WORK, then=say(), flags=["--atomic", "--commit", "--check", "false", "--json"])

    assert (run.code, run.result["changes"], run.result["taken_back"]) == (5, [], True)
    assert picture(root) == before
    assert corral("--redo").code == 0
    assert (root / "a").read_text() == "2\n"


def test_atomic_takes_back_only_this_invocation_and_a_resumed_model_is_told(corral, root):
    corral.play(write("first", ""), error(400))
    corral.service.play(write("second", ""), error(403), say())

    assert corral("--resume", "last", "--atomic").code == 4
    assert (root / "first").exists()
    assert not (root / "second").exists()
    assert corral("--resume", "last").code == 0
    assert "has undone" in corral.service.requests[-1].texts[-1]


def test_a_rename_with_an_edit_is_shown_as_a_rename_and_applies(corral, root):
    corral.files({"old.py": "".join(f"line {number}\n" for number in range(20))})
    before = picture(root)
    corral("--exec", "mv old.py new.py; echo more >> new.py")

    patch = corral("--diff").out
    assert "rename from old.py\nrename to new.py\n" in patch
    assert "-line" not in patch
    git(root, "apply", "-R", stdin=patch.encode())
    assert picture(root) == before


def test_the_subject_of_a_resumed_run_is_its_first_prompt(corral):
    commit_all(corral.files({"a": "a"}))
    make_files(corral.home, {".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n"})
    corral.play(write("parser.py", ""), say(), prompt="Add a parser")
    corral.play(write("b", ""), say("Typo mended."), prompt="mend the typo", flags=["--resume", "last", "--commit"])

    assert git(corral.workspace, "log", "-1", "--format=%s") == "Add a parser\n"
    assert "Typo mended." in git(corral.workspace, "log", "-1", "--format=%b")
