"""--config, and the user's own config.toml."""

import shlex

import pytest

import main
from corral import run_task
from corral.task.options import Options, flag_of
from tests.support.program import commit_all, make_files
from tests.support.script import error, finish, say, shell, together, write


def test_a_flag_wins_over_the_file_and_that_over_the_users_own(corral):
    make_files(corral.home, {".config/corral/config.toml": 'model = "own"\nmax-iterations = 3\njson = true\n'})
    make_files(
        corral.base, {"tasks/t.toml": b'\xef\xbb\xbfmodel = "filed"\r\nworkspace = "../other"\r\n', "other/a": ""}
    )

    def used(*flags):
        run = corral.play(say(), flags=flags)
        return run.result["model"], run.events[0]["workspace"].split("/")[-1], run.events[1]["max_iterations"]

    assert used() == ("own", "calculator", 3)
    assert used("--config", "tasks/t.toml") == ("filed", "other", 3)
    assert used("-m", "flagged", "--config", "tasks/t.toml") == ("flagged", "other", 3)


def test_nothing_is_read_from_a_project_unasked(corral):
    for folder in (corral.base, corral.workspace):
        make_files(folder, dict.fromkeys(["config.toml", "corral.toml", ".corral.toml"], "no-sandbox = true"))

    assert corral.play(say(), flags=["--json"]).events[0]["sandbox"] != "off"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("chek = 'x'", "'chek'"),
        ("undo = true", "'undo'"),
        ("no-sandbox = 'false'", "wrong kind"),
        ("check = false", "wrong kind"),
        ("check = ['a', 'b']", "wrong kind"),
        ("max-iterations = 0", "above 0"),
        ("= 1", "not TOML"),
    ],
)
def test_a_mistake_in_it_is_exit_2(corral, text, told):
    make_files(corral.base, {"t.toml": text})
    run = corral("--config", "t.toml", "go")

    assert run.code == 2
    assert told in run.err


def test_the_model_cannot_change_what_configures_its_run(confined):
    text = 'schema = "s.json"\nenv = {A = "b"}'
    root = confined.files({"t.toml": text, "s.json": "{}"})
    attempts = together(write("t.toml", ""), shell("echo $A; echo > t.toml; rm s.json; mv t.toml other"))

    confined.play(attempts, say("1"), flags=["--config", root / "t.toml"])

    assert "\nb\n" in confined.service.results[1]
    assert (root / "t.toml").read_text() == text
    assert (root / "s.json").exists()


def test_a_task_in_a_file_runs_through_run_task(corral):
    make_files(corral.base, {"t.toml": 'prompt = "the filed task"'})
    corral.service.play(say())

    assert run_task(config="t.toml")["status"] == "done"
    assert corral.service.requests[0].texts[0].endswith("filed task")


def test_json_in_a_file_holds_for_flags_that_conflict(corral):
    make_files(corral.base, {"t.toml": "json = true"})

    assert corral("--config", "t.toml", "--read-only", "--atomic", "go").result["status"] == "usage"


def test_a_misspelt_key_stops_an_undo_too(corral):
    make_files(corral.base, {"t.toml": 'workspce = "other"'})

    assert "There is no option 'workspce'" in corral("--config", "t.toml", "--undo").err


@pytest.mark.parametrize("flag", ["--config", "--schema", "--mcp"])
def test_a_file_in_the_home_of_nobody_is_a_usage_error(corral, flag):
    assert corral(flag, "~no-such-user/file", "go").code == 2


def own(corral, text):
    make_files(corral.home, {".config/corral/config.toml": text})


def test_a_glob_of_ones_own_that_matches_nothing_still_forbids_adding_it(sandboxed):
    own(sandboxed, 'protect = [".github"]')

    run = sandboxed.play(write(".github/a", ""), shell("mkdir .github; echo > .github/b"), then=finish(done=False))

    assert run.code == 6
    assert list(sandboxed.workspace.glob(".github/*")) == []
    assert sandboxed.play(say(), flags=["--resume", "last"]).code == 0
    assert sandboxed("--protect", ".github", "go").code == 2


