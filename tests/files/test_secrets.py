"""Secrets stay home."""

import base64
import json
import os
import random
import subprocess
import sys

import pytest

from corral.files.git_secrets import may_show_history
from corral.files.secrets import is_secret as is_secret_file
from tests.support.program import KEY, commit_all, git, make_files, picture
from tests.support.script import call, edit, read, say, shell, together, write

SECRET = "hunter2-is-the-password"
DOTENV = f"PASSWORD={SECRET}\nGEMINI_API_KEY={KEY}\n"
PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n"


def leaked(corral):
    sent = json.dumps([request.body for request in corral.service.requests])
    return SECRET in sent or SECRET[::-1] in sent


@pytest.mark.parametrize(
    ("name", "content", "is_secret"),
    [
        *((name, "", True) for name in (".env", ".ENV", ".env.local", "deploy/prod.env", ".envrc", "tests/.env")),
        *((name, "", True) for name in ("id_rsa", "id_ed25519", ".aws/config", "tls.key", "secrets.yaml")),
        *((name, "", False) for name in (".env.example", ".env.local.sample", "id_rsa.pub", "env.py", "secrets.py")),
        *((name, "", True) for name in ("prod.env.bak", ".env copy", "terraform.tfstate.backup", "secrets.prod.yaml")),
        *((name, "", True) for name in ("id_rsa.bak", "credentials copy.json", "tls.key.old", "#.env#", ".env.swp")),
        *((name, "", False) for name in (".env.example.bak", "secrets.example.yaml", "keys.py", "environment.yml")),
        (".npmrc", "//registry.test/:_authToken=0123-abcd-4567", True),
        (".npmrc", "registry=https://registry.test/\n//registry.test/:_authToken=${TOKEN}", False),
        ("server.pem", PRIVATE_KEY, True),
        ("deploy_key", PRIVATE_KEY, True),
        ("cacert.pem", "-----BEGIN CERTIFICATE-----", False),
        ("tests/certs/server.key", PRIVATE_KEY, False),
    ],
)
def test_the_rule(tools, name, content, is_secret):
    tools.files({name: content})

    assert is_secret_file(tools.root, name) == is_secret


def test_no_file_tool_shows_or_changes_a_secret_under_any_name(corral):
    root = corral.files({".env": DOTENV, ".env.example": "PASSWORD=fill-me-in", "conf/live.txt": DOTENV})
    (root / "soft.txt").symlink_to(".env")
    (root / "conf/.env").symlink_to("live.txt")
    os.link(root / ".env", root / "hard.txt")
    before = picture(root)
    names = (".env", "soft.txt", "hard.txt", "conf/live.txt")
    attempts = [step for name in names for step in (read(name), write(name, "x"), edit(name, "PASSWORD", "x"))]

    corral.play(together(*attempts, call("search_files", pattern="PASSWORD")), say(), prompt=" ".join(names))

    *refusals, search = corral.service.results
    assert all("may hold secrets" in refusal for refusal in refusals)
    assert search == ".env.example:1: PASSWORD=fill-me-in"
    assert not leaked(corral)
    assert picture(root) == before


def test_no_command_reads_a_secret(confined):
    root = confined.files({".env": DOTENV, "deep/keys/server.pem": PRIVATE_KEY, "open/a.txt": "a"})
    os.link(root / ".env", root / "open/hard.txt")
    attempts = [
        shell("rev .env deep/keys/server.pem open/hard.txt; grep -r hunter . | rev"),
        shell("ln -s .env soft; ln .env open/link; cp .env open/copy; rev soft open/link open/copy"),
        shell("mv .env moved; mv deep open/deep; mv deep/keys deep/other; rev moved open/deep/*/* deep/*/*"),
        shell("chmod 000 deep"),
        shell("chmod 755 deep; rev moved soft open/* open/deep/*/* deep/*/*"),
        together(read("moved"), read("open/link"), call("search_files", pattern="hunter")),
    ]

    results = confined.results(*attempts)
    assert not leaked(confined)
    assert "--allow-read" in results[0]
    assert (root / ".env").read_text() == DOTENV
    assert (root / "deep/keys/server.pem").read_text() == PRIVATE_KEY

    confined.results(attempts[0], flags=["--no-sandbox"])
    assert leaked(confined)


@pytest.mark.parametrize(
    "command",
    [
        "echo x > .env; chmod 777 conf/.env; echo x > .git/config; echo x > .git/hooks/pre-commit",
        "rm -rf .env conf/.env .git",
        "mv conf other; mv .git other-git; rm .env; mkdir -p .env/x; rm -rf other other-git",
        "git init -q conf; git -c user.name=a -c user.email=a@b commit --allow-empty -qm x",
    ],
)
def test_no_command_changes_a_secret_or_git(confined, command):
    root = confined.files({".env": DOTENV, "conf/.env": DOTENV, "a.txt": "a"})
    git(root, "init", "-q")
    before = picture(root)

    assert "[sandbox]" in confined.results(shell(command))[0]

    assert picture(root) == before
    assert not any(KEY.encode() in (content or b"") for _, content in picture(confined.state).values())
    assert list((confined.base / "tmp").iterdir()) == []


