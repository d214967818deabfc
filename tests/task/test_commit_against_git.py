"""--commit beside git itself, in each kind of checkout."""

import os
import subprocess

import pytest

from corral.errors import ConfigurationError, Refusal
from corral.files.repository import find_repository
from corral.task.commit import check_can_commit, commit
from tests.support.program import git, make_files
from tests.support.script import edit, shell, write

FILES = {
    ".gitignore": "*.LOG\n",
    "pkg/a": "1\n2\n",
    "pkg/dos": "1\r\n2\r\n",
    "pkg/gone": "gone\n",
    "pkg/tool": "tool\n",
    "pkg/file": "file\n",
    "pkg/folder/b": "b\n",
    "pkg/Readme": "read\n",
    "pkg/staged": "",
    "pkg/unstaged": "",
    "far/away": "far\n",
}
WORK = """
cd pkg; sed -i.old s/1/one/ a dos; rm a.old dos.old gone; chmod +x tool; mv Readme README
rm file; mkdir file; echo x > file/x; rm -r folder; ln -s a folder; rm link; ln -s dos link
printf 'new\\r\\n' > new; echo n > n.log; echo n > n.LOG; for name in ':odd *' -é 'two
lines'; do echo odd > "./$name"; done
"""
CLONE = "git clone -q $ORIGIN ."
SPARSE = "git clone -q --sparse --filter={} file://$ORIGIN .; git sparse-checkout set {} pkg"
SUPER = "git init -q ../super; git -C ../super submodule add -q $ORIGIN sub; git -C ../super commit -qm sub"
CHECKOUTS = {
    "plain": CLONE,
    "no commit yet": "git init -q",
    "detached": f"{CLONE}; git checkout -q --detach",
    "text=auto": f"{CLONE}; echo '* text=auto' > .gitattributes; git add .gitattributes; git commit -qm auto",
    "autocrlf": "git clone -q -c core.autocrlf=true $ORIGIN .",
    "eol=crlf": f"{CLONE}; echo 'a eol=crlf' > .git/info/attributes; rm pkg/a; git checkout -q pkg/a",
    "has a submodule": f"{CLONE}; git submodule add -q $ORIGIN sub; git commit -qm sub; git config submodule.recurse 1",
    "no file modes": f"{CLONE}; git config core.fileMode false; chmod +x pkg/a",
    "ignoreCase": f"{CLONE}; git config core.ignoreCase true",
    "split index": f"{CLONE}; git config core.splitIndex true; git config splitIndex.sharedIndexExpire now",
    "many files": "git clone -q -c feature.manyFiles=true $ORIGIN .",
    "assume-unchanged": f"{CLONE}; git update-index --assume-unchanged pkg/a",
    "shallow": "git clone -q --depth=1 file://$ORIGIN .",
    "sparse and partial": SPARSE.format("blob:none", "--no-sparse-index"),
    "sparse index, no trees": SPARSE.format("tree:0", "--sparse-index"),
    "separate git dir": "git clone -q --separate-git-dir ../store $ORIGIN .; echo new > ../store/info/exclude",
    "linked git dir": f"{CLONE}; mv .git ../store; ln -s ../store .git",
    "worktree": "git clone -q --bare $ORIGIN ../bare; git -C ../bare worktree add -q $PWD",
    "submodule of a worktree": f"""{SUPER}; git -C ../super mv sub calculator; git -C ../super commit -qm move
        git -C ../super worktree add -q --no-checkout ../tree; mv ../tree/.git ..; git -C .. worktree repair
        git -C .. reset -q; git -C .. checkout -q .gitmodules; git -C .. submodule update -q --init""",
    "worktree of a submodule": f"{SUPER}; git -C ../super/sub worktree add -q $PWD",
    "sha256": "git init -q --object-format=sha256; cp -R $ORIGIN/* .; git add .; git commit -qm start",
    "reftable": "git clone -q --ref-format=reftable $ORIGIN .",
}


def sh(folder, script):
    if "--ref-format" in script and "ref-format" not in subprocess.getoutput("git init -h"):
        pytest.skip("this git has no reftable")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


