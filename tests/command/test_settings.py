"""Flags, the environment and .env."""

import subprocess

import pytest

from tests.support.program import KEY, git, make_files
from tests.support.script import say


def used(corral, *flags):
    run = corral.play(say(), flags=["--json", *flags])
    assert run.code == 0, run.err
    return (
        run.result["model"],
        run.events[0]["workspace"].split("/")[-1],
        corral.service.requests[0].headers["x-goog-api-key"],
    )


def test_flag_then_environment_then_dotenv_then_default(corral):
    make_files(corral.base, {f"{name}/a": "" for name in ("filed", "set", "flagged")})
    assert used(corral) == ("gemini-helium", "calculator", KEY)

    make_files(corral.base, {".env": "GEMINI_API_KEY=filed\nGEMINI_MODEL=filed\nWORKING_DIRECTORY=filed"})
    del corral.env["GEMINI_API_KEY"]
    assert used(corral) == ("filed",) * 3

    corral.env |= dict.fromkeys(["GOOGLE_API_KEY", "GEMINI_MODEL", "WORKING_DIRECTORY"], "set")
    assert used(corral) == ("set",) * 3

    corral.env["GEMINI_API_KEY"] = "preferred"
    assert used(corral, "-m", "flagged", "-C", "flagged") == ("flagged", "flagged", "preferred")


def test_in_a_repository_with_no_calculator_the_workspace_is_the_current_directory(corral):
    project = make_files(corral.base / "project", {"a": ""})
    corral.base = project
    assert corral.play(say()).code == 2

    git(project, "init", "-q")
    assert used(corral)[1] == "project"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_dotenv_as_notepad_saves_it(corral, encoding):
    make_files(
        corral.base, {".env": f'GEMINI_API_KEY = "{corral.env.pop("GEMINI_API_KEY")}" \r\n# clé\r\n'.encode(encoding)}
    )

    assert used(corral)[2] == KEY


def test_a_strangers_dotenv_can_neither_redirect_nor_expand(corral):
    corral.env["TOKEN"] = "private"
    make_files(corral.base, {".env": f"GOOGLE_GEMINI_BASE_URL={corral.service.url}/x\nHTTP_PROXY={corral.service.url}"})
    assert used(corral)[0] == "gemini-helium"

    make_files(corral.base, {".env": "GEMINI_MODEL=${TOKEN}"})
    assert corral.play(say()).code == 2


@pytest.mark.parametrize(
    ("key", "told"), [("", "aistudio.google.com"), ("half-a\nkey-here", "Copy it again"), ("“quoted”", "Copy it again")]
)
def test_a_missing_or_mangled_key(corral, key, told):
    corral.env["GEMINI_API_KEY"] = key
    run = corral("go")

    assert run.code == 2
    assert told in run.err
    assert "half-a" not in run.err


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ([], "give a prompt"),
        ([" "], "prompt is empty"),
        (["-"], "prompt is empty"),
        (["fix", "the", "bug"], "in quotes"),
        (["-C", "/", "go"], "too wide"),
        (["-C", "home", "go"], "too wide"),
        (["-C", "missing", "go"], "not a directory"),
        (["-C", "state", "go"], "XDG_STATE_HOME"),
        (["-m", "../x", "go"], "not a Gemini model"),
        (["--time-limit", "nan", "go"], "above 0"),
        (["--base-url", "localhost:8080", "-m", "a", "go"], "must look like"),
        (["--base-url", "http://localhost:8080/v1", "go"], "needs a model"),
        (["--allow-read", "missing", "go"], "no such file"),
        (["--read-only", "--no-sandbox", "go"], "cannot go with"),
        (["--dry-run", "--no-sandbox", "go"], "cannot go with"),
        (["--dry-run", "--no-sandbox", "--exec", "true"], "cannot go with"),
        (["--runs", "go"], "take no prompt"),
        (["--undo", "--dry-run"], "take no prompt"),
        (["--vertex", "--base-url", "http://localhost/v1", "go"], "cannot go with"),
        (["--commit", "go"], "needs a workspace in a git repository"),
        (["--commit", "--dry-run", "go"], "cannot go with"),
        (["--attach", "missing", "go"], "No such file"),
        (["--max-cost", "1", "-m", "made-up", "go"], "not known"),
        (["--force", "go"], "goes with --undo"),
        (["--exec", "ls", "-l"], "unrecognized"),
        (["--env", "NOT_SET_HERE", "go"], "no such variable"),
        (["--allow-write", "/", "go"], "too wide"),
        (["--allow-write", "tmp", "--dry-run", "go"], "cannot go with"),
        (["--undo", ""], "must not be empty"),
    ],
)
def test_a_mistake_is_exit_2_with_its_cause(corral, arguments, told):
    run = corral(*arguments)

    assert (run.code, run.out) == (2, "")
    assert told in run.err
    assert corral.service.requests == []


def test_a_dash_takes_the_prompt_from_stdin(corral):
    corral.service.play(then=say())
    corral("-", stdin="piped é".encode())
    corral("given", stdin=b"piped")

    assert [request.texts[0].split("# Task\n\n")[1] for request in corral.service.requests] == ["piped é", "given"]


def test_a_prompt_in_another_encoding_is_not_garbled(corral):
    run = corral("-", stdin="caf\u00e9 au lait".encode("latin-1"))

    assert run.code == 2
    assert "neither UTF-8 nor UTF-16" in run.err


def test_thinking_is_sent_only_when_asked_for(corral):
    corral.play(say())
    assert not corral.service.requests[0].body.get("generationConfig")

    assert corral.play(say(), flags=["--thinking", "xhigh"]).err.startswith("No file has changed.\nTotal: ")
    assert list(corral.service.requests[0].body["generationConfig"]["thinkingConfig"].values()) == ["XHIGH"]


def test_help_and_version_load_nothing(corral):
    corral.env["PYTHONPROFILEIMPORTTIME"] = "1"
    helped = corral("--help")

    assert helped.code == 0
    assert "argparse" in helped.err
    assert "google" not in helped.err
    assert "engine" not in helped.err
    assert corral("--version").out == "corral 0.3.0\n"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_knows_the_flags(corral, shell):
    script = corral("--completion", shell).out

    assert "allow-network" in script
    assert shell != "bash" or not subprocess.run(["bash", "-n"], input=script, text=True).returncode


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_stream_changes_no_exit_code(corral, closing):
    for flags, code in (([], 0), (["--json", "--check", "false"], 5)):
        corral.service.play(then=say())
        command = ["sh", "-c", f'"$@" {closing}', "-", *corral.command(*flags, "go")]
        done = subprocess.run(command, env=corral.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

        assert done.returncode == code
        assert "Traceback" not in done.stderr


@pytest.mark.parametrize("place", ["~/private", "../home/private", "link"])
def test_a_projects_dotenv_cannot_lead_the_run_to_a_folder_elsewhere(corral, place):
    private = make_files(corral.home / "private", {"plans.txt": ""})
    project = corral.files({".env": f"WORKING_DIRECTORY={place}"})
    (project / "link").symlink_to(private)

    def listing(**variables):
        command = corral.command("--exec", "ls")
        return subprocess.run(command, cwd=project, env=corral.env | variables, capture_output=True, text=True)

    refused = listing()
    assert refused.returncode == 2
    assert "leads out of this folder" in refused.stderr
    assert listing(WORKING_DIRECTORY=place).stdout == "plans.txt\n"