def test_cutting_the_link_to_a_secret_does_not_open_it(confined):
    root = confined.files({"conf/live.txt": DOTENV})
    (root / "middle").symlink_to("conf/live.txt")
    (root / ".env").symlink_to("middle")

    confined.results(shell("rm .env middle"), shell("rev conf/live.txt"), read("conf/live.txt"))

    assert not leaked(confined)
    assert (root / ".env").is_symlink()


def test_with_the_sandbox_off_git_can_be_changed_and_undone(corral):
    commit_all(corral.files({"a.txt": "a"}))
    before = picture(corral.workspace)

    corral.results(shell("rm -rf .git"), flags=["--no-sandbox"])

    assert not (corral.workspace / ".git").exists()
    assert corral("--undo").code == 0
    assert picture(corral.workspace) == before


def test_git_does_not_print_a_committed_secret_or_call_it_changed(sandboxed):
    commit_all(sandboxed.files({".env": DOTENV, "a.txt": "a\n"}))
    git(sandboxed.workspace, "remote", "add", "origin", f"https://me:{SECRET}@example.com/x.git")

    status, *_ = sandboxed.results(shell("git status --short; git diff"), shell("git log -p; git remote -v"))

    assert status == "Exit code 0\n(no output)"
    assert not leaked(sandboxed)


def test_allow_read_opens_one_secret_and_it_still_cannot_change(confined):
    root = confined.files({".env": DOTENV, ".env.prod": "TOKEN=another-long-secret"})
    attempts = together(read(".env"), shell("cat .env .env.prod; echo x > .env"), write(".env", "x"))

    by_tool, by_command, writing = confined.results(attempts, flags=["--allow-read", ".env"])

    assert SECRET in by_tool
    assert SECRET in by_command
    assert "another-long" not in by_command
    assert KEY not in by_tool + by_command
    assert writing.startswith("error")
    assert (root / ".env").read_text() == DOTENV


def test_a_suite_can_read_its_test_certificates(sandboxed):
    sandboxed.files({".env": DOTENV, "tests/certs/server.key": "for tests only"})

    assert sandboxed.results(shell("cat tests/certs/server.key")) == ["Exit code 0\nfor tests only"]


def test_the_key_is_masked_wherever_it_turns_up(corral):
    corral.files({"notes.txt": f"my key is {KEY}"})
    corral.play(together(read("notes.txt"), shell("cat notes.txt")), say(KEY), flags=["-v"], prompt=f"use {KEY}")

    assert KEY not in json.dumps([request.body for request in corral.service.requests])
    assert KEY not in next(corral.state.rglob("record.jsonl")).read_text()


def test_a_command_gets_a_stand_in_with_the_names_and_the_harmless_settings(sandboxed):
    settings = f"# {SECRET}\nDEBUG=true\nSECRET_KEY='{SECRET}'\nDB_URL=postgres://app:{SECRET}@db:5432/app\nA=private\n"
    sandboxed.files({".env": settings, "secrets.json": json.dumps({"port": 80, "db": {"password": SECRET}}, indent=1)})
    load = "import dotenv, json; print(dict(dotenv.dotenv_values('.env')), json.load(open('secrets.json')))"

    (result,) = sandboxed.results(shell(f'python -c "{load}"; rev .env'))

    assert result.startswith("Exit code 0")
    assert not leaked(sandboxed)
    assert "private" not in result
    for kept in ("'DEBUG': 'true'", "'SECRET_KEY': 'stand-in", "@db:5432/app", "'port': 80", "'password': 'stand-in"):
        assert kept in result


def test_beside_a_secret_new_files_can_be_read_and_run(confined):
    confined.files({".env": DOTENV, "old.txt": "old\n"})
    script = "printf '#!/bin/sh\\necho ran\\n' > build/run; chmod +x build/run; build/run; cp /bin/echo e; ./e too"
    moved = "echo moved > $TMPDIR/m; mv $TMPDIR/m m; cat m; (umask 027; echo private > p); stat -c %a p"
    database = "python -c \"import sqlite3; sqlite3.connect('db').execute('create table t (a)')\""

    (result,) = confined.results(
        shell(f"set -e; sed -i s/old/new/ old.txt; cat old.txt; mkdir build; {script}; {moved}; {database}")
    )

    assert result == "Exit code 0\nnew\nran\ntoo\nmoved\n640"


