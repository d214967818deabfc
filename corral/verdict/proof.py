"""Find out what a passing check shows. With --prove, it is run on the old source and on the old tests too."""

import posixpath
import time
from dataclasses import replace

from corral.errors import ConfigurationError
from corral.files.kinds import Kind, belongs_to_tests, is_test
from corral.files.paths import parents
from corral.journal.changes import Change, models_changes, net
from corral.journal.contents import contents
from corral.verdict import check_command
from corral.verdict.check import Check
from corral.verdict.events import Checked, Trial
from corral.verdict.evidence import Evidence, Finding
from corral.verdict.runner_changes import RUNNER_FILES
from corral.verdict.sides import Sides, sides_of
from corral.workspace.workspace import Workspace

NO_SOURCE = "no source has changed"
NO_TEST = "the check passed before the run, and no test has been added"
PASSES_ON_OLD_SOURCE = "the check also passes on the old source, so no test that it runs shows the fault"
SLOW_ON_OLD_SOURCE = "the check timed out on the old source, but it is so slow that this shows nothing"
OLD_TESTS_FAIL = "the old tests fail on the new source"
OLD_TESTS_ARE_GONE = "the old tests inside a file that was moved or deleted are not there as they were"
FAILS_AGAIN = "the check failed when it was run on the work again"
TIMEOUT_MARGIN = 3
"""A time-out counts as a failure if the work passes this many times sooner."""


