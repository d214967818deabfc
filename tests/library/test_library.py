"""The library's promises."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Literal

import pytest

from corral import (
    AIAgent,
    ConfigurationError,
    ConversationError,
    Memory,
    ServiceError,
    ToolError,
    ToolRegistry,
    run_task,
)
from tests.support.program import make_files
from tests.support.script import Raw, call, error, say, together, write

ADD = call("calculator", expression="1 + 1")


def test_a_tool_with_a_schema_is_checked_against_it():
    registry = ToolRegistry()
    schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    registry.register_tool("reverse", lambda text: text[::-1], "Reverse.", schema)

    assert registry.get_tool_definitions() == [{"name": "reverse", "description": "Reverse.", "parameters": schema}]
    assert registry.execute_tool("reverse", {"text": "ab"}) == "ba"
    for wrong, cause in (({"text": [1]}, "not of type 'string'"), ({}, "required"), ({"text": "", "x": 1}, "'x'")):
        with pytest.raises(ToolError, match=cause):
            registry.execute_tool("reverse", wrong)


def test_a_reference_in_a_tools_schema_is_never_fetched(service):
    service.pages["/schema"] = Raw(200, {"type": "object"})
    registry = ToolRegistry()
    registry.register_tool("remote", lambda: "ran", "Remote.", {"$ref": f"{service.url}/schema"})

    with pytest.raises(ToolError, match="cannot be applied"):
        registry.execute_tool("remote", {})


def test_a_typed_function_alone_declares_itself():
    def fetch(json: list[int], title: Literal["a", "b"] = "a", _limit: int | None = None) -> dict:
        """Fetch things.

        Args:
            json: Which ones,
                by number.
        """
        return {"got": json, "title": title}

    registry = ToolRegistry()
    registry.register_tool(fetch)

    (definition,) = registry.get_tool_definitions()
    assert definition["name"] == "fetch"
    assert definition["description"] == "Fetch things."
    assert definition["parameters"] == {
        "type": "object",
        "required": ["json"],
        "properties": {
            "json": {"type": "array", "items": {"type": "integer"}, "description": "Which ones, by number."},
            "title": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "_limit": {"type": "integer"},
        },
    }
    assert registry.execute_tool("fetch", {"json": [1.0], "title": None}) == '{"got": [1], "title": "a"}'


def test_what_partial_has_bound_is_neither_shown_nor_settable():
    def query(text: str, /, limit: int = 1, *, token: str, **more) -> str:
        """Query.

        Args:
            text: What to look for.

        Returns:
            text: What was found.
        """
        return f"{text} {limit} {token}"

    registry = ToolRegistry()
    bound = partial(query, token="private")
    registry.register_tool(bound)
    registry.register_tool("with_schema", bound, "Query.", {"type": "object"})

    derived = registry.get_tool_definitions()[0]
    assert "token" not in str(derived)
    assert "private" not in str(derived)
    assert derived["parameters"]["properties"]["text"]["description"] == "What to look for."
    for name in ("query", "with_schema"):
        assert registry.execute_tool(name, {"text": "a"}) == "a 1 private"
        with pytest.raises(ToolError, match="no argument token"):
            registry.execute_tool(name, {"text": "a", "token": "mine"})


async def later(): ...


def opaque(thing: AIAgent): ...


@pytest.mark.parametrize(
    "arguments", [(lambda: 1,), (later,), (opaque,), ("a b", len), ("a",), ("a", len, "", {"type": 1})]
)
def test_a_tool_that_cannot_work_is_refused_when_it_is_added(arguments):
    with pytest.raises(ConfigurationError):
        AIAgent().add_tool(*arguments)


@pytest.mark.parametrize(
    ("expression", "value"), [("sqrt(144) + 10", "22.0"), (" 2**10 % 1000", "24"), ("round(pi, 2)", "3.14")]
)
def test_the_calculator_calculates(expression, value):
    assert AIAgent().tools.execute_tool("calculator", {"expression": expression}) == value


@pytest.mark.parametrize(
    "expression",
    [
        *("9**9**9**9", "pow(99999, 3999999)", "factorial(10**9)", "round(1, -10**9)", "1 << 10**9", "1/0", "sqrt"),
        *("__import__('os')", "().__class__", "'a' * 9", "[0] * 9", "x", "1; 2", "", "(" * 900, "1" * 2000),
    ],
)
def test_the_calculator_runs_no_code_and_takes_on_nothing_huge(expression):
    with pytest.raises(ToolError, match=r"Cannot calculate|longer than"):
        AIAgent().tools.execute_tool("calculator", {"expression": expression})


def test_a_title_chooses_no_path_and_overwrites_no_note(base):
    for title in ("../../Plan", "/plan", "plan", "..", "é" * 500):
        AIAgent().tools.execute_tool("save_note", {"title": title, "content": title})

    names = {path.relative_to(base).as_posix() for path in base.rglob("*.md")}
    assert names == {f"notes/{stem}.md" for stem in ("plan", "plan-2", "plan-3", "untitled", "é" * 50)}


def test_trimming_drops_whole_exchanges_and_facts_outlive_it(service):
    agent = AIAgent()
    agent.memory = Memory(max_history=6)
    agent.memory.store_fact("name", "Ada")
    service.play(ADD, say(), ADD, say(), together(*[ADD] * 8), say("Long."), say())
    agent.chat("one")
    agent.chat("two")
    assert [entry["role"] for entry in agent.get_history()] == ["user", "assistant", "tool", "assistant"]

    agent.chat("three")
    assert service.requests[-1].texts == ["three"]
    assert len(service.results) == 8

    agent.clear_memory()
    agent.chat("four")
    assert "Ada" in json.dumps(service.requests[-1].body["systemInstruction"])
    assert agent.memory.get_history(last_n=1) == [{"role": "assistant", "content": "Done.", "metadata": {}}]
    assert agent.memory.get_history(last_n=0) == []


def test_a_request_stays_the_same_size_however_long_the_conversation(service):
    agent = AIAgent()
    service.play(then=say())
    for _ in range(80):
        agent.chat("again")

    assert len(service.requests[79].history) == len(service.requests[30].history) == 49


def test_a_saved_conversation_goes_on_with_its_signatures(service):
    first = AIAgent()
    second = AIAgent()
    first.memory.store_fact("n", [1])
    service.play(ADD, say(), say(), say())
    first.chat("one")
    first.save_conversation("saved/talk.json")
    second.load_conversation("saved/talk.json")
    first.chat("two")
    second.chat("two")

    assert service.requests[2].body == service.requests[3].body
    assert os.listdir("saved") == ["talk.json"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_only_its_owner_can_read_a_saved_conversation():
    AIAgent().save_conversation("talk.json")

    assert os.stat("talk.json").st_mode & 0o777 == 0o600


SAVED = {"format": "corral-conversation", "version": 1, "facts": {}, "messages": []}
CALLING = {"role": "assistant", "content": "", "calls": [{"name": "a", "args": {}}]}


@pytest.mark.parametrize(
    "content",
    [
        *("", "{", "[]", "\xff", "[" * 100_000, {"messages": []}, SAVED | {"version": 99}, SAVED | {"facts": 1}),
        SAVED | {"messages": [{"role": "king", "content": ""}]},
        SAVED | {"messages": [{"role": "tool", "content": ""}]},
        SAVED | {"messages": [CALLING, {"role": "user", "content": "a"}]},
    ],
    ids=lambda content: str(content)[:20],
)
def test_a_damaged_or_foreign_file_leaves_the_agent_as_it_was(content):
    agent = AIAgent()
    agent.memory.add_message("user", "keep me")
    Path("bad.json").write_text(content if isinstance(content, str) else json.dumps(content), encoding="latin-1")

    with pytest.raises(ConversationError, match=r"bad\.json"):
        agent.load_conversation("bad.json")
    assert agent.get_history()[0]["content"] == "keep me"


def test_a_failure_leaves_the_history_usable(service):
    def interrupt() -> str:
        raise KeyboardInterrupt

    agent = AIAgent()
    agent.add_tool(interrupt)
    service.play(error(400), together(call("interrupt"), ADD), say("Fine."))
    with pytest.raises(ServiceError):
        agent.chat("one")
    assert agent.get_history() == []
    with pytest.raises(KeyboardInterrupt):
        agent.chat("two")

    assert agent.chat("three") == "Fine."
    assert "interrupted" in service.results[0]
    assert "not run" in service.results[1]


def test_no_key_is_a_typed_error():
    with pytest.raises(ConfigurationError, match="aistudio"):
        AIAgent().chat("hello")


PROGRAM = """
import gc, os, signal, sys
def state():
    return gc.isenabled(), gc.get_freeze_count(), dict(os.environ), [signal.getsignal(n) for n in (2, 14, 15)]
