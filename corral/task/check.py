"""--check: the command that decides whether the work is done."""

import re

from corral.engine.events import Sink
from corral.errors import CheckFailedError, ConfigurationError, Refusal
from corral.journal.changes import net, work_changes
from corral.journal.undo import temporarily
from corral.sandbox.result import CommandResult
from corral.task.events import Checked, Checking
from corral.task.runner_changes import runner_changes
from corral.task.settings import Prompts, Task
from corral.text.excerpt import first_few
from corral.workspace.workspace import Workspace

CANNOT_START = (125, 126, 127)
"""The launcher's and the shell's exit codes for a program that cannot be run."""
NEVER_RAN = re.compile(r"\A(\S+: No module named pytest|\S*sh: -c: line \d+: (syntax error|unexpected EOF))")
VARYING = re.compile(r"0x[0-9a-f]+|\d+(\.\d+)? ?m?s\b|\d\d:\d\d:\d\d\S*|\d+\.txt: use")
"""What differs between two runs that fail alike."""


class Check:
    def __init__(self, task: Task, timeout: float, workspace: Workspace, prompts: Prompts, emit: Sink) -> None:
        self._command, self._is_guarded, self._timeout = str(task.check), bool(task.protect), timeout
        self._workspace, self._prompts, self._emit = workspace, prompts, emit
        self._first: Checked | None = None
        self._latest: Checked | None = None
        self._changes_then = 0
        self._objected_at: int | None = None
        self._is_doubted = False
        self._bent: list[str] = []

    @property
    def current(self) -> Checked | None:
        """The latest result, unless files have changed since."""
        return None if self._changed_since(self._changes_then) else self._latest

    def start(self) -> Checked:
        """Run it before any request. Between two prompts the user may have changed anything."""
        try:
            self._first = result = self._take(self._run())
        except Refusal as refusal:
            raise ConfigurationError(f"The check cannot start. {refusal}") from None
        self._objected_at = None
        if result.exit_code in CANNOT_START or NEVER_RAN.match(result.details.output):
            raise ConfigurationError(f"The check `{self._command}` cannot start. {result.output}")
        if result.exit_code is None:
            advice = "Give a narrower check, or more time with --script-timeout."
            raise ConfigurationError(
                f"The check `{self._command}` timed out before any work. {advice}\n{result.output}"
            )
        return result

    def note(self, done: CommandResult) -> None:
        """The model has run a command. If it is the check itself, that need not run again."""
        if done.command.strip() == self._command.strip() and done.exit_code is not None:
            self._take(done)
        elif self._latest and not self._latest.passed:
            self._is_doubted = True  # It may have built what was missing, and build output is not journalled.

    def verdict(self) -> Checked:
        """Runs it only if something has changed."""
        return self.current if self.current and not self._is_doubted else self._take(self._run())

    def rescues(self) -> bool:
        """Whether a run that has reached a limit is done all the same. A check that always passed shows nothing."""
        assert self._first
        return (self._has_work or not self._first.passed) and self.verdict().passed

    def review(self) -> str | None:
        """Judge an answer: None if the check passes, else what to send back."""
        is_final = self._objected_at is not None and not self._changed_since(self._objected_at)
        is_idle, result = not self._has_work, self.verdict()
        if result.passed:
            return None
        if is_final:
            raise CheckFailedError(
                f"The model has finished, but `{self._command}` {self._how_it_fails()}. {result.output}"
            )
        self._objected_at = len(self._workspace.journal.made)
        if self._bent:
            return self._prompts.CHECK_BENT.format(files=first_few(self._bent, 10), report=result.output)
        failed = self._prompts.CHECK_FAILED.format(command=self._command, report=result.output)
        return f"{failed}\n\n{self._prompts.NOTHING_CHANGED}" if is_idle else failed

    @property
    def _has_work(self) -> bool:
        return bool(work_changes(self._workspace.journal.changes))

    def _changed_since(self, count: int) -> bool:
        return bool(net(self._workspace.journal.made[count:]))

    def _how_it_fails(self) -> str:
        assert self._first and self._latest
        if self._bent:
            return f"passes only with its changes to {first_few(self._bent, 10)}, and without them fails"
        if self._first.passed:
            return "fails, and it passed before the run"
        is_alike = VARYING.sub("", self._first.output) == VARYING.sub("", self._latest.output)
        return "fails as it did before the run" if is_alike else "fails, in another way than before the run"

    def _run(self) -> CommandResult:
        self._emit(Checking(self._command))
        return self._workspace.shell.run(self._command, self._timeout)

    def _take(self, done: CommandResult) -> Checked:
        journal, self._bent = self._workspace.journal, []
        if _passes(done) and self._is_guarded and (without := runner_changes(journal, self._command)):
            with temporarily(journal, self._workspace.kinds, without):
                done = self._run()
            self._bent = [] if _passes(done) else sorted(without)
        self._latest = Checked(self._command, _passes(done), done.exit_code, done.report(), done)
        self._changes_then, self._is_doubted = len(journal.made), False
        self._emit(self._latest)
        return self._latest


def _passes(done: CommandResult) -> bool:
    """Code that rewrites a protected test as the check runs must not pass by it."""
    return done.exit_code == 0 and not done.tampered
