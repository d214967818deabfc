"""The docs are true: their examples run, and their tables match the program."""

import dataclasses
import itertools
import json
import re
import subprocess
import sys

import pytest

import config
from call_function import TOOLS
from corral.engine.events import Event
from corral.engine.loop import MAX_ITERATIONS
from corral.providers.endpoint import DEFAULT_MODEL
from tests.support.program import BUG, ROOT, commit_all, git, make_files, picture
from tests.support.script import call, edit, finish, say, together, write

MEND = edit("pkg/calculator.py", BUG[1], BUG[0])


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.S)


def rows(name, heading):
    section = page(name).split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^\| (`.*?) \|(.*)\|$", section, re.M)


def test_the_command_reference_matches_help(corral):
    helped = corral("--help").out
    documented = " ".join(flag for flag, _ in rows("command", "Flags")).replace("`", "")
    long_flags = r"--[a-z-]+(?: \[?[A-Z]+\]?(?=[ ,\n]|$))?"
    listed = "\n".join(line.strip().split("  ")[0] for line in helped.splitlines() if line.startswith("  -"))

    assert set(re.findall(long_flags, documented)) == set(re.findall(long_flags, listed))
    for default in (MAX_ITERATIONS, config.SCRIPT_TIMEOUT, DEFAULT_MODEL):
        assert f"{default})" in " ".join(helped.split())
        assert f"Default: {default}." in page("command")


def test_every_tool_and_event_is_documented(corral):
    result = corral("--json").result
    events = {
        kind.type: [field.name for field in dataclasses.fields(kind) if field.repr] for kind in Event.__subclasses__()
    }
    listed = itertools.takewhile(lambda row: row[0] != "`sandbox`", rows("scripting", "Events")[1:])
    documented = {kind.strip("`"): re.findall(r"`(\w+)`", keys) for kind, keys in listed}

    assert documented == events | {"patch": ["patch"], "result": list(result)[1:]}
    assert [name.strip("`") for name, _ in rows("command", "What the model gets")] == [tool.__name__ for tool in TOOLS]


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda path: path.name
)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        headings = re.findall(r"^#+ (.*)", (path.parent / target if target else path).read_text(), re.M)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_library_examples_run(corral):
    calculate, reverse = call("calculator", expression="sqrt(144) + 10"), call("reverse_string", text="Hello")

    def repeat(request):
        return say(request.results[-1]["output"])

    corral.with_calculator(buggy=True).service.play(calculate, repeat, reverse, repeat, say("Ada"), MEND, say())
    program = "\n".join(blocks("library", "python"))

    done = subprocess.run([sys.executable, "-c", program], env=corral.env, capture_output=True, text=True)

    assert done.stdout.splitlines() == [
        "22.0",
        "olleH",
        "Ada",
        "Cannot read missing.json: No such file or directory.",
        "done [{'path': 'pkg/calculator.py', 'change': 'modified'}]",
    ], done.stderr


def test_the_example_tool_works(tools):
    from functools import partial

    from corral import ToolRegistry

    exec(blocks("architecture", "python")[0], defined := {})
    tools.files({"a": "1\n2\n"})
    (registry := ToolRegistry()).register_tool(partial(defined["count_lines"], tools.workspace))

    assert registry.execute_tool("count_lines", {"file_path": "a"}) == "2"


