"""What the repository's latest commits say of where a task belongs."""

import math
from collections import Counter
from dataclasses import dataclass

from corral.briefing.query import Query, stems
from corral.files.repository import Repository

COMMITS = 1500
MOST_FILES = 20
"""A commit that touches more says little about any one."""
HALF_LIFE = 500


@dataclass(frozen=True)
class Commit:
    subject: str
    files: list[str]


def latest_commits(repository: Repository | None, revision: str = "HEAD") -> list[Commit]:
    if not repository:
        return []
    options = [
        f"-{COMMITS}",
        "--no-merges",
        "--no-renames",
        "--no-show-signature",
        "--name-only",
        "-z",
        "--format=%x01%s",
    ]
    commits = []
    for entry in repository.ask("log", *options, revision, "--").split("\x01")[1:]:
        subject, *paths = entry.replace("\0\n", "\0").rstrip("\0").split("\0")
        if len(paths) <= MOST_FILES:
            commits.append(
                Commit(subject, [p.removeprefix(repository.prefix) for p in paths if p.startswith(repository.prefix)])
            )
    return commits


def churn(commits: list[Commit]) -> dict[str, float]:
    """How often each file has changed of late."""
    found: dict[str, float] = {}
    for age, commit in enumerate(commits):
        for name in commit.files:
            found[name] = found.get(name, 0) + 0.5 ** (age / HALF_LIFE)
    return found


def alike(commits: list[Commit], query: Query) -> dict[str, float]:
    """For each file, how much of the task's rarer words the commits that changed it have had."""
    words = [query.terms.keys() & stems(commit.subject) for commit in commits]
    users = Counter(word for found in words for word in found)
    uses: dict[str, Counter[str]] = {}
    for commit, found in zip(commits, words, strict=True):
        for name in commit.files if found else ():
            uses.setdefault(name, Counter()).update(found)
    worth = {word: query.terms[word] * math.log(len(commits) / count) for word, count in users.items()}
    return {
        name: sum(worth[w] * n / math.sqrt(n * users[w]) for w, n in counts.items()) for name, counts in uses.items()
    }
