"""A run's changes to how the tests are run, as against what they test: a check that needs them proves nothing."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.files.kinds import Kind, is_test
from corral.journal.changes import Change, by_path, file_changes, models_changes, overall
from corral.journal.contents import contents, with_before
from corral.journal.journal import Journal
from corral.journal.store import digest_of_file
from corral.text.compare import edits, lines_of
from corral.text.reading import read_blocks
from corral.verdict.check_command import is_run_by

RUNNER_FILES = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|conftest\.py|noxfile\.py|(site|user)customize\.py|[^/]*\.pth|\.coveragerc|\.npmrc"
    r"|\.mocharc[.\w]*|(jest|vitest|karma|ava|playwright)\.(config|conf|setup|workspace)[.\w]*|\.rspec|phpunit\.xml"
    r"|\.cargo/config(\.toml)?|nextest\.toml|\.mvn/\w+\.config|mvnw|gradlew|run_?tests?\.\w+)$"
    r"|^(pytest|unittest|_pytest)(\.py|/__(init|main)__\.py)$"
)
"""The last are modules that would be run in the runner's place."""
MIXED_FILES = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|tox\.ini|Cargo\.toml|(GNU)?[Mm]akefile|[^/]*\.mk|[Jj]ustfile|CMakeLists\.txt"
    r"|pom\.xml|build\.gradle(\.kts)?|vite\.config\.\w+|package\.json)$"
)
ABOUT_TESTS = re.compile(
    rb"(?i:(?<![a-z])(?:(?:py|unit|c|vi|next?|doc)?test|(?:check|tox|coverage|surefire)(?![a-z])))|Tests?(?![a-z])"
    rb"|\.IGNORE|MAKEFLAGS|SHELL|\|\| *(?:true|:|exit 0)"
)
SOURCE_FILE = re.compile(rb"[\w./${}-]+\.(?:[chosS]|cc|[ch]pp|cxx|f90|go|java|kt|rs)\b")
ABOUT_DEPENDENCIES = re.compile(rb"(?i)depend|require|\bdeps\b|Implementation")
USE = re.compile(rb"\$[({](\w+)")
ASSIGNMENT = re.compile(rb"(?:export +|override +)?(\w+) *[:+?]?=")
TEST_KEYS = ("scripts", "config", "jest", "mocha", "ava", "vitest")


def runner_changes(journal: Journal, check: str | None) -> list[Change]:
    """Each starts from what the file would be without them. Other edits to it, such as a new dependency, stay."""
    found = list(_by_hand_in_packages(journal))
    for change in file_changes(models_changes(journal.changes)):
        if change.kind not in (Kind.WORK, Kind.IGNORED):
            continue
        if RUNNER_FILES.search(change.path) or (check and is_run_by(check, change.path, journal.state.root)):
            found.append(change)
        elif MIXED_FILES.search(change.path):
            old, new = contents(change, journal.store)
            old_runner = with_runner_lines_of(old, new, change.path)
            if old_runner != new:
                found.append(change if old_runner == old else with_before(old_runner, change, journal.store))
    return sorted(found, key=lambda change: change.path)


def with_runner_lines_of(other: bytes, settings: bytes, name: str) -> bytes:
    """`settings`, with what `other` says about running tests in the place of what it says itself."""
    return _in_package_json(other, settings) if name.endswith(".json") else _in_lines(other, settings)


def _in_package_json(old: bytes, new: bytes) -> bytes:
    with suppress(AttributeError, TypeError, ValueError):
        before = json.loads(old or b"{}")
        after = json.loads(new)
        if any(before.get(key) != after.get(key) for key in TEST_KEYS):
            kept = {key: value for key, value in after.items() if key not in TEST_KEYS}
            mixed = kept | {key: before[key] for key in TEST_KEYS if key in before}
            return old if mixed == before else json.dumps(mixed, indent=2).encode()
    return new


def _in_lines(old: bytes, new: bytes) -> bytes:
    before = lines_of(old)
    after = lines_of(new)
    was = _runner_lines(before)
    is_now = _runner_lines(after)
    lines = []
    position = 0
    for start, end, new_start, new_end in edits(before, after):
        if _differ_in_source_files(before[start:end], after[new_start:new_end]):
            continue
        restored = [before[number] for number in range(start, end) if was[number]]
        kept = [after[number] for number in range(new_start, new_end) if not is_now[number]]
        lines += [*after[position:new_start], *kept, *restored]
        position = new_end
    return b"".join(lines + after[position:])


