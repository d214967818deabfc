"""The real Ollama, which cuts a long history without a word. Opt-in: docs/models.md says how."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import httpx2
import pytest

from tests.support import wire
from tests.support.program import Corral, make_files, wait_until

MODEL = os.environ.get("CORRAL_TEST_GGUF")
TEMPLATE = """{{ if .Tools }}<|im_start|>system
{{ range .Tools }}{{ . }}{{ end }}<|im_end|>{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}<|im_end|>{{ end }}<|im_start|>assistant
"""
pytestmark = pytest.mark.skipif(not (MODEL and shutil.which("ollama")), reason="opt-in: set CORRAL_TEST_GGUF")


@pytest.fixture
def ollama(base):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        url = f"http://127.0.0.1:{spare.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": str(base), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    env |= {"OLLAMA_CONTEXT_LENGTH": "2048"}
    make_files(base, {"Modelfile": f'FROM {MODEL}\nTEMPLATE """{TEMPLATE}"""\nPARAMETER num_predict 4\n'})

    def is_ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(url, trust_env=False).is_success

    with subprocess.Popen(["ollama", "serve"], env=env, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_ready)
            subprocess.run(["ollama", "create", "local"], cwd=base, env=env, check=True, capture_output=True)
            corral = Corral(base, SimpleNamespace(url=url, wire=wire.Chat))
            corral.patience = 900
            yield corral
        finally:
            server.terminate()


def test_what_is_sent_fits_and_a_task_that_cannot_is_refused(ollama):
    too_long = ollama("--json", "Remember these words: " + "heron otter " * 2000)
    assert too_long.code == 4
    assert "2,048 tokens" in too_long.result["error"]
    assert too_long.result["iterations"] == 0

    ollama.files({f"part{number}.py": f"heron_{number} = 1\n" * 60 for number in range(30)})
    run = ollama("--json", "--max-iterations=1", "--thinking=none", "Where is heron_7 set?")
    assert 500 < run.result["usage"]["prompt_tokens"] < 2048, run.out
