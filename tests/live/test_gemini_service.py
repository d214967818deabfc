"""The live Gemini service, in at most seven replies. Opt-in: docs/models.md says how."""

import os

import pytest

from corral import AIAgent, LimitError, run_task
from tests.support.program import make_files

pytestmark = pytest.mark.skipif(not os.environ.get("CORRAL_TEST_GEMINI"), reason="opt-in: set CORRAL_TEST_GEMINI=1")


def test_parallel_calls_and_their_signatures_survive_saving(base):
    def locker(number: int) -> str:
        """Return the word that is in a locker."""
        return {1: "heron", 2: "walnut"}[number]

    first, second = AIAgent(max_iterations=3), AIAgent(max_iterations=2)
    for agent in (first, second):
        agent.add_tool(locker)

    answer = first.chat("Open lockers 1 and 2, with both calls in one turn. Which words do they hold?")
    assert "heron" in answer.lower()
    assert "walnut" in answer.lower()
    calling = next(message for message in first.memory.messages if message.calls)
    assert len(calling.calls) == 2
    assert any("thought_signature" in part for part in calling.provider_details["parts"])

    first.save_conversation(base / "talk.json")
    second.load_conversation(base / "talk.json")
    try:
        answer = second.chat("Without any tool: which word was in locker 2?")
    except LimitError as limit:
        answer = limit.account
    assert "walnut" in answer.lower()


def test_the_coding_tools_are_accepted_and_the_last_turn_forbids_calls(base, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(base / "state"))
    project = make_files(base / "project", {"README.md": "Empty so far."})

    result = run_task("Create hello.py, which prints Hello World, and run it.", project, max_iterations=2)

    assert (result["status"], result["iterations"]) == ("limit", 2), result
    assert result["answer"]
    assert result["usage"]["prompt_tokens"] > 0
