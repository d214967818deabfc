"""Every line that uses a symbol or a dependency which the task names."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from corral.briefing.query import is_compound
from corral.text.excerpt import fit
from corral.workspace.search import SEARCH_SECONDS, Hit, hits
from corral.workspace.workspace import Workspace

SYMBOL = re.compile(r"([`.]|(?<![\w/-]))([A-Za-z_]\w{1,99})(?![\w/-]|\.\w)(`|\(|)", re.ASCII)
"""A word, with the marks around it. Of a dotted name it is the last part, and a path has none."""
MOST_SYMBOLS = 4
"""A task that names more is a report with code in it, and not about each of them."""
MOST_HITS = 5000
IMPORTING = r"""(?:["'`]|\b(?:import|from|use)\s+)"""
"""What stands before a dependency's name in an import or a manifest. The name alone may be an everyday word."""


def named_symbols(task: str, defined: Collection[str]) -> list[str]:
    """Words that are written as code, or are `defined` and written as a class or a member."""
    marked = set()
    others = set()
    for before, word, after in SYMBOL.findall(task):
        if before == after == "`" or after == "(" or "_" in word:
            marked.add(word)
        elif is_compound(word) or (word in defined and (before or not word.islower())):
            others.add(word)  # It may as well be a product, such as GitHub.
    return next((sorted(found) for found in (marked | others, marked) if len(found) <= MOST_SYMBOLS), [])


class Uses(NamedTuple):
    symbols: list[str]
    dependencies: list[str]

    def describe(self, workspace: Workspace, names: Iterable[str], room: int) -> str:
        """Where the lines do not fit, the files that they are in. Empty if there are none, or far too many."""
        found = self._find(workspace, names) if any(self) else []
        if not found:
            return ""
        what = " or ".join([*self.symbols, *(f"an import of {name}" for name in self.dependencies)])
        lines = fit([f"# Every line with {what}", *map(str, found)], room)
        if len(lines) <= len(found):
            counts = Counter(hit.name for hit in found)
            heading = f"# {len(found):,} lines in {len(counts):,} files have {what}. The most are in:"
            lines = fit([heading, *(f"{name} {count}" for name, count in counts.most_common())], room // 4)
        return "\n".join(lines)

    def _find(self, workspace: Workspace, names: Iterable[str]) -> list[Hit]:
        import regex

        # What stands before a name is looked at after it, because a pattern that starts with plain text is quicker.
        patterns = [rf"{name}(?<!\w{name})" for name in map(regex.escape, self.symbols)]
        patterns += [f"{name}(?<={IMPORTING}{name})" for name in map(regex.escape, self.dependencies)]
        expression = regex.compile(rf"(?:{'|'.join(patterns)})(?!\w)", regex.ASCII)
        deadline = time.monotonic() + SEARCH_SECONDS
        with suppress(TimeoutError):
            every_hit = (hit for name in names for hit in hits(workspace, name, expression, deadline))
            found = list(islice(every_hit, MOST_HITS))
            if len(found) < MOST_HITS:
                return found
        return []
