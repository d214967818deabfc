"""The files that a prompt or a pasted traceback names."""

import re
from collections.abc import Sequence

MENTION = re.compile(r"""["`'](?P<quoted>[^"`'\n]{1,300})["`']|(?<![\w./\\@+~-])[\w./\\@+~-]{1,300}""")
WORD = re.compile(r"[\w./\\@+~-]+")
LINE = re.compile(r"(?::|, line | line |#L)(\d{1,9})")
FOREIGN = re.compile(r"site-packages/|dist-packages/|node_modules/|/lib/python\d")


def mentioned(text: str, names: Sequence[str]) -> dict[str, list[int]]:
    """Each file named by its path or by an ending that is its alone, with the lines given, the last named last."""
    by_base: dict[str, list[str]] = {}
    for name in names:
        by_base.setdefault(name.rpartition("/")[2], []).append(name)
    found: dict[str, list[int]] = {}
    identified: dict[str, str | None] = {}
    for match in MENTION.finditer(text):
        line = LINE.match(text, match.end())
        # Quotes may hold a name with spaces in it, or just be two apostrophes.
        for word in [match["quoted"], *WORD.findall(match["quoted"])] if match["quoted"] else [match[0]]:
            if word not in identified:
                identified[word] = _identify(word.replace("\\", "/").rstrip("."), by_base)
            if named := identified[word]:
                found[named] = found.pop(named, [])[-50:] + ([int(line[1])] if line else [])
                if word == match["quoted"]:
                    break
    return found


def _identify(path: str, by_base: dict[str, list[str]]) -> str | None:
    candidates = by_base.get(path.rpartition("/")[2], [])
    if installed := FOREIGN.search(path):  # It is ours only if this project is the package that was installed.
        package = path[installed.end() :].rpartition("-packages/")[2]
        return next((name for name in candidates if "/" in package and f"/{name}".endswith(f"/{package}")), None)
    # The path may start above the workspace, as in a traceback or a diff, or below its root.
    if longer := [name for name in candidates if f"/{path}".endswith(f"/{name}")]:
        return max(longer, key=len)
    shorter = [name for name in candidates if name.endswith(f"/{path.removeprefix('./')}")]
    return shorter[0] if len(shorter) == 1 else None
