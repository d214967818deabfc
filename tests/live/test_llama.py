"""A real model behind a real llama-server. Opt-in: docs/models.md says how. It asserts the protocol, not skill."""

import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from tests.support import wire
from tests.support.loopback import Loopback
from tests.support.program import Corral, wait_until
from tests.support.script import Raw

MODEL = os.environ.get("CORRAL_TEST_GGUF")
WITH_TOOLS = ["--chat-template-file", Path(__file__).with_name("tools.jinja")]
pytestmark = pytest.mark.skipif(not MODEL, reason="opt-in: set CORRAL_TEST_GGUF")


@contextmanager
def served(base, *options):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        assert server.poll() is None, "llama-server did not start"
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health", trust_env=False).is_success

    command = ["llama-server", "-m", MODEL, "--host", "127.0.0.1", "--port", str(port), "--jinja", "--temp", "0"]
    with subprocess.Popen([*command, "-np", "1", "-n", "200", *options], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_ready, 120)
            corral = Corral(base, SimpleNamespace(url=url, wire=wire.Chat))
            corral.patience = 900
            yield corral
        finally:
            server.kill()


def test_a_real_call_is_dispatched_its_result_accepted_and_the_exit_code_true(base):
    with served(base, "-c", "8192", *WITH_TOOLS) as corral:
        corral.files({"stamp.py": "open('stamped', 'w').close()\nprint('stamped')\n"})
        run = corral("--json", "--max-iterations=6", "--check=test -f stamped", "Use run_python_file to run stamp.py.")

    print(run.out)
    kinds = [event["type"] for event in run.events]
    assert "reply" in kinds[kinds.index("call_result") :]
    assert (run.result["exit_code"] == 0) == (corral.workspace / "stamped").exists()


@pytest.mark.parametrize(
    ("options", "cause"), [(["-c", "2048"], "does not support tools"), (["-c", "256", *WITH_TOOLS], "too long")]
)
def test_a_server_that_cannot_do_the_work_is_no_success(base, options, cause):
    with served(base, *options) as corral:
        run = corral("Create hello.py.")

    assert run.code == 4
    assert cause in run.err


def test_a_window_that_is_too_small_and_is_not_told_still_finishes_a_run(base):
    with served(base, "-c", "2560", *WITH_TOOLS) as corral, Loopback(wire.Chat()) as front:
        url = corral.service.url

        def pass_on(request):
            """Only the chat itself, so that the window cannot be asked for."""
            answer = httpx2.post(url + request.path, json=request.body, trust_env=False, timeout=600)
            return Raw(answer.status_code, answer.content, {"Server": answer.headers["Server"]})

        front.play(then=pass_on)
        corral.flags = ["--base-url", f"{front.url}/v1", "-m", "local"]
        corral.files({"table.py": "".join(f"ROW_{number} = {number * 7919}\n" for number in range(500))})
        corral.files({"stamp.py": "open('stamped', 'w').close()\nprint('stamped')\n"})
        run = corral("--json", "--max-iterations=6", "--check=test -f stamped", "Use run_python_file to run stamp.py.")

    print(run.out)
    assert "dropped" in [event["type"] for event in run.events]
    assert run.code == 0
