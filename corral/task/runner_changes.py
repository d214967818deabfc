"""A run's changes to how the tests are run, as against what they test: a check that needs them proves nothing."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.journal.changes import Change, by_path, file_changes, overall
from corral.journal.journal import Journal
from corral.journal.store import Version, measure
from corral.text.compare import edits, lines_of
from corral.text.reading import read_blocks
from corral.workspace.kinds import Kind

WHOLE_FILES = re.compile(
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
ABOUT_TESTS = re.compile(rb"(?i)test|check|tox|coverage|surefire|\.IGNORE|MAKEFLAGS|SHELL|\|\| *(true|:|exit 0)")
ABOUT_DEPENDENCIES = re.compile(rb"(?i)depend|require|\bdeps\b|Implementation")
TEST_KEYS = ("scripts", "config", "jest", "mocha", "ava", "vitest")


def runner_changes(journal: Journal, check: str | None) -> dict[str, Version | None]:
    """Each such file, with what it would be without them. Other edits to it, such as a new dependency, stay."""
    scripts = set(re.findall(r"(?:^|[;&|] *|\b(?:ba)?sh +)(?:\./)?([\w./-]+\.sh\b|(?<=\./)[\w./-]+)", check or ""))
    found = dict(_by_hand_in_packages(journal))
    for change in file_changes(change for change in journal.changes if change.kind in (Kind.WORK, Kind.IGNORED)):
        if WHOLE_FILES.search(change.path) or change.path in scripts:
            found[change.path] = change.before
        elif MIXED_FILES.search(change.path):
            with suppress(OSError, Refusal):
                old, new = (b"".join(journal.store.read(v.content)) if v and v.is_file else b"" for v in change[1:3])
                without = (_in_package_json if change.path.endswith(".json") else _in_lines)(old, new)
                if without != new and (version := change.after or change.before):
                    found[change.path] = Version(version.mode, journal.store.add(without))
    return found


def _in_package_json(old: bytes, new: bytes) -> bytes:
    with suppress(AttributeError, TypeError, ValueError):
        before, after = json.loads(old or b"{}"), json.loads(new)
        if any(before.get(key) != after.get(key) for key in TEST_KEYS):
            kept = {key: value for key, value in after.items() if key not in TEST_KEYS}
            return json.dumps(kept | {key: before[key] for key in TEST_KEYS if key in before}, indent=2).encode()
    return new


def _in_lines(old: bytes, new: bytes) -> bytes:
    before, after = lines_of(old), lines_of(new)
    was, is_now = list(_about_tests(before)), list(_about_tests(after))
    lines, position = [], 0
    for start, end, new_start, new_end in edits(before, after):
        restored = [before[number] for number in range(start, end) if was[number]]
        kept = [after[number] for number in range(new_start, new_end) if not is_now[number]]
        lines += [*after[position:new_start], *kept, *restored]
        position = new_end
    return b"".join(lines + after[position:])


def _about_tests(lines: list[bytes]) -> Iterator[bool]:
    """For each line, judged together with its [section] and the less indented lines that it stands under."""
    section, above = b"", list[tuple[int, bytes]]()
    for line in lines:
        indent, text = len(line) - len(line.lstrip()), line.strip()
        if not text:
            yield bool(ABOUT_TESTS.search(section))
            continue
        section = text if line.startswith(b"[") else section
        closes = text[:1] in b"]})" or text.startswith(b"</")
        above = [(depth, header) for depth, header in above if depth < indent + closes] + [(indent, text)]
        context = b" ".join([section, *(header for _, header in above)])
        names = b" ".join([section, *(re.split(rb"[=(]", header)[0] for _, header in above)])
        yield bool(ABOUT_TESTS.search(context)) and not ABOUT_DEPENDENCIES.search(names)


def _by_hand_in_packages(journal: Journal) -> Iterator[tuple[str, Version | None]]:
    """Python's installers list each file with its digest. JavaScript's write a package's manifest with its files."""
    histories = by_path(change for change in journal.changes if change.kind is Kind.INSTALLED)
    records = [name for name in histories if name.endswith(".dist-info/RECORD")]
    listed = {digest for name in records for digest in _digests_in(journal.state.root / name)}
    for name, history in histories.items():
        change = overall(history)
        if file_changes([change]) and not _is_an_installers(change, histories, bool(records), listed, journal):
            yield name, history[-1].before if len(history) > 1 and not change.before else change.before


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
        digest = bytes.fromhex(measure(str(journal.state.root / change.path)))
        return base64.urlsafe_b64encode(digest).decode().rstrip("=") in listed
    return False
