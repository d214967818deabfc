"""Make docs/run.svg from the real output of a run in a pseudo-terminal. The model is scripted."""

import io
import re
import shlex
import tempfile
from pathlib import Path

import pexpect
from rich.console import Console
from rich.text import Text

from benchmarks import jobs
from benchmarks.peer_wires import Service
from benchmarks.rig import CORRAL, Rig
from tests.support import wire
from tests.support.program import ROOT
from tests.support.script import edit, finish, together

ANSWER = "* and / had the same precedence as + and -, so I raised theirs."
ERASED = re.compile(r"[^\n]*\n\x1b\[\?25h\r\x1b\[1A\x1b\[2K|[^\n]*\r\x1b\[2K|\x1b\[\?25[hl]")
"""The spinner's frames, which a terminal would have wiped."""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Service(wire.Gemini()) as service:
        job = jobs.calculator(Path(folder))
        arguments = ["--check", job.test, "--protect", "tests.py", job.task]
        service.play(together(edit(job.source, job.wrong, job.right), finish(ANSWER)))
        env = Rig(Path(folder), service, rounds=0).env | {"TERM": "xterm"}
        output = pexpect.spawn(CORRAL, arguments, cwd=folder, env=env, encoding="utf-8").read()
    console = Console(record=True, width=92, file=io.StringIO())
    console.print(Text(f"$ corral {shlex.join(arguments)}", style="bold"))
    console.print(Text.from_ansi(ERASED.sub("", output.replace("\r\n", "\n")).rstrip()))
    drawing = console.export_svg(title="corral, with a scripted model")
    (ROOT / "docs/run.svg").write_text(re.sub(r"@font-face \{.*?\}", "", drawing, flags=re.S), encoding="utf-8")


if __name__ == "__main__":
    main()
