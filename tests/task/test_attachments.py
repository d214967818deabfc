"""--attach, and what is piped in."""

import base64
import json
import os
import threading

import pytest

from corral import run_task
from corral.task.attachments import read_attachments
from tests.support.marks import on_every_service
from tests.support.program import make_files
from tests.support.script import error, read, say

PNG = b"\x89PNG\r\n\x1a\n" + b"\0picture" * 3 + b"\0"
PDF = b"%PDF-1.7 a paper!!"


def count(request, data):
    return json.dumps(request.body).count(base64.b64encode(data).decode())


def test_what_is_piped_is_attached_and_masked(corral):
    run = corral.play(say(), prompt="review this", stdin=b"+url = 'https://me:hunter2-hunter2@x.test' # caf\xe9\r\n")

    text = corral.service.requests[0].texts[0]
    assert "Attached stdin" in run.err
    assert "hunter2" not in text
    assert '<attachment name="stdin">\n+url = \'https://me:[secret:' in text
    assert text.endswith("review this")


def test_the_values_in_a_secret_file_are_masked_wherever_they_turn_up(corral):
    make_files(corral.base, {".env.local": "DB_PASSWORD=hunter2-hunter2\n", "ci.log": "login hunter2-hunter2 failed\n"})

    corral.play(say(), flags=["--attach", ".env.local", "--attach", "ci.log"])

    assert "login [secret:" in corral.service.requests[0].texts[0]
    assert "hunter2" not in corral.service.requests[0].texts[0]


@pytest.fixture
def silent_stdin(monkeypatch):
    """Makes stdin a pipe with nothing in it yet, and gives the end to write to."""
    monkeypatch.setattr("corral.task.attachments.STDIN_WAIT", 0.05)
    reading, writing = os.pipe()
    original = os.dup(0)
    os.dup2(reading, 0)
    with open(reading) as stdin, open(writing, "wb") as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        yield pipe
    os.dup2(original, 0)
    os.close(original)


def test_a_silent_pipe_is_left_out_and_the_user_is_told(silent_stdin):
    notices = []

    assert read_attachments([], may_read_stdin=True, emit=notices.append) == {}
    assert "Nothing came on stdin" in notices[0].text


def test_a_silent_pipe_is_waited_for_when_asked(silent_stdin):
    def write_late():
        silent_stdin.write(b"late")
        silent_stdin.close()

    notices = []
    threading.Timer(0.2, write_late).start()

    assert read_attachments(["-"], may_read_stdin=True, emit=notices.append) == {"stdin": b"late"}
    assert notices == []


def test_attachments_that_are_too_large_together_are_exit_2(corral):
    make_files(corral.base, dict.fromkeys("abc", PNG.ljust(4_900_000)))

    run = corral.play(say(), flags=["--attach=a", "--attach=b", "--attach=c"])

    assert run.code == 2
    assert "c is too large" in run.err


@on_every_service
def test_images_and_pdf_reach_the_model_and_survive_a_resume(corral):
    make_files(
        corral.base, {"shot": PNG, "paper.pdf": PDF, "notes.txt": "é".encode("utf-16"), "calculator/logo.png": PNG}
    )
    corral.play(read("logo.png"), error(400), flags=[f"--attach={name}" for name in ("shot", "paper.pdf", "notes.txt")])
    corral.service.play(say())

    assert corral("--resume", "last").code == 0
    (request,) = corral.service.requests
    assert count(request, PNG) == 2
    assert count(request, PDF) == 1
    assert "\né</attachment>" in request.texts[0]


@pytest.mark.parametrize(
    ("data", "told"), [(b"PK\3\4\0\0\1", "Cannot attach"), (PNG * 400_000, "too large")], ids=["zip", "huge"]
)
def test_what_cannot_be_attached_is_exit_2(corral, data, told):
    run = corral.play(say(), stdin=data)

    assert run.code == 2
    assert told in run.err


def test_through_run_task(corral):
    make_files(corral.base, {"shot.png": PNG})
    corral.service.play(say())

    assert run_task("go", "calculator", attach=["shot.png"])["status"] == "done"
    assert count(corral.service.requests[0], PNG)
