"""--check: the command that decides whether the work is done."""

import re

import prompts
from agent.errors import AgentError, ConfigurationError
from agent.events import Sink
from config import CHECK_TIMEOUT
from task.events import Checked, Checking
from workspace.errors import Refusal
from workspace.guarded import Workspace
from workspace.journal.log import net
from workspace.paths import in_git

CANNOT_START = (125, 126, 127)
"""The launcher's and the shell's exit codes for a program that cannot be run."""
NEVER_RAN = re.compile(r"\A(\S+: No module named pytest|\S*sh: -c: line \d+: (syntax error|unexpected EOF))")


class CheckFailedError(AgentError):
    """The model has finished, and the check fails."""


class Check:
    def __init__(self, command: str, workspace: Workspace, emit: Sink) -> None:
        self._command, self._workspace, self._emit = command, workspace, emit
        self._latest: Checked | None = None
        self._changes_then = 0
        self._objected = False

    @property
    def current(self) -> Checked | None:
        """The latest result, unless files have changed since."""
        return None if net(self._workspace.journal.log.changes[self._changes_then :]) else self._latest

    def start(self) -> str:
        """Run it before any request, and return what to tell the model."""
        self._objected = False
        try:
            result = self.run()
        except Refusal as refusal:
            raise ConfigurationError(f"The check cannot start. {refusal}") from None
        if result.exit_code in CANNOT_START or NEVER_RAN.match(result.output.partition("\n")[2]):
            raise ConfigurationError(f"The check `{self._command}` cannot start. {result.output}")
        return prompts.check_before(self._command, result.output)

    def review(self) -> str | None:
        """Judge an answer: None if the check passes, else what to send back."""
        unchanged = self._objected and self.current is not None
        result = self.run()
        if result.passed:
            return None
        if unchanged:
            raise CheckFailedError(f"The model has finished, but `{self._command}` fails. {result.output}")
        self._objected = True
        return prompts.check_failed(self._command, result.output)

    def run(self) -> Checked:
        workspace = self._workspace
        self._emit(Checking(self._command))
        finished = workspace.shell.run(self._command, max(CHECK_TIMEOUT, workspace.script_timeout))
        # Code that rewrites a protected test as the check runs must not pass by it.
        tampered = any((workspace.root / name).is_file() for name in finished.put_back if not in_git(name))
        self._latest = Checked(
            self._command, finished.exit_code == 0 and not tampered, finished.exit_code, finished.report()
        )
        self._changes_then = len(workspace.journal.log.changes)
        self._emit(self._latest)
        return self._latest
