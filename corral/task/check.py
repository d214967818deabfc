"""--check: the command that decides whether the work is done."""

import re

from corral.engine.events import Sink
from corral.errors import CheckFailedError, ConfigurationError, Refusal
from corral.journal.changes import net
from corral.task.events import Checked, Checking
from corral.task.settings import Prompts
from corral.workspace.workspace import Workspace

CANNOT_START = (125, 126, 127)
"""The launcher's and the shell's exit codes for a program that cannot be run."""
NEVER_RAN = re.compile(r"\A(\S+: No module named pytest|\S*sh: -c: line \d+: (syntax error|unexpected EOF))")


class Check:
    def __init__(self, command: str, timeout: float, workspace: Workspace, prompts: Prompts, emit: Sink) -> None:
        self._command, self._timeout, self._workspace = command, timeout, workspace
        self._prompts, self._emit = prompts, emit
        self._latest: Checked | None = None
        self._changes_then = 0
        self._objected = False

    @property
    def current(self) -> Checked | None:
        """The latest result, unless files have changed since."""
        return None if net(self._workspace.journal.made[self._changes_then :]) else self._latest

    def start(self) -> str:
        """Run it before any request, and return what to tell the model."""
        self._objected = False
        try:
            result = self.run()
        except Refusal as refusal:
            raise ConfigurationError(f"The check cannot start. {refusal}") from None
        if result.exit_code in CANNOT_START or NEVER_RAN.match(result.details.output):
            raise ConfigurationError(f"The check `{self._command}` cannot start. {result.output}")
        return self._prompts.CHECK_BEFORE.format(command=self._command, report=result.output)

    def review(self) -> str | None:
        """Judge an answer: None if the check passes, else what to send back."""
        unchanged = self._objected and self.current is not None
        result = self.run()
        if result.passed:
            return None
        if unchanged:
            raise CheckFailedError(f"The model has finished, but `{self._command}` fails. {result.output}")
        self._objected = True
        return self._prompts.CHECK_FAILED.format(command=self._command, report=result.output)

    def run(self) -> Checked:
        workspace = self._workspace
        self._emit(Checking(self._command))
        finished = workspace.shell.run(self._command, self._timeout)
        # Code that rewrites a protected test as the check runs must not pass by it.
        tampered = bool(finished.tampered)
        self._latest = Checked(
            self._command, finished.exit_code == 0 and not tampered, finished.exit_code, finished.report(), finished
        )
        self._changes_then = len(workspace.journal.made)
        self._emit(self._latest)
        return self._latest