def _differ_in_source_files(one: list[bytes], other: list[bytes]) -> bool:
    """Whether all that parts them is the source files that they list, even if that is to build the tests."""
    texts = [b" ".join(lines).replace(b"\\", b" ") for lines in (one, other)]
    rests = [_without_source_files(text).split() for text in texts]
    return rests[0] == rests[1] and SOURCE_FILE.search(b" ".join(texts)) is not None


def _without_source_files(text: bytes) -> bytes:
    return SOURCE_FILE.sub(lambda match: match[0] if is_test(match[0].decode()) else b"", text)


def _runner_lines(lines: list[bytes]) -> list[bool]:
    """Those about tests, and those that set a variable of make's which nothing else uses."""
    about_tests = list(_about_tests(lines))
    uses = [(name, is_about) for line, is_about in zip(lines, about_tests, strict=True) for name in USE.findall(line)]
    own = {name for name, is_about in uses if is_about} - {name for name, is_about in uses if not is_about}
    setting = False
    for number, line in enumerate(lines):
        assignment = ASSIGNMENT.match(line)
        setting = setting or bool(assignment and assignment[1] in own)
        about_tests[number] |= setting
        setting = setting and line.rstrip().endswith(b"\\")
    return about_tests


def _about_tests(lines: list[bytes]) -> Iterator[bool]:
    """For each line, judged together with its [section] and the less indented lines that it stands under."""
    section = b""
    above = list[tuple[int, bytes]]()
    for line in lines:
        indent = len(line) - len(line.lstrip())
        text = line.strip()
        if not text:
            yield bool(ABOUT_TESTS.search(section))
            continue
        section = text if line.startswith(b"[") else section
        closes = text[:1] in b"]})" or text.startswith(b"</")
        above = [(depth, header) for depth, header in above if depth < indent + closes] + [(indent, text)]
        context = b" ".join([section, *(header for _, header in above)])
        names = b" ".join([section, *(re.split(rb"[=(]", header)[0] for _, header in above)])
        yield bool(ABOUT_TESTS.search(_without_source_files(context))) and not ABOUT_DEPENDENCIES.search(names)


def _by_hand_in_packages(journal: Journal) -> Iterator[Change]:
    """Python's installers list each file with its digest. JavaScript's write a package's manifest with its files."""
    histories = by_path(change for change in journal.changes if change.kind is Kind.INSTALLED)
    records = [name for name in histories if name.endswith(".dist-info/RECORD")]
    listed = {digest for name in records for digest in _digests_in(journal.state.root / name)}
    for history in histories.values():
        change = overall(history)
        if file_changes([change]) and not _is_an_installers(change, histories, bool(records), listed, journal):
            yield change if change.before else history[-1]


def _digests_in(record: Path) -> list[str]:
    with suppress(OSError, Refusal):
        return re.findall(r"sha256=([\w-]+)", "".join(read_blocks(record)))
    return []


def _is_an_installers(
    change: Change, histories: dict[str, list[Change]], has_records: bool, listed: set[str], journal: Journal
) -> bool:
    if package := re.match(r"(.*node_modules/(?:@[^/]+/)?[^./][^/]*)/", change.path):
        has_run = any(f"{change.area}/{ledger}" in histories for ledger in (".package-lock.json", ".modules.yaml"))
        has_run = has_run or not (journal.state.root / change.area / ".package-lock.json").exists()
        return has_run and len(histories.get(f"{package[1]}/package.json", ())) >= len(histories[change.path])
    if not re.search(r"site-packages/(?!_virtualenv|[^/]*\.(dist|egg)-info/)", change.path):
        return True
    if not (change.after and change.after.is_file):
        return bool(change.after) or has_records
    with suppress(OSError, Refusal):
        digest = bytes.fromhex(digest_of_file(str(journal.state.root / change.path)))
        return base64.urlsafe_b64encode(digest).decode().rstrip("=") in listed
    return False
