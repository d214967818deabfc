"""What an earlier release stored still opens. The samples are never regenerated: a new format gets a new one."""

import shutil

import pytest

from agent import AIAgent
from tests.support.program import ROOT
from tests.support.script import say, write
from workspace.state import State

SAMPLES = ROOT / "tests/samples"
SIGNATURE = b"\xfb\xff signed 1"


@pytest.fixture
def records(corral):
    corral.service.wire.signatures.add(SIGNATURE)
    (corral.files({"a.txt": "two\n"}) / "a.txt").chmod(0o644)
    return shutil.copytree(SAMPLES / "records-1", State(corral.workspace, corral.state / "corral").folder)


def test_a_run_of_version_1_is_listed_shown_resumed_and_undone(corral, records):
    assert corral("--runs").out.split()[1:] == ["api_error", "2", "files", "tidy", "up"]
    assert "-one\n+two\n" in corral("--diff").out

    corral.service.play(write("a.txt", "three\n"), say())
    assert corral("--resume", "last").code == 0 and corral.service.results[-1].startswith("Replaced")

    assert corral("--undo").code == 0
    assert {path.name: path.read_text() for path in corral.workspace.iterdir()} == {"a.txt": "one\n", "b.txt": "gone\n"}


def test_a_newer_version_is_refused_by_name(corral, records):
    journal = next(records.glob("runs/*/journal.jsonl"))
    journal.write_text(journal.read_text().replace('"version": 1', '"version": 2'))
    undo = corral("--undo")

    assert undo.code == 1 and "version 2. Upgrade Corral" in undo.err


def test_a_conversation_of_version_1_goes_on(service):
    service.wire.signatures.add(SIGNATURE)
    service.play(say())
    agent = AIAgent()
    agent.load_conversation(SAMPLES / "conversation-1.json")
    agent.chat("again")

    assert service.requests[0].texts == ["What is 1 + 1?", "again"] and service.results == ["2"]
    assert agent.memory.get_fact("name") == "Ada"
