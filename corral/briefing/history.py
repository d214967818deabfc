"""What the repository's latest commits say about which files a task will change."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from corral.briefing.query import Query, stems
from corral.files.repository import Repository

LOG_COMMAND = "log -1500 --no-merges --no-renames --no-show-signature --name-only -z --format=%x01%s HEAD --"
MOST_FILES = 20
"""A commit that touches more says little about any one."""
HALF_LIFE = 500
"""Commits."""


@dataclass(frozen=True)
class Commit:
    subject: str
    files: list[str]


def latest_commits(repository: Repository | None) -> list[Commit]:
    if not repository:
        return []
    commits = []
    for entry in repository.ask(*LOG_COMMAND.split()).split("\x01")[1:]:
        subject, *paths = entry.replace("\0\n", "\0").rstrip("\0").split("\0")
        if len(paths) <= MOST_FILES:
            files = [path.removeprefix(repository.prefix) for path in paths if path.startswith(repository.prefix)]
            commits.append(Commit(subject, files))
    return commits


def churn(commits: list[Commit]) -> defaultdict[str, float]:
    """How often each file has changed, where a recent change counts for more."""
    changes = defaultdict[str, float](float)
    for age, commit in enumerate(commits):
        for name in commit.files:
            changes[name] += 0.5 ** (age / HALF_LIFE)
    return changes


def commit_similarity(commits: list[Commit], query: Query) -> defaultdict[str, float]:
    """For each file, how well the subjects of its commits match the task. A rare word counts for more."""
    commits_with = Counter[str]()
    files_by_word = defaultdict[str, Counter[str]](Counter)
    for commit in commits:
        for word in query.terms.keys() & stems(commit.subject):
            commits_with[word] += 1
            files_by_word[word].update(commit.files)
    similarity = defaultdict[str, float](float)
    for word, total in commits_with.items():
        weight = query.terms[word] * math.log(len(commits) / total)
        for name, count in files_by_word[word].items():
            similarity[name] += weight * math.sqrt(count / total)
    return similarity
