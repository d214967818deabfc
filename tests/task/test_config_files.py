"""--config, and the user's own config.toml."""

import pytest

from corral import run_task
from tests.support.program import make_files
from tests.support.script import say, shell, together, write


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
