"""--check: the command that decides whether the work is done."""

import re
from collections.abc import Sequence
from functools import cached_property

from corral.engine.events import Notice, Sink
from corral.errors import ConfigurationError, Refusal
from corral.journal.changes import Change, net
from corral.journal.swap import swap_back, swap_in
from corral.sandbox.result import CommandResult
from corral.text.excerpt import first_few
from corral.verdict.events import Checked, Checking, Trial, Tried
from corral.verdict.runner_changes import runner_changes
from corral.verdict.withheld import withheld_variables
from corral.workspace.workspace import Workspace

CANNOT_START = (125, 126, 127)
"""The launcher's and the shell's exit codes for a program that cannot be run."""
NEVER_RAN = re.compile(r"\A(\S+: No module named pytest|\S*sh: -c: line \d+: (syntax error|unexpected EOF))")
"""Output that shows the same, although the exit code is that of an ordinary failure."""
VARYING = re.compile(
    r"0x[0-9a-f]+"  # An address.
    r"|\d+(\.\d+)? ?m?s\b|\d\d:\d\d:\d\d\S*"  # A duration, or the time of day.
    r"|\d+\.txt: use"  # The number of the file that a long output was saved in.
)
"""What differs between two runs that fail alike."""


class Check:
    def __init__(self, command: str, timeout: float, guards_runner: bool, workspace: Workspace, emit: Sink) -> None:
        """With `guards_runner`, a pass does not count if it needs changes to how the tests are run."""
        self.command = command
        self._timeout = timeout
        self._guards_runner = guards_runner
        self._workspace = workspace
        self._journal = workspace.journal
        self._emit = emit
        self.first: Checked | None = None
        """Its result before the latest prompt."""
        self.needed_runner_changes: list[str] = []
        """The files that decide how the tests are run, if it passes only with the changes to them."""
        self._latest: Checked | None = None
        self._changes_at_latest = 0
        self._may_pass_now = False
        """Whether a command has run since it failed. That may have filled a cache, which the journal does not see."""

    @property
    def current(self) -> Checked | None:
        """The latest result, unless files have changed since."""
        return None if net(self._journal.made[self._changes_at_latest :]) else self._latest

    def start(self, has_worked_before: bool) -> Checked:
        """Run it before a prompt. If it has worked before, it may be the run's own work that has broken it."""
        try:
            result = self._judge(self._execute())
        except Refusal as refusal:
            raise ConfigurationError(f"The check cannot start. {refusal}") from None
        self.first = result
        if has_worked_before:
            return result
        if result.exit_code in CANNOT_START or NEVER_RAN.match(result.details.output):
            raise ConfigurationError(f"The check `{self.command}` cannot start. {result.output}")
        if result.exit_code is None:
            advice = "Give a narrower check, or more time with --script-timeout."
            raise ConfigurationError(f"The check `{self.command}` timed out before any work. {advice}\n{result.output}")
        return result

    def note(self, result: CommandResult) -> None:
        """The model has run a command. If it is the check itself, that need not run again."""
        if self._workspace.shell.is_check(result.command) and result.exit_code is not None:
            self._judge(result)
        elif self._latest and not self._latest.passed:
            self._may_pass_now = True

    def run_if_stale(self) -> Checked:
        current = self.current
        if current and not self._may_pass_now:
            return current
        return self._judge(self._execute())

    def run_again(self) -> Checked:
        """For work that has been judged already, so how the tests are run is not tried again."""
        return self._record(self._execute())

    def run_without(self, changes: Sequence[Change], trial: Trial) -> CommandResult:
        """Run it with these changes taken out for a while. Whatever it writes meanwhile is taken back."""
        kinds = self._workspace.kinds
        try:
            swap_in(self._journal, kinds, changes)
            result = self._execute()
        finally:
            self._workspace.shell.recover()
            remark = swap_back(self._journal, kinds)
            if remark:
                self._emit(Notice(remark))
        self._emit(Tried(trial, result.passed, result.exit_code, result.report()))
        return result

    def how_it_fails(self) -> str:
        assert self.first
        assert self._latest
        if self.needed_runner_changes:
            names = first_few(self.needed_runner_changes, 10)
            return f"passes only with its changes to {names}, and without them fails"
        if self.first.passed:
            return "fails, and it passed before the run"
        if VARYING.sub("", self.first.output) == VARYING.sub("", self._latest.output):
            return "fails as it did before the run"
        return "fails, in another way than before the run"

    @cached_property
    def _withheld(self) -> list[str]:
        return withheld_variables(self._workspace, self.command)

    def _execute(self) -> CommandResult:
        self._emit(Checking(self.command))
        return self._workspace.shell.run(self.command, self._timeout)

    def _judge(self, result: CommandResult) -> Checked:
        """Record a result. A pass with changes to how the tests are run must be repeated without them."""
        self.needed_runner_changes = []
        if not (result.passed and self._guards_runner):
            return self._record(result)
        changes = runner_changes(self._journal, self.command)
        if changes:
            self._latest = None  # If the trial is interrupted, there is no result.
            result = self.run_without(changes, Trial.OLD_RUNNER)
            if not result.passed:
                self.needed_runner_changes = [change.path for change in changes]
        return self._record(result)

    def _record(self, result: CommandResult) -> Checked:
        self._latest = Checked(self.command, result.passed, result.exit_code, result.report(), result, self._withheld)
        self._changes_at_latest = len(self._journal.made)
        self._may_pass_now = False
        self._emit(self._latest)
        return self._latest