@pytest.fixture(autouse=True)
def origin(base, monkeypatch):
    settings = "[user]\nname=Ada\nemail=ada@example.com\n[protocol.file]\nallow=always\n[uploadpack]\nallowFilter\n"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(make_files(base, {"gitconfig": settings}) / "gitconfig"))
    monkeypatch.setenv("ORIGIN", str(base / "origin"))
    sh(make_files(base / "origin", FILES), "ln -s a pkg/link; git init -q; git add .; git commit -qm start")


def start(tools, script=CLONE):
    sh(tools.root, script)
    tools.new_run()


def committed(tools):
    kinds = tools.workspace.kinds
    check_can_commit(kinds.repository)
    return commit(tools.workspace.journal, kinds, kinds.repository, "Work.")


def last_commit(tools):
    return git(tools.root, "show", "--format=", "--name-status", "--no-renames").splitlines()


@pytest.mark.parametrize("checkout", CHECKOUTS)
def test_the_tree_and_the_index_are_those_that_git_makes(tools, base, checkout):
    twin = base / "twin/calculator"
    work = "mkdir pkg; echo 1 > pkg/a" if checkout == "no commit yet" else WORK
    sh(twin, CHECKOUTS[checkout])
    sh(twin, work)
    if checkout == "ignoreCase":  # Here `git add` takes the new name for the old, and so loses the file.
        sh(twin, "git rm -q pkg/Readme")
    sh(twin, "git add -A; git commit -qm work")
    start(tools, CHECKOUTS[checkout])
    tools(shell(work))

    made = committed(tools)

    assert git(tools.root, "ls-tree", "-r", made) == git(twin, "ls-tree", "-r", "HEAD")
    assert git(tools.root, "diff-index", "--name-only", "HEAD") == ""
    assert git(tools.root, "ls-files", "--stage", "-v", "--sparse") == git(
        twin, "ls-files", "--stage", "-v", "--sparse"
    )
    assert git(tools.root, "status", "--short") == git(twin, "status", "--short")
    git(tools.root, "fsck")


@pytest.mark.parametrize("checkout", ["text=auto", "split index", "sparse index, no trees", "separate git dir"])
def test_the_users_changes_stay_and_the_commit_is_of_one_line(tools, checkout):
    start(tools, f"{CHECKOUTS[checkout]}; echo mine | tee pkg/staged pkg/unstaged pkg/mine; git add pkg/staged")
    tools(edit("pkg/dos", "1", "one"))

    committed(tools)

    assert git(tools.root, "show", "--format=", "--numstat") == "1\t1\tpkg/dos\n"
    assert git(tools.root, "status", "--short") == "M  pkg/staged\n M pkg/unstaged\n?? pkg/mine\n"


@pytest.mark.parametrize("checkout", ["no commit yet", "plain"])
def test_the_users_new_files_stay_staged_or_intended(tools, checkout):
    start(tools, f"{CHECKOUTS[checkout]}; echo mine | tee intended mine; git add mine; git add -N intended")
    tools(write("new", ""))

    committed(tools)

    assert last_commit(tools) == ["A\tnew"]
    assert git(tools.root, "status", "--short") == " A intended\nA  mine\n"


@pytest.mark.parametrize("checkout", ["sparse and partial", "sparse index, no trees"])
def test_a_new_file_outside_the_sparse_folders_goes_in(tools, checkout):
    start(tools, CHECKOUTS[checkout])
    tools(write("far/new", "new"))

    committed(tools)

    assert last_commit(tools) == ["A\tfar/new"]
    assert git(tools.root, "status", "--short") == ""


@pytest.mark.parametrize(
    ("rule", "work"),
    [
        ("echo '*.json' > .gitignore", "mv pkg lib"),
        ("echo '*.json' > .gitignore", "mv pkg lib; echo more >> lib/data/schema.json"),
        ("echo data/ > .gitignore", "mv pkg lib"),
        ("echo data/ > pkg/.gitignore", "mv pkg lib"),
    ],
)
def test_a_tracked_file_that_is_ignored_moves(tools, rule, work):
    start(tools, f"{CLONE}; mkdir pkg/data; echo {{}} > pkg/data/schema.json; {rule}; git add -f .; git commit -qm it")
    tools(shell(f"{work}; echo {{}} > lib/data/output.json"))

    committed(tools)

    assert [line for line in last_commit(tools) if "json" in line] == [
        "A\tlib/data/schema.json",
        "D\tpkg/data/schema.json",
    ]


