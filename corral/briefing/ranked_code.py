"""The part of a briefing that shows the code which a task most likely needs changed."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from corral.briefing.history import latest_commits
from corral.briefing.query import Query
from corral.briefing.ranking import File, Ranking
from corral.briefing.selection import select
from corral.errors import Refusal
from corral.files.kinds import is_test
from corral.text.excerpt import size_of
from corral.text.reading import read_bytes
from corral.workspace.workspace import Workspace

LARGEST_FILE = 1_000_000
"""A larger one is generated."""
MOST_BYTES = 300_000_000
LEAST_EVIDENCE = 0.75
BYTES_FOR_EVIDENCE = 9000
"""For evidence of 1. It grows with the square, so about three telling words get all the room that there is."""
TEST_ROOM = 2000


class RankedCode:
    def __init__(
        self,
        workspace: Workspace,
        task: str,
        source: Sequence[str],
        mentions: Mapping[str, Sequence[int]],
        read: Callable[[str], str | None],
    ) -> None:
        self._read = read
        self._query = Query(task)
        self.files: list[File] = []
        """The best first."""
        self.worth = 0
        """The bytes that the evidence justifies."""
        if self._query.terms and (counted := self._count(workspace, source)):
            self._ranking = Ranking(self._query, counted, mentions)
            self.files = self._ranking.best(latest_commits(workspace.kinds.repository), read)
            evidence = self._ranking.evidence(self.files)
            self.worth = int(BYTES_FOR_EVIDENCE * evidence**2) if evidence >= LEAST_EVIDENCE else 0

    def excerpts(self, room: int, shown: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
        return select([file for file in self.files if file.name not in shown], room)

    def test_of_the_best(self, names: Sequence[str]) -> tuple[File, list[tuple[int, int]]] | None:
        """The test file that belongs to the best hit, with the test in it that is most like the task."""
        best = re.sub(r"/(__init__|index|mod)\.\w+\Z|\.\w+\Z", "", self.files[0].name).split("/")
        stem = re.escape(best[-1].lstrip("_"))
        belongs = re.compile(rf"(^|/)(test_(\w+_)?{stem}|{stem}([._](test|spec)s?|Tests?)?)\.\w+\Z")
        tests = [name for name in names if best[-1].lstrip("_") in name and belongs.search(name) and is_test(name)]
        if not (name := max(tests, key=lambda name: len(set(re.split("[/_]", name)) & set(best)), default=None)):
            return None
        if not self._ranking.divide(file := File(name, 0, self._query.count(b"")), self._read(name)):
            return None
        small = [piece for piece in file.pieces if size_of(piece.text) < TEST_ROOM]
        piece = max(small, key=lambda piece: piece.signs["words"], default=None)
        return (file, [piece.definition[:2]]) if piece else None

    def _count(self, workspace: Workspace, source: Sequence[str]) -> list[File]:
        files = []
        room = MOST_BYTES
        for name in source:
            with suppress(OSError, Refusal, StopIteration):
                data = next(read_bytes(f"{workspace.root}/{name}"))
                if len(data) <= LARGEST_FILE and data.count(b"\n", 0, 5000) > len(data[:5000]) // 1000 - 1:
                    files.append(File(name, len(data), self._query.count(data)))
                    if (room := room - len(data)) < 0:
                        break
        return files
