"""Every line that uses a symbol which the task names."""

import re
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from corral.briefing.query import is_compound
from corral.text.excerpt import fit
from corral.workspace.search import SEARCH_SECONDS, hits
from corral.workspace.workspace import Workspace

SYMBOL = re.compile(r"(?<![\w/-])(`?)([A-Za-z_]\w+)(?![\w/-]|\.\w)(`|\(|)", re.ASCII)
"""A word, with the marks around it. Of a dotted name it is the last part, and a path has none."""
MOST_SYMBOLS = 4
"""A task that names more is a report with code in it, and not about each of them."""
MOST_HITS = 5000


def named_symbols(task: str, defined: Collection[str]) -> list[str]:
    """Words that are written as code, or are in the manner of a class and are `defined`."""
    symbols = set()
    for before, word, after in SYMBOL.findall(task):
        is_code = (before and after) or after == "(" or is_compound(word)
        if is_code or (word in defined and not word.islower()):
            symbols.add(word)
    return sorted(symbols) if len(symbols) <= MOST_SYMBOLS else []


def describe_uses(workspace: Workspace, names: Sequence[str], symbols: Sequence[str], room: int) -> str:
    """Where the lines do not fit, the files that they are in. Empty if there are none."""
    import regex

    expression = regex.compile(rf"\b(?:{'|'.join(map(regex.escape, symbols))})\b")
    deadline = time.monotonic() + SEARCH_SECONDS
    found = []
    with suppress(TimeoutError):
        for name in names:
            for hit in hits(workspace, name, expression, deadline):
                found.append(hit)
                if len(found) > MOST_HITS:
                    return ""
        heading = f"# Every line with {' or '.join(symbols)}"
        lines = fit([heading, *map(str, found)], room)
        if len(lines) > len(found):
            return "\n".join(lines) if found else ""
        counts = Counter(hit.name for hit in found)
        heading = f"# {len(found):,} lines in {len(counts):,} files have {' or '.join(symbols)}. The most are in:"
        return "\n".join(fit([heading, *(f"{name} {count}" for name, count in counts.most_common())], room // 4))
    return ""