def test_ignored_output_with_the_name_of_a_deleted_file_is_no_move(tools):
    start(tools, f"{CLONE}; echo made/ > .git/info/exclude")
    tools(shell("rm pkg/a; mkdir made; echo compiled > made/a"))

    committed(tools)

    assert last_commit(tools) == ["D\tpkg/a"]


@pytest.mark.parametrize("checkout", ["plain", "reftable"])
@pytest.mark.parametrize("command", ["merge other", "cherry-pick other", "revert HEAD~", "rebase other"])
def test_nothing_is_committed_while_git_is_in_the_middle_of_something(tools, checkout, command):
    diverged = "git checkout -qb other; echo 3 > pkg/a; git commit -qam 3; git checkout -q -"
    start(tools, f"{CHECKOUTS[checkout]}; {diverged}; for n in 4 5; do echo $n > pkg/a; git commit -qam $n; done")
    tools(write("new", ""))
    sh(tools.root, f"git {command} || git add pkg/a")
    kinds = tools.workspace.kinds

    with pytest.raises(ConfigurationError, match="in progress"):
        check_can_commit(kinds.repository)
    with pytest.raises(Refusal, match="in progress"):
        commit(tools.workspace.journal, kinds, kinds.repository, "Work.")


@pytest.mark.parametrize(
    ("before", "after"),
    [("chmod +x pkg/a", ":"), (":", "echo mine >> pkg/a"), ("git rm -q --cached pkg/a", ":")],
)
def test_any_change_of_the_users_to_the_same_file_stops_the_commit(tools, before, after):
    start(tools, f"{CLONE}; {before}")
    tools(edit("pkg/a", "1", "one"))
    sh(tools.root, after)

    with pytest.raises(Refusal, match="pkg/a would bring changes of yours"):
        committed(tools)


def test_each_prompt_of_a_run_can_be_committed(tools):
    start(tools)
    tools(shell("echo 3 >> pkg/a; echo 3 >> pkg/tool; touch new"))
    committed(tools)
    tools.workspace.journal.go_on(as_new_part=True)
    tools(shell("echo 4 >> pkg/a; rm new"))

    committed(tools)

    assert last_commit(tools) == ["D\tnew", "M\tpkg/a"]


def test_a_secret_is_left_out(tools):
    start(tools)
    tools(shell("echo TOKEN=1 > .env; touch new"))
    assert (tools.root / ".env").exists()

    committed(tools)

    assert last_commit(tools) == ["A\tnew"]


def test_a_file_of_a_repository_inside_is_refused(tools):
    start(tools, f"{CLONE}; git init -q inner")
    tools(write("inner/a", ""))

    with pytest.raises(Refusal, match="another repository"):
        committed(tools)


@pytest.mark.parametrize("lock", ["index.lock", "HEAD.lock"])
def test_a_failure_leaves_head_and_the_index_as_they_were(tools, lock):
    start(tools, f"{CLONE}; echo mine > pkg/staged; git add pkg/staged; touch .git/{lock}")
    tools(shell("echo 3 >> pkg/a; touch new; rm pkg/gone"))
    index = git(tools.root, "ls-files", "--stage")

    with pytest.raises(Refusal, match=lock):
        committed(tools)

    assert git(tools.root, "rev-list", "--count", "HEAD") == "1\n"
    assert git(tools.root, "ls-files", "--stage") == index


