"""What an earlier release stored still opens. The samples are never regenerated: a new format gets a new one."""

import json
import os
import shutil
import time

import pytest

from corral import AIAgent
from corral.journal.state_folder import StateFolder
from tests.support.program import ROOT
from tests.support.script import say, write

SAMPLES = ROOT / "tests/samples"
SIGNATURE = b"\xfb\xff signed 1"


@pytest.fixture
def records(corral):
    corral.service.wire.signatures.add(SIGNATURE)
    (corral.files({"a.txt": "two\n"}) / "a.txt").chmod(0o644)
    return shutil.copytree(SAMPLES / "records-1", StateFolder(corral.workspace, corral.state / "corral").folder)


def test_a_run_of_version_1_is_listed_shown_resumed_and_undone(corral, records):
    assert corral("--runs").out.split()[1:] == ["api_error", "2", "files", "tidy", "up"]
    assert "-one\n+two\n" in corral("--diff").out

    corral.service.play(write("a.txt", "three\n"), say())
    assert corral("--resume", "last").code == 0
    assert corral.service.results[-1].startswith("Replaced")

    assert corral("--undo").code == 0
    assert {path.name: path.read_text() for path in corral.workspace.iterdir()} == {"a.txt": "one\n", "b.txt": "gone\n"}


def test_a_newer_version_is_refused_by_name(corral, records):
    assert corral("--runs").code == 0
    journal = next(records.glob("runs/*/seal.jsonl"))
    journal.write_text(journal.read_text().replace('"version": 3', '"version": 99'))
    undo = corral("--undo")

    assert undo.code == 1
    assert "version 99. Upgrade Corral" in undo.err


def test_a_run_of_version_2_is_listed_redone_resumed_and_undone(corral):
    corral.service.wire.signatures.update([SIGNATURE, b"\xfb\xff signed 2"])
    (corral.files({"a.txt": "two\n"}) / "a.txt").chmod(0o644)
    shutil.copytree(SAMPLES / "records-2", StateFolder(corral.workspace, corral.state / "corral").folder)

    assert "tidy up" in corral("--runs").out
    assert "-one\n+two\n" in corral("--diff").out
    assert corral("--redo").code == 0
    assert (corral.workspace / "c.txt").read_text() == "new\n"
    assert corral.play(say(), flags=["--resume", "last"]).code == 0
    assert "image/png" in json.dumps(corral.service.requests[0].body)
    assert corral("--undo").code == 0
    assert {path.name: path.read_text() for path in corral.workspace.iterdir()} == {"a.txt": "one\n", "b.txt": "gone\n"}


def test_a_run_of_version_3_is_shown_proved_again_and_undone(corral):
    corral.service.wire.signatures.add(SIGNATURE)
    (corral.files({"a.txt": "two\n"}) / "a.txt").chmod(0o644)
    shutil.copytree(SAMPLES / "records-3", StateFolder(corral.workspace, corral.state / "corral").folder)

    assert "-one\n+two\n" in corral("--diff").out
    assert corral.play(say(), flags=["--resume", "last", "--json"]).result["evidence"] == "fixed"
    assert corral("--undo").code == 0
    assert (corral.workspace / "a.txt").read_text() == "one\n"


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_conversation_goes_on(service, version):
    service.wire.signatures.add(SIGNATURE)
    service.play(say())
    agent = AIAgent()
    agent.load_conversation(SAMPLES / f"conversation-{version}.json")
    agent.chat("again")

    assert service.requests[0].texts == ["What is 1 + 1?", "again"]
    assert service.results == ["2"]
    assert agent.memory.get_fact("name") == "Ada"


def test_a_record_opens_although_the_task_has_gained_or_lost_a_field(corral, records):
    record = next(records.glob("runs/*/record.jsonl"))
    record.write_text(record.read_text().replace('"thinking": null', '"dropped": 1'))

    assert corral.play(say(), flags=["--resume", "last"]).code == 0


def test_a_countdown_of_version_1_is_not_the_last_word_to_a_resumed_run(corral, records):
    record = next(records.glob("runs/*/record.jsonl"))
    countdown = "[This is the last iteration: no more calls. Say what you did and what remains to be done.]"
    record.write_text(record.read_text().replace("(no output)", rf"(no output)\n\n{countdown}"))
    corral.service.play(say())

    assert corral("--resume", "last").code == 0
    assert corral.service.results[-1].endswith(f"\n\n{countdown}")
    assert "Go on" in corral.service.requests[0].texts[-1]


def test_a_run_that_version_1_had_undone_can_be_redone(corral, records):
    with next(records.glob("runs/*/journal.jsonl")).open("a") as journal:
        journal.write('\n{"undone_from": 0}')
    for name, text in {"a.txt": "one\n", "b.txt": "gone\n"}.items():
        (corral.files({name: text}) / name).chmod(0o644)

    assert "undone" in corral("--runs").out
    assert corral("--redo").code == 0
    assert {path.name: path.read_text() for path in corral.workspace.iterdir()} == {"a.txt": "two\n"}


@pytest.mark.parametrize("is_torn", [False, True])
def test_a_command_in_which_version_1_was_killed(corral, records, is_torn):
    journal = next(records.glob("runs/*/journal.jsonl"))
    journal.write_text(journal.read_text().rpartition("\n")[0])
    terms = {"protected": [], "fenced": True, "guards_git": True, "unheld": [], "secrets": {}}
    (records / "command.jsonl").write_text('{"version": 1}\n' + json.dumps({"run_id": journal.parent.name} | terms))
    os.utime(records / "command.jsonl", (time.time() + 1,) * 2)
    if is_torn:
        os.truncate(records / "snapshot.jsonl", 200)

    assert corral("--undo").code == is_torn
    found = {path.name: path.read_text() for path in corral.workspace.iterdir()}
    assert found == ({"a.txt": "two\n"} if is_torn else {"a.txt": "one\n", "b.txt": "gone\n"})
