"""The files that a prompt or a pasted traceback names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

MENTION = re.compile(r"""["`'](?P<quoted>[^"`'\n]{1,300})["`']|(?<![\w./\\@+~-])[\w./\\@+~-]{1,300}""")
WORD = re.compile(r"[\w./\\@+~-]+")
LINE = re.compile(r"(?::|, line | line |#L)(\d{1,9})")
INSTALLED = re.compile(r"site-packages/|dist-packages/|node_modules/|/lib/python\d")
MOST_LINES = 50

Mentions = dict[str, list[int]]
"""Files, each with the line numbers given for it, in the order in which they were last named."""


def mentioned(text: str, names: Sequence[str]) -> Mentions:
    """A file counts if the text has its path, or an ending of its path that no other file has."""
    by_basename = defaultdict(list)
    for name in names:
        by_basename[name.rpartition("/")[2]].append(name)

    @cache
    def file_named(word: str) -> str | None:
        path = word.replace("\\", "/").rstrip(".")
        return _identify(path, by_basename[path.rpartition("/")[2]])

    found: Mentions = {}
    for match in MENTION.finditer(text):
        line = LINE.match(text, match.end())
        whole = match["quoted"] or match[0]
        # Quotes may hold a name with spaces in it, or just be two apostrophes with words between them.
        words = [whole] if file_named(whole) else WORD.findall(whole)
        for name in filter(None, map(file_named, words)):
            found[name] = found.pop(name, [])[-MOST_LINES:]
            if line:
                found[name].append(int(line[1]))
    return found


def _identify(path: str, candidates: list[str]) -> str | None:
    installed = INSTALLED.search(path)
    if installed:  # It is ours only if this project is the package that was installed.
        package = path[installed.end() :].rpartition("-packages/")[2]
        return next((name for name in candidates if "/" in package and _ends_in(name, package)), None)
    # The path may start above the workspace, as in a traceback or a diff, or below its root.
    from_above = [name for name in candidates if _ends_in(path, name)]
    if from_above:
        return max(from_above, key=len)
    from_below = [name for name in candidates if name.endswith(f"/{path.removeprefix('./')}")]
    return from_below[0] if len(from_below) == 1 else None


def _ends_in(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")
