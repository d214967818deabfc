"""Make docs/run.svg from the real output of a run in a pseudo-terminal. The model is scripted."""

import io
import re
import shlex
import tempfile
from pathlib import Path

import pexpect
from rich.console import Console
from rich.text import Text

from benchmarks import peers
from benchmarks.rig import CORRAL, Rig, Service
from tests.support import wire
from tests.support.program import ROOT
from tests.support.script import say

ARGUMENTS = ["--check", peers.TEST, "--protect", "tests.py", peers.TASK]
ANSWER = "* and / had the same precedence as + and -. I raised it, and all 7 tests pass."
ERASED = re.compile(r"[^\n]*\n\x1b\[\?25h\r\x1b\[1A\x1b\[2K|[^\n]*\r\x1b\[2K|\x1b\[\?25[hl]")
"""The spinner's frames, which a terminal would have wiped."""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Service(wire.Gemini()) as service:
        peers.lay_out_calculator(Path(folder, "calculator"))
        service.play(peers.FIXES["Corral"][0], say(ANSWER))
        env = Rig(Path(folder), service, rounds=0).env | {"TERM": "xterm"}
        output = pexpect.spawn(CORRAL, ARGUMENTS, cwd=folder, env=env, encoding="utf-8").read()
    console = Console(record=True, width=92, file=io.StringIO())
    console.print(Text(f"$ corral {shlex.join(ARGUMENTS)}", style="bold"))
    console.print(Text.from_ansi(ERASED.sub("", output.replace("\r\n", "\n")).rstrip()))
    drawing = console.export_svg(title="corral, with a scripted model")
    (ROOT / "docs/run.svg").write_text(re.sub(r"@font-face \{.*?\}", "", drawing, flags=re.S), encoding="utf-8")


if __name__ == "__main__":
    main()
