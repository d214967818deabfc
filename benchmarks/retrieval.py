"""How often the first request shows the places that a report's real fix changed, beside plain BM25."""

import argparse
import math
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import config
from benchmarks.clones import find_clone, git
from benchmarks.evaluation import Row, read_rows
from benchmarks.tables import print_table
from corral.briefing.briefing import LIMIT, Briefing
from corral.briefing.instructions import Instructions
from corral.briefing.source import is_source
from corral.providers.endpoint import GEMINI_WINDOW
from corral.sandbox.policy import Grants
from corral.secrets.mask import Mask
from corral.workspace.opening import hold, open_workspace
from corral.workspace.workspace import Limits

Places = dict[str, set[int]]
SHOWN = re.compile(r'^<file path="([^"\n]*)"( rest="left out")?>$|^\[lines (\d+)-(\d+)\]$', re.M)
FIX = re.compile(r"(?i)\bfix")
EVERY_LINE = range(1 << 30)
MOST_FILES = 3
RULES = 200
"""Bytes that a run's own rules take of the first message."""


class Retrieved(NamedTuple):
    ranked: list[str]
    shown: dict[str, list[range]]
    """For each file, the lines that the first request really holds."""
    size: int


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


def by_corral(root: Path, report: str) -> Retrieved:
    with (
        hold(root, print) as state,
        open_workspace(state, Grants(str(root)), Mask(), Limits(1, 1, config.MAX_READ)) as workspace,
    ):
        instructions = Instructions(workspace, root)
        taken = RULES + len("".join(instructions.at_start()).encode())
        briefing = Briefing(workspace, workspace.files_at_start, instructions, GEMINI_WINDOW)
        text = briefing.write(report, taken=taken)
    shown: dict[str, list[range]] = {}
    ranges: list[range] = []
    for name, is_part, first, last in SHOWN.findall(text):
        if name:
            ranges = [] if is_part else [EVERY_LINE]
            shown[name] = ranges
        else:
            ranges.append(range(int(first), int(last) + 1))
    return Retrieved(briefing.ranked or list(shown), shown, taken + len(text.encode()))


def by_plain_bm25(root: Path, report: str) -> Retrieved:
    """Whole files of the same source, in the same room."""
    names = (name for name in git(root, "ls-files", "-z").split("\0") if is_source(name) and (root / name).is_file())
    texts = {name: (root / name).read_text(errors="replace") for name in names}
    words = {name: Counter(re.findall(r"\w+", f"{name} {text}".lower())) for name, text in texts.items()}
    query = set(re.findall(r"\w+", report.lower()))
    usual_length = sum(counts.total() for counts in words.values()) / len(words)
    files_with = Counter(word for counts in words.values() for word in query & counts.keys())
    idf = {word: math.log(1 + (len(words) - n + 0.5) / (n + 0.5)) for word, n in files_with.items()}

    def score(name: str) -> float:
        counts = words[name]
        damping = 1.2 * (0.25 + 0.75 * counts.total() / usual_length)
        return sum(idf[word] * counts[word] / (counts[word] + damping) for word in idf if word in counts)

    ranked = sorted(words, key=score, reverse=True)
    shown = {}
    room = LIMIT
    for name in ranked:
        if len(texts[name]) <= room:
            shown[name] = [EVERY_LINE]
            room -= len(texts[name])
    return Retrieved(ranked, shown, LIMIT - room)


def measure(reports: list[Row], clone: Path) -> list[list[list[float]]]:
    """For each report and each method: every place, some place, top 1, 3 and 5, and the bytes."""
    figures = []
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["XDG_STATE_HOME"] = f"{temporary}/state"
        root = Path(temporary, clone.name).resolve()
        git(clone, "clone", "--quiet", "--shared", "--no-checkout", clone, root)
        for report in reports:
            git(root, "checkout", "--quiet", "--force", "--detach", report["base_commit"])
            places = changed_places(report["patch"])
            row = []
            for method in (by_corral, by_plain_bm25):
                ranked, shown, size = method(root, report["problem_statement"])
                hits = [any(line in lines for lines in shown.get(name, ())) for name in places for line in places[name]]
                is_in_the_top = [not places.keys().isdisjoint(ranked[:count]) for count in (1, 3, 5)]
                row.append([all(hits), any(hits), *is_in_the_top, size])
            figures.append(row)
    return figures


def fix_commits(clone: Path, count: int) -> list[Row]:
    """The latest commits that say that they fix something in a few source files, with their messages as reports."""
    reports = []
    for commit in git(clone, "rev-list", "--no-merges", "--min-parents=1", "-i", "--grep=fix", "HEAD").split():
        message = git(clone, "log", "-1", "--format=%B", commit).strip()
        changed = git(
            clone, "diff", "--name-only", "--no-renames", "--diff-filter=M", f"{commit}^", commit
        ).splitlines()
        source = list(filter(is_source, changed))
        if FIX.search(message.partition("\n")[0]) and "typo" not in message.lower() and 0 < len(source) <= MOST_FILES:
            patch = git(clone, "diff", f"{commit}^", commit, "--", *source)
            base = git(clone, "rev-parse", f"{commit}^").strip()
            reports.append({"repo": clone.name, "base_commit": base, "problem_statement": message, "patch": patch})
            if len(reports) == count:
                break
    return [report for report in reports if changed_places(report["patch"])]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.retrieval", description=__doc__)
    parser.add_argument("reports", type=Path, nargs="?", help="JSON Lines: repo, base_commit, problem_statement, patch")
    parser.add_argument("clones", type=Path, help="a folder with a clone of each repository")
    parser.add_argument("--fix-commits", metavar="CLONE", nargs="+", default=[], help="use these clones' own fixes")
    parser.add_argument("--count", type=int, default=40, help="fixes of each clone")
    options = parser.parse_args()
    try:
        reports = read_rows(options.reports) if options.reports else []
        for name in options.fix_commits:
            reports += fix_commits(find_clone(options.clones, name), options.count)
        groups: dict[str, list[Row]] = {}
        for report in reports:
            groups.setdefault(report["repo"], []).append(report)
        with ProcessPoolExecutor() as pool:
            clones = [find_clone(options.clones, repo) for repo in groups]
            results = dict(zip(groups, pool.map(measure, groups.values(), clones), strict=True))
    except (LookupError, OSError, ValueError) as error:
        parser.error(str(error))
    rows = []
    for name, figures in [*results.items(), ("all", [row for group in results.values() for row in group])]:
        if not figures:
            continue
        for number, method in enumerate(("Corral", "plain BM25")):
            columns = zip(*(row[number] for row in figures), strict=True)
            *shares, size = (sum(column) / len(figures) for column in columns)
            rows.append([name, str(len(figures)), method, *(f"{share:.1%}" for share in shares), f"{size / 1000:.0f}"])
    header = ["project", "reports", "method", "every place", "some place", "top 1", "top 3", "top 5", "KB"]
    print_table("What the first request shows", header, rows)


if __name__ == "__main__":
    main()