def test_a_committed_secret_is_readable_and_masked_but_not_what_the_user_has_put_in_it_since(sandboxed):
    commit_all(sandboxed.files({".env.test": "TEST_PASSWORD=for-tests-123\n", ".env": "PASSWORD=\n"}))
    sandboxed.files({".env": DOTENV})

    for flags in ([], ["--dry-run"]):
        (result,) = sandboxed.results(
            shell("grep -c for-tests-123 .env.test; cat .env.test; rev .env; git diff"), flags=flags
        )
        assert result.startswith("Exit code 0\n1\nTEST_PASSWORD=[secret:")
        assert not leaked(sandboxed)


def test_a_secret_in_a_folder_that_a_flag_opens_is_still_secret(confined):
    other = make_files(confined.base / "other", {".env": DOTENV, ".ssh/config": SECRET, "notes": "open"})

    for flag in ("--allow-read", "--allow-write"):
        (result,) = confined.results(shell(f"cd {other}; cat notes; rev .env .ssh/*; echo > .env"), flags=[flag, other])
        assert "open" in result
        assert not leaked(confined)
        assert (other / ".env").read_text() == DOTENV


def test_a_subfolder_has_the_repositorys_rules_and_hides_its_password_also_in_a_dry_run(corral):
    top = make_files(corral.base / "top", {".gitignore": "*.log\n", "app/a.py": "x = 1\n"})
    commit_all(top)
    make_files(top, {"app/private.log": SECRET})
    git(top, "remote", "add", "origin", f"https://me:{SECRET}@example.com/x.git")
    first_messages = []

    for flags in ([], ["--dry-run"]):
        (result,) = corral.results(shell("git remote -v; git status -s"), flags=["-C", top / "app", *flags])
        assert "https://me:[secret:" in result
        assert result.endswith("(push)")
        assert not leaked(corral)
        first_messages.append(corral.service.requests[0].texts[0])

    assert first_messages[0] == first_messages[1]
    assert "private.log" not in first_messages[0]


@pytest.mark.parametrize(
    "inclusion", [None, "include.path", "includeIf.gitdir:**/calculator/.git.path", "includeIf.onbranch:other.path"]
)
def test_a_token_in_gits_settings_is_masked(corral, inclusion):
    root = corral.files({"a.txt": "a"})
    commit_all(root)
    token = base64.b64encode(f"x-access-token:{SECRET}".encode()).decode()
    file = ".git/job" if inclusion else ".git/config"
    git(root, "config", "--file", file, "http.https://example.com/.extraheader", f"AUTHORIZATION: basic {token}")
    git(root, "config", "--file", file, "http.extraheader", "Accept: application/json")
    git(root, "config", "branch.secrets.merge", "refs/heads/secrets")
    if inclusion:
        git(root, "config", inclusion, "job")

    (result,) = corral.results(shell(f"git config -l; cat {file}"))

    assert token[:12] not in result
    assert "AUTHORIZATION: basic [secret:" in result
    assert "Accept: application/json" in result
    assert "refs/heads/secrets" in result


def test_a_secret_that_was_stashed_while_untracked_is_masked_under_later_stashes(corral):
    root = corral.files({"a.txt": "a"})
    commit_all(root)
    corral.files({"conf/.env": f"\ufeffPASSWORD={SECRET}\r\n", ".npmrc": "_authToken=0123-abcd-4567\n"})
    git(root, "stash", "-u")
    corral.files({"a.txt": "later"})
    git(root, "stash")

    (result,) = corral.results(shell("git stash show -p -u stash@{1}"))

    assert not leaked(corral)
    assert "PASSWORD=[secret:" in result
    assert "_authToken=[secret:" in result


def test_each_value_that_a_stash_shows_of_a_tracked_secret_is_masked(corral):
    root = corral.files({".env": "PASSWORD=value-when-committed\nPRIMARY_KEY=user_id\n"})
    commit_all(root)
    corral.files({".env": "PASSWORD=value-when-staged\nPRIMARY_KEY=user_id\n"})
    git(root, "add", ".env")
    corral.files({".env": "PASSWORD=value-when-stashed\nPRIMARY_KEY=user_id\n"})
    git(root, "stash")
    corral.files({".env": DOTENV})

    (result,) = corral.results(shell("git stash show -p; git show stash^2:.env"))

    assert "value-when" not in result
    assert result.count("PASSWORD=[secret:") == 3
    assert "PRIMARY_KEY=user_id" in result


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_secret_file_that_only_an_old_commit_has_is_masked(sandboxed, encoding):
    settings = f"PASSWORD={SECRET}\r\nPRIMARY_KEY=user_id\r\n"
    root = sandboxed.files({"a.txt": "a", "conf/.env": settings.encode(encoding)})
    commit_all(root)
    git(root, "rm", "conf/.env")
    git(root, "commit", "-m", "Take the settings out")

    (result,) = sandboxed.results(shell(f"git show HEAD~:conf/.env | iconv -f {encoding} -t utf-8"))

    assert not leaked(sandboxed)
    assert "PASSWORD=[secret:" in result
    assert "PRIMARY_KEY=user_id" in result