@pytest.mark.parametrize(
    "text",
    [
        "commit = true",
        "prove = true",
        "read-only = true\ncommit = true\natomic = true\nno-sandbox = true\nallow-write = ['/var']",
        "allow-read = ['missing']\nallow-write = ['missing']\nenv = ['NOT_SET']",
    ],
)
def test_a_setting_of_ones_own_that_does_not_apply_is_no_error(corral, text):
    own(corral, text)
    make_files(corral.base, {"t.toml": text})

    assert corral("--exec", "true").code == 0
    assert corral.play(say()).code == 0
    assert corral("--config", "t.toml", "go").code == 2


def test_a_restriction_of_ones_own_holds_until_a_flag_lifts_it(corral):
    own(corral, "read-only = true")
    commit_all(corral.files({"a": ""}))

    assert corral("--exec", "touch b").code == 1
    assert corral("--commit", "go").code == 2
    assert corral("--no-sandbox", "go").code == 2
    assert corral("--no-read-only", "--exec", "touch b").code == 0


@pytest.mark.parametrize("name", [name for name, value in vars(Options()).items() if value is False and name != "runs"])
def test_each_switch_has_its_opposite(name):
    opposite = "--sandbox" if name == "no_sandbox" else flag_of(f"no_{name}")

    assert getattr(main.parse([flag_of(name), opposite, "go"]), name) is False
    assert getattr(main.parse([opposite, flag_of(name), "go"]), name) is True


def test_an_opposite_overrides_the_record_of_a_resumed_run(corral):
    corral.play(say(), flags=["--read-only"])

    corral.play(write("a", ""), say(), flags=["--resume", "last", "--no-read-only"])

    assert (corral.workspace / "a").exists()


def test_in_the_library_false_is_not_given_and_the_opposite_overrides(corral):
    make_files(corral.base, {"t.toml": "read-only = true"})

    for options, changes in (({"read_only": False}, 0), ({"no_read_only": True}, 1)):
        corral.service.play(write("a", ""), then=finish(done=False))
        assert len(run_task("go", config="t.toml", **options)["changes"]) == changes


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ('check = "true"\nmodel = "other"', ["--check", "test -f missing", "-m", "gemini-helium"]),
        ("no-sandbox = true", ["--read-only", "--check", "test -f missing"]),
        ("dry-run = true", ["--no-dry-run", "--check", "test -f missing"]),
    ],
)
def test_the_line_that_resumes_a_run_goes_on_as_it_was_started(corral, text, flags):
    own(corral, text)
    line = corral.play(error(403), flags=flags).err.splitlines()[-1]
    corral.service.play(then=say())

    assert corral(*shlex.split(line)[3:]).code == 5
    assert "gemini-helium" in corral.service.requests[0].path


def test_no_sandbox_of_ones_own_does_not_defeat_a_dry_run(corral):
    own(corral, "no-sandbox = true")

    corral("--dry-run", "--exec", f"touch {corral.workspace}/a")

    assert not (corral.workspace / "a").exists()


@pytest.mark.parametrize("text", ["allow-network = false", "no-allow-network = true"])
def test_the_line_that_resumes_a_run_keeps_its_limits_and_what_its_file_turned_off(corral, text):
    own(corral, "allow-network = true")
    make_files(corral.base, {"t.toml": text})

    line = corral.play(error(403), flags=["--config", "t.toml", "--token-budget", "9000"]).err.splitlines()[-1]

    assert "--no-allow-network" in line
    assert "--token-budget=9000" in line


def test_the_opposite_of_a_switch_may_be_false(corral):
    own(corral, "no-json = false")

    assert corral.play(say()).result["status"] == "done"