def recipe(corral, heading):
    script = re.search(rf"### {heading}.*?```sh\n(.*?)```", page("scripting"), re.S)[1]
    done = subprocess.run(["sh", "-c", script], env=corral.env, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_recipe_three_attempts(corral):
    commit_all(corral.with_calculator(buggy=True).workspace)
    make_files(corral.home, {".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n"})
    failure = [write("junk", ""), finish("I cannot.", done=False)]
    corral.service.play(*failure, *failure, together(MEND, finish("Raised the precedence.")))

    recipe(corral, "Three attempts")

    commit = git(corral.workspace, "show", "--name-only", "--format=%s")
    assert commit.startswith("Raised the precedence")
    assert commit.endswith("\n\npkg/calculator.py\n")
    assert not (corral.workspace / "junk").exists()


def test_recipe_a_proof(corral):
    test = "    def test_order(self):\n        assert Calculator().evaluate('3 + 7 * 2') == 17\n\n\nif __name__"
    tests = corral.with_calculator(buggy=True).workspace / "tests.py"
    tests.write_text(tests.read_text().replace("def test", "def skipped").replace("def skipped", "def test", 1))
    corral.service.play(together(MEND, edit("tests.py", "\nif __name__", test), finish("Mended.")))

    assert recipe(corral, "Fix a reported") == "Mended.\nproved\n"


def test_recipe_a_typed_verdict(corral):
    make_files(corral.base, {"ci.log": "runner lost its connection\n"})
    verdict = {"cause": "infrastructure", "summary": "The runner went away."}
    corral.service.play(finish({"cause": "gremlins"}), finish(verdict))

    assert json.loads(recipe(corral, "A typed verdict")) == verdict
    assert "runner lost its connection" in corral.service.requests[0].texts[0]


def test_recipe_a_screenshot(corral):
    make_files(corral.base, {"screenshot.png": b"\x89PNG\r\n\x1a\n\0", "site/a.css": "button { bottom: 0 }\n"})
    corral.service.play(together(edit("a.css", "0", "4em"), finish()))

    recipe(corral, "Fix a page")

    assert "image/png" in json.dumps(corral.service.requests[0].body)
    assert (corral.base / "site/a.css").read_text() == "button { bottom: 4em }\n"


def test_recipe_a_task_in_a_file(corral):
    corral.with_calculator(buggy=True).service.play(together(MEND, finish("Mended.")))

    assert recipe(corral, "A task in a file") == "Mended.\n"
    assert "20 != 17" in corral.service.requests[0].texts[0]


def test_recipe_an_mcp_server(corral):
    server = f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tests/support/mcp_server.py"'
    (make_files(corral.base, {"bin/desk-server": server}) / "bin/desk-server").chmod(0o755)
    corral.env |= {"PATH": f"{corral.base}/bin:{corral.env['PATH']}", "DESK_TOKEN": "a-desk-token"}
    corral.service.play(call("mcp__desk__look_up", ticket=7), lambda request: say(request.results[-1]["output"]))

    assert recipe(corral, "A question") == "The heron is missing\n"


def test_recipe_fix_until_the_tests_pass(corral):
    before = picture(corral.with_calculator(buggy=True).workspace)
    corral.service.play(write("junk", ""), then=say())
    assert recipe(corral, "Fix until").endswith("taken back\n")
    assert picture(corral.workspace) == before

    corral.service.play(MEND, say())
    assert recipe(corral, "Fix until") == "Done.\nfixed\n"


def test_recipe_review_a_diff(corral):
    commit_all(corral.with_calculator().workspace)
    git(corral.workspace, "config", "diff.autoRefreshIndex", "false")  # Or the recipe's own git may rewrite the index.
    before = picture(corral.with_calculator(buggy=True).workspace)
    corral.service.play(MEND, finish("The precedence is wrong."))

    recipe(corral, "Review a diff")

    assert '\n+PRECEDENCE = {"+": 1' in corral.service.requests[0].texts[0]
    assert picture(corral.workspace) == before
    assert (corral.base / "review.md").read_text() == "The precedence is wrong.\n"


def test_recipe_many_directories(corral):
    make_files(corral.base, {f"packages/{name}/a.py": "" for name in ("a", "b c", "d", "e", "f")})
    corral.service.play(then=lambda request: say() if request.results else write("README.md", "Read me."))

    results = [json.loads(line) for line in recipe(corral, "One task over").splitlines()]

    assert [result["status"] for result in results] == ["done"] * 5
    assert len(list(corral.base.glob("packages/*/README.md"))) == 5
