"""A run's changes to how the tests are run, and not to what they test. A check that needs them proves nothing."""

import re

from corral.files.kinds import Kind
from corral.journal.changes import Change, file_changes, models_changes
from corral.journal.contents import contents, with_before
from corral.journal.journal import Journal
from corral.verdict.check_command import is_run_by
from corral.verdict.package_edits import package_edits
from corral.verdict.runner_settings import with_runner_settings_of

RUNNER_FILES = re.compile(
    # Python.
    r"(^|/)(\.?pytest\.(ini|toml)|conftest\.py|noxfile\.py|(site|user)customize\.py|[^/]*\.pth|\.coveragerc"
    # JavaScript.
    r"|\.npmrc|\.mocharc[.\w]*|(jest|vitest|karma|ava|playwright)\.(config|conf|setup|workspace)[.\w]*"
    # Ruby, PHP, Rust, Java, and any language.
    r"|\.rspec|phpunit(\.dist)?\.xml(\.dist)?|\.cargo/config(\.toml)?|nextest\.toml"
    r"|\.mvn/\w+\.config|mvnw|gradlew|run_?tests?\.\w+)$"
    # Modules that Python would run in the runner's place.
    r"|^(pytest|unittest|_pytest)(\.py|/__(init|main)__\.py)$"
)
"""All of such a file is about how the tests are run."""
MIXED_FILES = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|tox\.ini|Cargo\.toml|(GNU)?[Mm]akefile|[^/]*\.mk|[Jj]ustfile|CMakeLists\.txt"
    r"|pom\.xml|build\.gradle(\.kts)?|vite\.config\.\w+|package\.json)$"
)
"""Only some settings of such a file are."""


def runner_changes(journal: Journal, check: str | None) -> list[Change]:
    """Each starts from what the file would be without them. Other edits to it, such as a new dependency, stay."""
    found = list(package_edits(journal))
    for change in file_changes(models_changes(journal.changes)):
        if change.kind not in (Kind.WORK, Kind.IGNORED):
            continue
        if RUNNER_FILES.search(change.path) or (check and is_run_by(check, change.path, journal.state.root)):
            found.append(change)
        elif MIXED_FILES.search(change.path):
            old, new = contents(change, journal.store)
            with_old_runner = with_runner_settings_of(old, new, change.path)
            if with_old_runner == new:
                continue
            if with_old_runner != old:
                change = with_before(with_old_runner, change, journal.store)
            found.append(change)
    return sorted(found, key=lambda change: change.path)
