"""Events as a person follows them on stderr: a line for each call, or with --verbose everything."""

from corral.console.streams import Streams
from corral.engine.events import (
    Called,
    Calling,
    Dropped,
    Event,
    FallingBack,
    Notice,
    Replied,
    Requesting,
    Retrying,
    Shortened,
)
from corral.engine.messages import Json
from corral.engine.trace import describe, indent
from corral.sandbox.policy import Level
from corral.sandbox.result import CommandResult
from corral.task.events import Attached, Started
from corral.verdict.events import Checked, Checking, Trial, Tried

WIDTH = 100
HOW_TO_GET_FULL = (
    "The full level needs user namespaces. On Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0. "
    "In Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
    "--security-opt systempaths=unconfined."
)
TRIALS = {
    Trial.OLD_SOURCE: "on the old source with the new tests",
    Trial.OLD_TESTS: "on the new source with the old tests",
    Trial.OLD_RUNNER: "without the changes to how the tests are run",
}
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
            case Checking():
                self._streams.busy("running the check")
            case Attached(name, _, size, whole):
                cut = "" if whole else ", cut to its ends and what failed"
                say(f"Attached {name} ({size:,} bytes{cut}).", "dim")
            case Notice(text):
                say(text, "yellow")
            case Retrying() | FallingBack() | Dropped() | Shortened():
                say(describe(event), "yellow")
            case Checked(command, passed=True):
                say(f"✓ check passes: {self._first_line(command)}", "green")
            case Checked(command):
                say(f"✗ check fails: {self._first_line(command)}", "red")
            case Tried(trial, passed):
                say(f"  {TRIALS[trial]}, it {'passes' if passed else 'fails'}", "dim")
        if self.verbose:
            self._show_in_full(event)
        else:
            self._show_in_brief(event)

    def _show_in_full(self, event: Event) -> None:
        say = self._streams.err
        match event:
            case Started(run_id, workspace, model, sandbox, prompt):
                say(f"Run {run_id or '(dry)'} in {workspace}\nModel: {model or 'none'}\nSandbox: {sandbox}", "dim")
                if sandbox == Level.BASIC:
                    say(HOW_TO_GET_FULL, "dim")
                if prompt:
                    say(f"Prompt: {prompt}")
            case Calling():
                say(describe(event), "cyan")
            case Called() | Replied():
                say(describe(event), "dim")
            case Checked() | Tried():
                say(indent(event.output), "dim")

    def _show_in_brief(self, event: Event) -> None:
        say = self._streams.err
        match event:
            case Calling(name, args):
                say(f"→ {self._first_line(f'{name} {_subject(args)}')}", "cyan")
            case Called(text=text, failed=True):
                say(f"  ✗ {self._first_line(text, 4 * WIDTH)}", "red")
            case Called(details=CommandResult() as result):
                if result.exit_code != 0 or result.failed_stage:
                    say(f"  {result.ending}", "yellow")
                self._show_notes(result)
            case Checked(details=result):
                self._show_notes(result)
            case Replied(flaw=flaw) if flaw:
                say(f"The model's reply {flaw}.", "yellow")

    def _show_notes(self, result: CommandResult) -> None:
        """Say once each what the sandbox refused: it names the flag that the user needs."""
        for note in result.notes:
            if note not in self._notes_shown:
                self._notes_shown.add(note)
                self._streams.err(f"  [sandbox] {note}", "yellow")

    def _first_line(self, text: str, width: int = WIDTH) -> str:
        """It is masked before it is cut, or half a key could show."""
        text = self._streams.safe(text).strip()
        line = text.partition("\n")[0][:width]
        return line if line == text else f"{line} …"


def _subject(args: Json | str) -> object:
    """The argument that says most about a call."""
    if isinstance(args, str):
        return ""
    return next((args[key] for key in SUBJECTS if key in args), "")
