"""Tell a model that is stuck from one that is working."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from corral.engine.messages import Call
from corral.engine.tools import ToolResult

NUDGE_AT = 3
STOP_AT = 5
DURATION = re.compile(r"\b\d+(\.\d+)? ?m?s\b")


class RepetitionCounter:
    """Counts each call that gets the same result again. Anything new starts the count afresh.

    So a test that fails the same way after each of many different edits is no repetition,
    while two edits that keep undoing each other are.
    """

    def __init__(self) -> None:
        self._known: set[int] = set()
        self._counts: Counter[int] = Counter()

    def count(self, calls: Sequence[Call], results: Sequence[ToolResult]) -> int:
        """Take in one turn's calls and results; return how often the most repeated has now come."""
        steps = {
            hash((call.name, json.dumps(call.args, sort_keys=True), DURATION.sub("", result.content)))
            for call, result in zip(calls, results, strict=True)
        }
        if not steps <= self._known:
            self._known |= steps
            self._counts.clear()
        self._counts.update(steps)
        return max(self._counts[step] for step in steps)
