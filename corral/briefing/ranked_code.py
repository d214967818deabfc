"""Search a workspace's source for a task: the ranked files, how many bytes to spend on them, and the closest test."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from corral.briefing.history import latest_commits
from corral.briefing.mentions import Mentions
from corral.briefing.query import Query
from corral.briefing.ranking import File, Ranking
from corral.briefing.selection import Excerpt
from corral.errors import Refusal
from corral.files.kinds import is_test
from corral.text.excerpt import size_of
from corral.text.reading import read_bytes
from corral.workspace.workspace import Workspace

LARGEST_FILE = 1_000_000
MOST_BYTES = 300_000_000
LEAST_EVIDENCE = 0.75
BYTES_FOR_EVIDENCE = 9000
"""For evidence of 1. It grows with the square, so about three rare words get all the room that there is."""
TEST_ROOM = 2000


class RankedCode:
    def __init__(
        self, workspace: Workspace, task: str, source: Sequence[str], mentions: Mentions, read: Callable[[str], str]
    ) -> None:
        self._read = read
        self._query = Query(task)
        self.files: list[File] = []
        """The best first."""
        self.budget = 0
        """The bytes that the evidence justifies."""
        searched = list(self._search(workspace, source))
        if not searched:
            return
        self._ranking = Ranking(self._query, searched, mentions)
        self.files = self._ranking.best(latest_commits(workspace.kinds.repository), read)
        evidence = self._ranking.evidence(self.files[:3])
        if evidence >= LEAST_EVIDENCE:
            self.budget = int(BYTES_FOR_EVIDENCE * evidence**2)

    def closest_test(self, names: Sequence[str]) -> Excerpt | None:
        """In the test file of the best file, the test that is most like the task."""
        name = _test_file_of(self.files[0].name, names)
        if not name:
            return None
        file = File(name, 0, self._query.matches(b""))
        self._ranking.divide(file, self._read(name))
        small = [piece for piece in file.pieces if size_of(piece.text) < TEST_ROOM]
        if not small:
            return None
        closest = max(small, key=lambda piece: piece.features["words"])
        return Excerpt(file, [closest.span])

    def _search(self, workspace: Workspace, source: Sequence[str]) -> Iterator[File]:
        bytes_searched = 0
        for name in source:
            if not self._query.terms or bytes_searched > MOST_BYTES:
                return
            with suppress(OSError, Refusal, StopIteration):
                data = next(read_bytes(f"{workspace.root}/{name}"))
                if not _is_generated(data):
                    bytes_searched += len(data)
                    yield File(name, len(data), self._query.matches(data))


def _is_generated(data: bytes) -> bool:
    """It is very large, or it starts with lines of over 1,000 bytes."""
    start = data[:5000]
    return len(data) > LARGEST_FILE or start.count(b"\n") < len(start) // 1000


def _test_file_of(source_file: str, names: Sequence[str]) -> str | None:
    """Of the test files that are named after it, the one whose path is most like its own."""
    parts = re.sub(r"/(__init__|index|mod)\.\w+\Z|\.\w+\Z", "", source_file).split("/")
    module = parts[-1].lstrip("_")
    stem = re.escape(module)
    named_after = re.compile(rf"(^|/)(test_(\w+_)?{stem}|{stem}([._](test|spec)s?|Tests?)?)\.\w+\Z")
    tests = [name for name in names if module in name and named_after.search(name) and is_test(name)]
    return max(tests, key=lambda name: len(set(re.split("[/_]", name)) & set(parts)), default=None)
