"""Make docs/run.svg from the real output of a run in a pseudo-terminal. The model is scripted."""

import io
import re
import shlex
import tempfile
from dataclasses import replace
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

TASK = ".5 + 1 is refused; fix it"
ANSWER = "A number had to start with a digit. It may now start with its point."
WRONG = r'r"\d+\.?\d*"'
RIGHT = r'r"\d+\.?\d*|\.\d+"'
NEXT_TEST = "    def test_render("
NEW_TEST = '    def test_leading_point(self):\n        self.assertEqual(evaluate(".5 + 1"), 1.5)\n\n'
ERASED = re.compile(r"[^\n]*\n\x1b\[\?25h\r\x1b\[1A\x1b\[2K|[^\n]*\r\x1b\[2K|\x1b\[\?25[hl]")
"""The spinner's frames, which a terminal would have wiped."""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Service(wire.Gemini()) as service:
        job = replace(jobs.calculator(Path(folder)), wrong=WRONG, right=RIGHT).laid_out_from(ROOT / "calculator")
        arguments = ["--check", job.test, "--prove", TASK]
        add_test = edit("tests.py", NEXT_TEST, NEW_TEST + NEXT_TEST)
        service.play(together(edit(job.source, WRONG, RIGHT), add_test, finish(ANSWER)))
        env = Rig(Path(folder), service, rounds=0).env | {"TERM": "xterm"}
        output = pexpect.spawn(CORRAL, arguments, cwd=folder, env=env, encoding="utf-8").read().replace(folder, "~")
    console = Console(record=True, width=92, file=io.StringIO())
    console.print(Text(f"$ corral {shlex.join(arguments)}", style="bold"))
    console.print(Text.from_ansi(ERASED.sub("", output.replace("\r\n", "\n")).rstrip()))
    drawing = console.export_svg(title="corral, with a scripted model")
    (ROOT / "docs/run.svg").write_text(re.sub(r"@font-face \{.*?\}", "", drawing, flags=re.S), encoding="utf-8")


if __name__ == "__main__":
    main()