before = state()
from corral import AIAgent, run_task
assert "google.genai" not in sys.modules
assert AIAgent().chat("hello") == "Hello."
result = run_task("make it", "project", check="test -f made", protect=["kept"], max_iterations=5)
assert (result["status"], result["changes"]) == ("done", [{"path": "made", "change": "created"}]), result
assert state() == before
"""


def test_it_is_silent_leaves_the_process_alone_and_works_beside_files_of_the_same_names(base, service):
    theirs = dict.fromkeys(
        ["config.py", "prompts.py", "tools.py", "main.py", "task.py", "agent.py"], "raise SystemExit('theirs')"
    )
    make_files(base, theirs | {"program.py": PROGRAM, "project/kept": "", ".env": "OTHER=1"})
    service.play(say("Hello."), write("made", ""), say())

    done = subprocess.run([sys.executable, "program.py"], capture_output=True, text=True)

    assert done.returncode == 0
    assert done.stdout == ""
    assert done.stderr == ""


def test_run_task_returns_failures_and_patches(base, service):
    make_files(base, {"project/a": ""})
    service.play(write("b", "new\n"), say())

    assert run_task("go", "missing")["status"] == "usage"
    assert run_task("go", "project", no_such_flag=True)["status"] == "usage"
    assert run_task("--go", base / "project", dry_run=True)["patch"].endswith("+new\n")


def test_run_task_takes_its_prompt_as_text_and_reports_a_damaged_record(base, service):
    (base / "project").mkdir()
    service.play(write("a", "new"), say())

    assert run_task("-", "project")["status"] == "done"
    assert run_task("x" * 4_000_001, "project")["status"] == "usage"
    for stored in base.glob("state/**/objects/*"):
        stored.unlink()
    assert run_task("", "project", diff=True)["status"] == "error"
