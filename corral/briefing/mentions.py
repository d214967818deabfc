"""The files that a prompt or a pasted traceback names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from corral.text.look_alikes import as_typed

PLAIN = r"[\w./\\@+~-]"
"""In ASCII, so that a path ends where Chinese or Japanese goes on with no space."""
IS_PLAIN = re.compile(f"{PLAIN}*", re.ASCII).fullmatch
LINE = re.compile(r"""["'`]?(?::|, line | line |#L)(\d{1,9})""")
INSTALLED = re.compile(r"site-packages/|dist-packages/|node_modules/|/lib/python\d")
MOST_LINES = 50

Mentions = dict[str, list[int]]
"""Files, each with the line numbers given for it, in the order in which they were last named."""


def mentioned(text: str, names: Sequence[str]) -> Mentions:
    """A file counts if the text has its path, or an ending of its path that no other file has."""
    text = as_typed(text)
    on_disk = {as_typed(name): name for name in names}
    by_basename = defaultdict(list)
    for name in on_disk:
        by_basename[name.rpartition("/")[2]].append(name)

    @cache
    def file_named(word: str) -> str | None:
        path = word.replace("\\", "/").rstrip(".")
        return _identify(path, by_basename[path.rpartition("/")[2]])

    found: Mentions = {}
    for match in _paths(text, list(on_disk)).finditer(text):
        named = file_named(match[0]) or file_named(match[0].removeprefix("@"))
        if named:
            name = on_disk[named]
            found[name] = found.pop(name, [])[-MOST_LINES:]
            line = LINE.match(text, match.end())
            if line:
                found[name].append(int(line[1]))
    return found


def _paths(text: str, names: list[str]) -> re.Pattern[str]:
    """A path is plain characters, and those names of files and folders that have others, such as spaces."""
    parts = {part for name in names if not IS_PLAIN(name) for part in re.findall("[^/]+/?", name)}
    odd = sorted((part for part in parts if not IS_PLAIN(part) and part in text), key=len, reverse=True)
    return re.compile(f"(?:{'|'.join([*map(re.escape, odd), PLAIN])}){{1,300}}", re.ASCII)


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
