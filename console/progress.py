"""Events as a person follows them on stderr: a line for each call, or with --verbose everything."""

import re

from agent.events import Called, Calling, Event, Replied, Requesting, Retrying
from agent.trace import describe, indent
from console.streams import Streams
from task.events import Checked, Checking, Started

WIDTH = 100
SANDBOX_NOTE = re.compile(r"^\[sandbox\] .*", re.M)
SUBJECTS = ("command", "pattern", "file_path", "directory", "expression", "title")


class Progress:
    def __init__(self, streams: Streams, verbose: bool) -> None:
        self._streams = streams
        self.verbose = verbose
        self._notes_shown: set[str] = set()

    def show(self, event: Event) -> None:
        say = self._streams.err
        match event:
            case Requesting(iteration, most):
                self._streams.busy(f"iteration {iteration} of {most}")
            case Retrying():
                say(describe(event) or "", "yellow")
            case Started(run_id, workspace, model, sandbox, prompt) if self.verbose:
                say(f"Run {run_id or '(dry)'} in {workspace}\nModel: {model}\nSandbox: {sandbox}", "dim")
                if prompt:
                    say(f"Prompt: {prompt}")
            case Checking():
                self._streams.busy("running the check")
            case Checked(command, passed, _, output):
                say(
                    f"{'✓ check passes' if passed else '✗ check fails'}: {self._brief(command)}",
                    "green" if passed else "red",
                )
                self._details(output)
            case Calling() | Called() | Replied() if self.verbose:
                say(describe(event) or "", "cyan" if isinstance(event, Calling) else "dim")
            case Calling(name, args):
                subject = next((args[key] for key in SUBJECTS if key in args), "") if isinstance(args, dict) else ""
                say(f"→ {self._brief(f'{name} {subject}')}", "cyan")
            case Called(_, text, True):
                say(f"  ✗ {self._brief(text, 4 * WIDTH)}", "red")
            case Called(name, text, False) if name.startswith("run_"):
                if not text.startswith("Exit code 0"):
                    say(f"  {text.partition(chr(10))[0]}", "yellow")
                self._details(text)
            case Replied(flaw=flaw) if flaw:
                say(f"The model's reply {flaw}.", "yellow")

    def _details(self, report: str) -> None:
        """Even in brief, say once each what the sandbox refused: it names the flag that the user needs."""
        if self.verbose:
            self._streams.err(indent(report), "dim")
            return
        for note in SANDBOX_NOTE.findall(report):
            if note not in self._notes_shown:
                self._notes_shown.add(note)
                self._streams.err(f"  {note}", "yellow")

    def _brief(self, text: str, width: int = WIDTH) -> str:
        """The first line. It is masked before it is cut, or half a key could show."""
        line, _, rest = self._streams.safe(text).strip().partition("\n")
        return line[:width] + " …" * bool(rest or line[width:])
