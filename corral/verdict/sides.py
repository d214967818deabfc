"""Split a run's changes into those to the source and those to the tests, by their place alone."""

from dataclasses import dataclass, field

from corral.files.kinds import Kind, Kinds, belongs_to_tests
from corral.journal.changes import Change, file_changes, models_changes
from corral.journal.contents import contents, with_before
from corral.journal.journal import Journal
from corral.verdict.check_command import deciding_commands, gives_the_exit_code
from corral.verdict.runner_changes import runner_changes
from corral.verdict.runner_settings import with_runner_settings_of
from corral.verdict.rust_tests import rust_tests, with_rust_tests_of


@dataclass
class Sides:
    """Each change ends at the file as it is now, and starts from what it would be without that side's changes.

    So a file that holds both source and tests is on both sides, and either can be taken out alone.
    """

    source: list[Change] = field(default_factory=list)
    tests: list[Change] = field(default_factory=list)
    old_tests_changed: list[str] = field(default_factory=list)
    removed_inline_tests: set[bytes] = field(default_factory=set)
    added_inline_tests: set[bytes] = field(default_factory=set)
    """Those of files that were deleted or created. They cannot be swapped, as they cannot run without their module."""

    @property
    def has_lost_old_tests(self) -> bool:
        return not self.removed_inline_tests <= self.added_inline_tests


def sides_of(journal: Journal, kinds: Kinds, check: str) -> Sides:
    kinds.refresh()
    runner = {change.path: change for change in runner_changes(journal, check)}
    commands = deciding_commands(check, kinds.root)
    sides = Sides(tests=list(runner.values()))
    for change in file_changes(models_changes(journal.changes)):
        if change.kind is not Kind.WORK:
            continue
        is_all_runner = runner.get(change.path) == change
        if is_all_runner or belongs_to_tests(change.path) or gives_the_exit_code(commands, change.path):
            if change.path not in runner:
                sides.tests.append(change)
            if change.before:
                sides.old_tests_changed.append(change.path)
        elif kinds.of(change.path) is not Kind.WORK:  # A tool has written a file that git ignores.
            continue
        elif change.path in runner:
            _split_settings(change, journal, sides)
        elif change.path.endswith(".rs"):
            _split_rust(change, journal, sides)
        else:
            sides.source.append(change)
    return sides


def _split_settings(change: Change, journal: Journal, sides: Sides) -> None:
    old, new = contents(change, journal.store)
    old_source = with_runner_settings_of(new, old, change.path)
    if old_source != new:
        sides.source.append(with_before(old_source, change, journal.store))
    if change.before:
        sides.old_tests_changed.append(change.path)


def _split_rust(change: Change, journal: Journal, sides: Sides) -> None:
    old, new = contents(change, journal.store)
    old_tests = rust_tests(old)
    new_tests = rust_tests(new)
    if not old_tests.items() <= new_tests.items():
        sides.old_tests_changed.append(change.path)
    is_created_or_deleted = not change.is_modification
    if is_created_or_deleted:
        sides.removed_inline_tests.update(old_tests.values())
        sides.added_inline_tests.update(new_tests.values())
    if old_tests == new_tests or is_created_or_deleted:
        sides.source.append(change)
        return
    sides.tests.append(with_before(with_rust_tests_of(old, new), change, journal.store))
    if with_rust_tests_of(b"", old).split() != with_rust_tests_of(b"", new).split():  # The rest has changed too.
        sides.source.append(with_before(with_rust_tests_of(new, old), change, journal.store))
