"""Every line that uses a symbol or a dependency which the task names."""

import re
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from corral.briefing.query import is_compound
from corral.text.excerpt import fit
from corral.workspace.search import SEARCH_SECONDS, hits
from corral.workspace.workspace import Workspace

SYMBOL = re.compile(r"([`.]|(?<![\w/-]))([A-Za-z_]\w{1,99})(?![\w/-]|\.\w)(`|\(|)", re.ASCII)
"""A word, with the marks around it. Of a dotted name it is the last part, and a path has none."""
MOST_SYMBOLS = 4
"""A task that names more is a report with code in it, and not about each of them."""
MOST_HITS = 5000
IMPORTING = r"""(?<=["'`]|\b(?:import|from|use)\s+)"""
"""What stands before a dependency's name in an import or a manifest. The name alone may be an everyday word."""


def named_symbols(task: str, defined: Collection[str]) -> list[str]:
    """Words that are written as code, or are `defined` and written as a class or a member."""
    symbols = set()
    for before, word, after in SYMBOL.findall(task):
        is_code = before == after == "`" or after == "(" or is_compound(word)
        if is_code or (word in defined and (before or not word.islower())):
            symbols.add(word)
    return sorted(symbols) if len(symbols) <= MOST_SYMBOLS else []


def describe_uses(
    workspace: Workspace, names: Sequence[str], symbols: Sequence[str], room: int, are_dependencies: bool = False
) -> str:
    """Where the lines do not fit, the files that they are in. Empty if there are none."""
    import regex

    start = IMPORTING if are_dependencies else r"(?<!\w)"
    expression = regex.compile(rf"{start}(?:{'|'.join(map(regex.escape, symbols))})(?!\w)", regex.ASCII)
    what = f"{'an import of ' if are_dependencies else ''}{' or '.join(symbols)}"
    deadline = time.monotonic() + SEARCH_SECONDS
    found = []
    with suppress(TimeoutError):
        for name in names:
            for hit in hits(workspace, name, expression, deadline):
                found.append(hit)
                if len(found) > MOST_HITS:
                    return ""
        heading = f"# Every line with {what}"
        lines = fit([heading, *map(str, found)], room)
        if len(lines) > len(found):
            return "\n".join(lines) if found else ""
        counts = Counter(hit.name for hit in found)
        heading = f"# {len(found):,} lines in {len(counts):,} files have {what}. The most are in:"
        return "\n".join(fit([heading, *(f"{name} {count}" for name, count in counts.most_common())], room // 4))
    return ""
