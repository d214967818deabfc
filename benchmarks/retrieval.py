"""How often the first request shows the places that a report's real fix changed, and the file that its test went in."""

import argparse
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import config
from benchmarks.clones import find_clone, git
from benchmarks.evaluation import Row, read_rows
from benchmarks.tables import print_table
from corral.briefing.briefing import Briefing
from corral.briefing.instructions import Instructions
from corral.files.kinds import is_test
from corral.providers.endpoint import GEMINI_WINDOW
from corral.sandbox.policy import Grants
from corral.secrets.mask import Mask
from corral.workspace.opening import hold, open_workspace
from corral.workspace.workspace import Limits

Places = dict[str, set[int]]
SHOWN = re.compile(r'^<file path="([^"\n]*)"( rest="left out")?>$|^\[lines (\d+)-(\d+)\]$', re.M)
NOT_CODE = re.compile(r"\.(md|rst|txt|json|toml|ya?ml|lock|neon|cfg|xml|mod|sum)$|(^|/)(\.[^/]*|[^./]*)$")
"""A fix's changelog, documents and settings are no places to find."""
EVERY_LINE = range(1 << 30)
RULES = 200
"""Bytes that a run's own rules take of the first message."""


class Fix(NamedTuple):
    places: Places
    tests: set[str]
    """The existing test files that it changed."""


class Briefed(NamedTuple):
    report: Row
    briefing: Briefing
    text: str
    size: int
    """With the project's instructions."""


class Outcome(NamedTuple):
    every_place: bool
    some_place: bool
    test_file: bool | None
    size: int


def fix_of(report: Row) -> Fix:
    """Some datasets leave a language's tests in `patch`. Where `test_patch` has any, `patch` is taken at its word."""
    changed = changed_places(report["patch"])
    tests = set(changed_places(report.get("test_patch", "")) or filter(is_test, changed))
    return Fix({name: changed[name] for name in changed if name not in tests and not NOT_CODE.search(name)}, tests)


def changed_places(patch: str) -> Places:
    """The lines that each hunk removes, or the line before an addition. A new file has none."""
    places: Places = {}
    for section in re.split(r"^(?=--- (?:a/|/dev/null).*\n\+\+\+ )", patch, flags=re.M)[1:]:
        if not section.startswith("--- a/"):
            continue
        name = section.removeprefix("--- a/").partition("\n")[0].partition("\t")[0]
        for hunk in re.split(r"^(?=@@ -)", section.partition("\ndiff --git ")[0], flags=re.M)[1:]:
            places.setdefault(name, set()).update(changed_lines(hunk))
    return places


def changed_lines(hunk: str) -> Iterator[int]:
    number = int(re.match(r"@@ -(\d+)", hunk)[1])
    previous = " "
    for mark in re.findall(r"\n([-+ ])", hunk):
        if mark == "-":
            yield number
        elif mark == "+" and previous == " ":
            yield max(number - 1, 1)
        if mark != "+":
            number += 1
        previous = mark


def brief_each(reports: list[Row], clone: Path) -> Iterator[Briefed]:
    """Each report in turn, in a checkout of its commit."""
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["XDG_STATE_HOME"] = f"{temporary}/state"
        root = Path(temporary, reports[0]["repo"].rpartition("/")[2]).resolve()
        git(clone, "clone", "--quiet", "--shared", "--no-checkout", clone, root)
        git(root, "remote", "remove", "origin")
        for report in reports:
            git(root, "checkout", "--quiet", "--force", "-B", "main", report["base_commit"])
            with (
                hold(root, print) as state,
                open_workspace(state, Grants(str(root)), Mask(), Limits(1, 1, config.MAX_READ)) as workspace,
            ):
                instructions = Instructions(workspace)
                taken = RULES + len("".join(instructions.at_start()).encode())
                briefing = Briefing(workspace, workspace.files_at_start, instructions, GEMINI_WINDOW)
                text = briefing.write(report["problem_statement"], taken=taken)
            yield Briefed(report, briefing, text, taken + len("".join([text, *briefing.nested_instructions]).encode()))


def outcome_of(report: Row, text: str, size: int) -> Outcome:
    """By the lines that the briefing's text really holds."""
    shown: dict[str, list[range]] = {}
    ranges: list[range] = []
    for name, is_part, first, last in SHOWN.findall(text):
        if name:
            ranges = [] if is_part else [EVERY_LINE]
            shown[name] = ranges
        else:
            ranges.append(range(int(first), int(last) + 1))
    places, tests = fix_of(report)
    hits = [any(line in lines for lines in shown.get(name, ())) for name in places for line in places[name]]
    is_test_shown = not tests.isdisjoint(shown) if tests else None
    return Outcome(all(hits), any(hits), is_test_shown, size)


def measure(reports: list[Row], clone: Path) -> list[Outcome]:
    return [outcome_of(each.report, each.text, each.size) for each in brief_each(reports, clone)]


class Projects:
    """The reports that the command line names, by repository."""

    def __init__(self, program: str, description: str) -> None:
        parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{program}", description=description)
        fields = "JSON Lines: repo, base_commit, problem_statement, patch, test_patch"
        parser.add_argument("reports", type=Path, nargs="+", help=fields)
        parser.add_argument("clones", type=Path, help="a folder with a clone of each repository")
        options = parser.parse_args()
        self._reports: dict[str, list[Row]] = {}
        self._datasets: dict[str, list[str]] = {}
        try:
            for path in options.reports:
                for report in read_rows(path):
                    if fix_of(report).places:
                        self._reports.setdefault(report["repo"], []).append(report)
                        self._datasets.setdefault(path.stem, []).append(report["repo"])
            self._clones = [find_clone(options.clones, repo) for repo in self._reports]
        except (LookupError, OSError, ValueError) as error:
            parser.error(str(error))

    def each(self, work: Callable, *more: list) -> dict[str, list]:
        """Call `work` with each repository's reports and clone, and its item of each further list."""
        with ProcessPoolExecutor() as pool:
            return dict(zip(self._reports, pool.map(work, self._reports.values(), self._clones, *more), strict=True))

    def print_outcomes(self, title: str, by_repo: dict[str, list[Outcome]]) -> None:
        rows = []
        for dataset, repos in self._datasets.items():
            outcomes = [outcome for repo in dict.fromkeys(repos) for outcome in by_repo[repo]]
            *columns, sizes = zip(*outcomes, strict=True)
            known = ([value for value in column if value is not None] for column in columns)
            shares = [f"{fmean(values):.1%}" if values else "" for values in known]
            rows.append([dataset, str(len(outcomes)), *shares, f"{fmean(sizes):,.0f}"])
        header = ["", "reports", "every place", "some place", "test file", "mean bytes"]
        print_table(title, header, rows)


def main() -> None:
    projects = Projects("retrieval", __doc__)
    projects.print_outcomes("What the first request shows", projects.each(measure))


if __name__ == "__main__":
    main()