class Proof:
    """Every run with a check has one, for its evidence. Only with `must_prove` does it run trials."""

    def __init__(self, check: Check, workspace: Workspace, must_prove: bool, passed_before: bool | None) -> None:
        """`passed_before` is the check's result before the whole run, if an earlier invocation has recorded it."""
        self.must_prove = must_prove
        self.passed_before = passed_before
        self.check = check
        self._workspace = workspace
        self._journal = workspace.journal
        self._first_failure: str | None = None
        self._finding = Finding()
        self._changes_at_last_try: int | None = None
        """How many changes had been made when the proof was last tried."""

    def start(self) -> Checked:
        """Run the check before a prompt. Only while no work stands is that a result for the old source."""
        first = self.check.start(has_worked_before=self.passed_before is not None)
        self._changes_at_last_try = None
        if not models_changes(self._journal.changes):
            self.passed_before = first.passed
            self._first_failure = None if first.passed else first.details.last_lines
        if self.must_prove and self.passed_before and self._has_no_place_for_a_test():
            raise ConfigurationError(
                "--prove needs a new test, because the check passes already, but --protect covers every place for one. "
                "Leave --protect off the tests: a proof runs the old ones too."
            )
        return first

    def finding(self) -> Finding:
        """What is known of the work as it is now. Nothing is run."""
        current = self.check.current
        passes = current and current.passed
        if passes and self._has_been_tried:
            return self._finding
        sides = self.sides()
        finding = Finding(old_tests_changed=sides.old_tests_changed)
        if not passes:
            return finding
        are_tests_untouched = not (sides.tests or sides.has_lost_old_tests)
        if self.passed_before is False and sides.source and are_tests_untouched and not self.must_prove:
            return replace(finding, evidence=Evidence.FIXED, old_source_failure=self._first_failure)
        return replace(finding, evidence=Evidence.PASSES)

    def attempt(self) -> Finding:
        """For work that passes the check. It is tried once, until something changes."""
        if not self._has_been_tried:
            sides = self.sides()
            self._finding = replace(self._run_trials(sides), old_tests_changed=sides.old_tests_changed)
            self._changes_at_last_try = len(self._journal.made)
        return self._finding

    @property
    def _has_been_tried(self) -> bool:
        return self._changes_at_last_try is not None and not models_changes(
            self._journal.made[self._changes_at_last_try :]
        )

    def sides(self) -> Sides:
        return sides_of(self._journal, self._workspace.kinds, self.check.command)

    def _run_trials(self, sides: Sides) -> Finding:
        if not sides.source:
            return Finding(Evidence.PASSES, shortfall=NO_SOURCE)
        if self.passed_before and not sides.tests:
            return Finding(Evidence.PASSES, shortfall=NO_TEST)
        left_in_place = self._tests_left_in_place(sides)
        tests_to_take_out = [change for change in sides.tests if change not in left_in_place]

        on_old_source = self.check.run_without(sides.source, Trial.OLD_SOURCE)
        on_old_tests = None
        if tests_to_take_out and on_old_source.exit_code != 0:
            on_old_tests = self.check.run_without(tests_to_take_out, Trial.OLD_TESTS)
        started = time.monotonic()
        if not self.check.run_again().passed:
            return Finding(shortfall=FAILS_AGAIN)
        seconds = time.monotonic() - started

        if on_old_source.exit_code == 0:
            return Finding(Evidence.PASSES, shortfall=PASSES_ON_OLD_SOURCE)
        if on_old_source.exit_code is None and seconds * TIMEOUT_MARGIN >= on_old_source.timeout:
            return Finding(Evidence.PASSES, shortfall=SLOW_ON_OLD_SOURCE)
        failure = on_old_source.last_lines
        if on_old_tests and not on_old_tests.passed:
            return Finding(Evidence.REVISED, failure, shortfall=f"{OLD_TESTS_FAIL}:\n{on_old_tests.last_lines}")
        if sides.has_lost_old_tests:
            return Finding(Evidence.REVISED, failure, shortfall=OLD_TESTS_ARE_GONE)
        old_tests_show_the_fault = not sides.tests or (self.passed_before is False and not left_in_place)
        return Finding(Evidence.FIXED if old_tests_show_the_fault else Evidence.PROVED, failure)

    def _tests_left_in_place(self, sides: Sides) -> list[Change]:
        """The changes that stay for the run on the old tests: the check names a new test, or there were no tests."""
        if self.passed_before:
            return []
        new = [change for change in sides.tests if not change.before and not RUNNER_FILES.search(change.path)]
        for change in sides.tests:
            if check_command.selects_a_new_test(self.check.command, *contents(change, self._journal.store)):
                return [change, *new]  # As in `pytest -k test_new`.
        if not new:
            return []
        paths = {change.path for change in new}
        created = {change.path for change in net(self._journal.changes) if not change.before}
        folders = created.intersection(folder for path in paths for folder in parents(path))
        if any(check_command.mentions(self.check.command, path) for path in paths | folders):
            return new  # As in `pytest tests/test_new.py`.
        had_tests = any(name not in created for name in self._workspace.files() if _may_hold_tests(name))
        if had_tests or any(map(_may_hold_tests, sides.old_tests_changed)):
            return []
        return sides.tests  # The project's first tests, with their settings.

    def _has_no_place_for_a_test(self) -> bool:
        """Whether --protect covers every place where a new test could go.

        Those are the test files that the check names. If it names none: any test file, a new one beside it, and Rust
        source, which has its tests inside.
        """
        kinds = self._workspace.kinds
        if not kinds.protected:
            return False
        files = self._workspace.files_at_start
        tests = [name for name in files if is_test(name) and not RUNNER_FILES.search(name)]
        named_as_tests = [name for name in tests if is_test(posixpath.basename(name))]
        tests = named_as_tests or tests
        if not tests:
            return False
        places = [name for name in tests if name in self.check.command]
        if not places:
            new_files = filter(is_test, map(_new_test_beside, tests))
            rust_files = [name for name in files if name.endswith(".rs")]
            places = [*tests, *new_files, *rust_files]
        return all(kinds.of(name) is Kind.PROTECTED for name in places)


def _may_hold_tests(name: str) -> bool:
    return belongs_to_tests(name) or name.endswith(".rs")


def _new_test_beside(name: str) -> str:
    """A name for a new test file, in the pattern of this one."""
    folder, base = posixpath.split(name)
    stem, extension = posixpath.splitext(base)
    return posixpath.join(folder, f"{stem}_new{extension}" if base.startswith("test") else f"new_{base}")