def test_an_old_key_is_masked_without_its_header_and_an_old_certificate_is_not(corral):
    key, certificate = (base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in (1, 2))
    root = corral.files(
        {
            "site.pem": f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n",
            "authority.pem": f"-----BEGIN CERTIFICATE-----\n{certificate}\n-----END CERTIFICATE-----\n",
        }
    )
    commit_all(root)
    git(root, "rm", "site.pem", "authority.pem")
    git(root, "commit", "-m", "Take them out")

    (result,) = corral.results(shell("git log -p | grep -v -e -----"))

    assert key not in result
    assert certificate in result


def test_the_settings_and_history_of_a_submodule_are_masked(corral, base):
    library = make_files(base / "library", {".env": f"PASSWORD={SECRET}\n", "a.txt": "a"})
    commit_all(library)
    git(library, "rm", ".env")
    git(library, "commit", "-m", "Take the settings out")
    root = corral.files({"a.txt": "a"})
    commit_all(root)
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/library")
    git(root / "vendor/library", "config", "http.extraheader", "Authorization: Bearer 0123-abcd-4567")

    (result,) = corral.results(shell("cd vendor/library; git log -p; git config -l"))

    assert not leaked(corral)
    assert "PASSWORD=[secret:" in result
    assert "Bearer [secret:" in result


@pytest.mark.parametrize(
    ("arguments", "shape"),
    [
        ([f"--db-password={SECRET}"], "tr '\\0' ' '"),
        (["--token", SECRET], "tr '\\0' '\\n'"),
        (["-password", f"two words {SECRET}"], "tr '\\0' ' '"),
        ([f"PGPASSWORD={SECRET}-and-more"], "tr '\\0' ' ' | sed 's/-and-more//'"),
    ],
)
def test_a_password_on_the_command_line_of_another_program_is_not_shown(sandboxed, arguments, shape):
    sandboxed.files({"usage.txt": "tool --token YOUR-OWN-1"})
    command = [sys.executable, "-c", "input()", *arguments, "--no-password", "src/app.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as other:
        (result,) = sandboxed.results(shell(f"cat /proc/{other.pid}/cmdline | {shape}; cat usage.txt"))
        other.communicate(b"\n")

    assert not leaked(sandboxed)
    assert "YOUR-OWN-1" in result
    assert ("src/app.py" in result) == (sandboxed.level == "basic")


def test_a_secret_file_that_became_a_sample_is_masked_in_the_patches_that_a_script_prints(corral):
    root = corral.files({".env": f"PASSWORD={SECRET}\n", "history.sh": "git log -p"})
    commit_all(root)
    git(root, "mv", ".env", ".env.example")
    git(root, "commit", "-m", "Make it a sample")
    corral.files({".env.example": "PASSWORD=\n"})
    git(root, "commit", "-am", "Blank it")

    (result,) = corral.results(shell("sh history.sh"))

    assert not leaked(corral)
    assert "PASSWORD=[secret:" in result


def test_the_prompt_is_not_taken_for_another_programs_password(sandboxed):
    sandboxed.files({"a.py": "token=session_id\n"})
    sandboxed.may_fork = False

    sandboxed.play(shell("cat a.py"), say(), prompt="explain token=session_id")

    assert "session_id" in sandboxed.service.results[0]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_file_that_was_renamed_to_a_secret_in_a_nested_clone_is_masked(corral, flags):
    clone = make_files(corral.workspace / "lib", {"config.txt": f"PASSWORD={SECRET}\n", "a.txt": "a"})
    commit_all(clone)
    git(clone, "mv", "config.txt", ".env")
    git(clone, "commit", "-m", "Rename it")
    git(clone, "rm", ".env")
    git(clone, "commit", "-m", "Take it out")

    (result,) = corral.results(shell("git -C lib show HEAD~:.env"), flags=flags)

    assert "PASSWORD=[secret:" in result


@pytest.mark.parametrize(
    ("command", "output", "is_read"),
    [
        ("git status && git log --oneline -5", "", False),
        ("git diff", "diff --git a/src/key_map.py b/src/key_map.py", False),
        ("git diff HEAD~9", "diff --git a/conf/.env b/conf/.env", True),
        ("git log -p | grep PASS", "", True),
        ("git status; git grep PASS HEAD~9", "", True),
    ],
)
def test_the_history_is_read_only_if_a_command_may_have_shown_it(command, output, is_read):
    assert may_show_history(command, output) == is_read
