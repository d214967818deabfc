"""--attach, and what is piped in."""

import base64
import json
import subprocess
import time

import pytest

from corral import run_task
from tests.support.marks import on_both_services
from tests.support.program import make_files
from tests.support.script import error, read, say

PNG = b"\x89PNG\r\n\x1a\n" + b"\0picture" * 3 + b"\0"
PDF = b"%PDF-1.7 a paper!!"


def count(request, data):
    return json.dumps(request.body).count(base64.b64encode(data).decode())


def test_what_is_piped_is_attached_and_masked(corral):
    run = corral.play(say(), prompt="review this", stdin=b"+url = 'https://me:hunter2-hunter2@x.test' # caf\xe9\r\n")

    assert "Attached stdin" in run.err
    assert "hunter2" not in (text := corral.service.requests[0].texts[0])
    assert '<attachment name="stdin">\n+url = \'https://me:[secret:' in text
    assert text.endswith("review this")


@pytest.mark.parametrize("flags", [[], ["--attach", "-"]])
def test_a_silent_pipe_is_waited_for_only_when_asked(corral, flags):
    corral.service.play(say())
    process = corral.start(*flags, "go", stdin=subprocess.PIPE)
    if flags:
        time.sleep(3)
    else:
        process.wait(30)
    run = corral.finish(process, b"late")

    assert ("late" in corral.service.requests[0].texts[0], "Nothing came on stdin" in run.err) == (
        bool(flags),
        not flags,
    )


@on_both_services
def test_images_and_pdf_reach_the_model_and_survive_a_resume(corral):
    make_files(
        corral.base, {"shot": PNG, "paper.pdf": PDF, "notes.txt": "é".encode("utf-16"), "calculator/logo.png": PNG}
    )
    corral.play(read("logo.png"), error(400), flags=[f"--attach={name}" for name in ("shot", "paper.pdf", "notes.txt")])
    corral.service.play(say())

    assert corral("--resume", "last").code == 0
    (request,) = corral.service.requests
    assert (count(request, PNG), count(request, PDF)) == (2, 1)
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