def test_after_a_kill_the_work_is_staged_and_can_still_be_committed(tools, monkeypatch):
    start(tools)
    tools(edit("pkg/a", "1", "one"))
    run = subprocess.run

    def die_at_the_ref(command, **options):
        if "update-ref" in command:
            raise SystemExit
        return run(command, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(subprocess, "run", die_at_the_ref)
        committed(tools)

    assert git(tools.root, "status", "--short") == "M  pkg/a\n"
    assert committed(tools)


def test_the_number_of_git_processes_does_not_grow_with_the_files(tools, monkeypatch):
    start(tools, f"{CLONE}; touch $(seq 100); git add .; git commit -qm many")
    tools(shell("echo x | tee $(seq 200)"))
    commands = []
    run = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda command, **options: commands.append(command) or run(command, **options)
    )

    committed(tools)

    assert len(commands) < 50
    assert len(last_commit(tools)) == 200


def test_a_partial_clone_fetches_nothing(tools, base):
    start(tools, f"{CHECKOUTS['sparse and partial']}; git config remote.origin.uploadpack 'touch {base}/fetched; :'")
    tools(edit("pkg/a", "1", "one"))

    assert committed(tools)
    assert tools.workspace.kinds.repository.ask("cat-file", "blob", "HEAD:far/away") == ""
    assert not (base / "fetched").exists()


def test_no_hook_or_filter_from_the_settings_runs(tools, base):
    start(tools, f"{CLONE}; echo 'unstaged filter=a=b' > .git/info/attributes; touch pkg/unstaged")
    for setting in ("filter.a=b.clean", "hook.own.command"):
        git(tools.root, "config", setting, f"touch {base}/escaped; :")
    for event in ("reference-transaction", "post-index-change"):
        git(tools.root, "config", "--add", "hook.own.event", event)
    git(tools.root, "config", "filter.a=b.required", "true")
    tools(edit("pkg/a", "1", "one"))

    assert committed(tools)
    assert not (base / "escaped").exists()


@pytest.mark.parametrize("entry", ["{root}/bin", "calculator/bin", "{root}/../link"])
def test_a_git_in_the_workspace_is_not_run_although_it_is_on_the_path(tools, base, monkeypatch, entry):
    start(tools)
    make_files(tools.root, {"bin/git": f"#!/bin/sh\ntouch {base}/escaped\n"})
    (tools.root / "bin/git").chmod(0o755)
    (base / "link").symlink_to(tools.root / "bin")
    tools(edit("pkg/a", "1", "one"))
    monkeypatch.setenv("PATH", entry.format(root=tools.root), prepend=os.pathsep)

    assert committed(tools)
    assert not (base / "escaped").exists()


@pytest.mark.parametrize("checkout", ["worktree", "submodule of a worktree", "worktree of a submodule"])
def test_commands_can_use_a_git_folder_that_points_back(tools, checkout):
    start(tools, CHECKOUTS[checkout])

    assert "start" in tools(shell("git log --format=%s"))


def test_commands_cannot_read_a_separate_git_folder_until_it_points_back(tools, base):
    start(tools, f"{CHECKOUTS['separate git dir']}; echo private > ../store/diary")
    assert "private" not in tools(shell(f"cat {base}/store/diary"))

    start(tools, "git config core.worktree $PWD")
    assert "private" in tools(shell(f"cat {base}/store/diary"))


@pytest.mark.parametrize(
    ("script", "target"),
    [
        ("mkdir ../papers", "../papers"),
        (":", "$ORIGIN/.git"),
        ("git clone -q --bare $ORIGIN ../bare", "../bare"),
        ("git -C $ORIGIN worktree add -q ../tree", "$ORIGIN/.git/worktrees/tree"),
        (SUPER, "../super/.git/modules/sub"),
        ("git init -q; mv .git store", "store"),
    ],
)
@pytest.mark.parametrize("pointer", ["echo gitdir: {} > .git", "ln -s {} .git"])
def test_a_dot_git_that_leads_to_someone_elses_folder_is_not_believed(base, script, target, pointer):
    sh(base / "project", f"{script}; {pointer.format(target)}")
    repository = find_repository(base / "project")

    assert repository.folders == ()
    with pytest.raises(ConfigurationError, match="needs a workspace in a git repository"):
        check_can_commit(repository)


def test_a_project_that_poses_as_a_worktree_does_not_open_the_folder_around_it(base):
    make_files(base / "worktrees/download", {"project/.git": "gitdir: ..", "gitdir": "project/.git"})

    assert find_repository(base / "worktrees/download/project").folders == ()
