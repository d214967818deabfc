"""Events as a person follows them on stderr: a line for each call, or with --verbose everything."""

from corral.console.streams import Streams
from corral.engine.events import Called, Calling, Event, FallingBack, Notice, Replied, Requesting, Retrying, Shortened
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
            case Attached(name, _, size, whole):
                say(f"Attached {name} ({size:,} bytes{'' if whole else ', cut to its ends and what failed'}).", "dim")
            case Notice(text):
                say(text, "yellow")
            case Retrying() | FallingBack() | Shortened():
                say(describe(event) or "", "yellow")
            case Started(run_id, workspace, model, sandbox, prompt) if self.verbose:
                say(f"Run {run_id or '(dry)'} in {workspace}\nModel: {model or 'none'}\nSandbox: {sandbox}", "dim")
                if sandbox == Level.BASIC:
                    say(HOW_TO_GET_FULL, "dim")
                if prompt:
                    say(f"Prompt: {prompt}")
            case Checking():
                self._streams.busy("running the check")
            case Checked(command, passed, _, output, result):
                say(
                    f"{'✓ check passes' if passed else '✗ check fails'}: {self._brief(command)}",
                    "green" if passed else "red",
                )
                if self.verbose:
                    say(indent(output), "dim")
                else:
                    self._show_notes(result)
            case Tried(trial, passed, _, output):
                say(f"  {TRIALS[trial]}, it {'passes' if passed else 'fails'}", "dim")
                if self.verbose:
                    say(indent(output), "dim")
            case Calling() | Called() | Replied() if self.verbose:
                say(describe(event) or "", "cyan" if isinstance(event, Calling) else "dim")
            case Calling(name, args):
                subject = next((args[key] for key in SUBJECTS if key in args), "") if isinstance(args, dict) else ""
                say(f"→ {self._brief(f'{name} {subject}')}", "cyan")
            case Called(_, text, True):
                say(f"  ✗ {self._brief(text, 4 * WIDTH)}", "red")
            case Called(details=CommandResult() as result):
                if result.exit_code != 0 or result.failed_stage:
                    say(f"  {result.ending}", "yellow")
                self._show_notes(result)
            case Replied(flaw=flaw) if flaw:
                say(f"The model's reply {flaw}.", "yellow")

    def _show_notes(self, result: CommandResult) -> None:
        """Even in brief, say once each what the sandbox refused: it names the flag that the user needs."""
        for note in result.notes:
            if note not in self._notes_shown:
                self._notes_shown.add(note)
                self._streams.err(f"  [sandbox] {note}", "yellow")

    def _brief(self, text: str, width: int = WIDTH) -> str:
        """The first line. It is masked before it is cut, or half a key could show."""
        line, _, rest = self._streams.safe(text).strip().partition("\n")
        return line[:width] + " …" * bool(rest or line[width:])
