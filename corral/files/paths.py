"""The one place where a path from the model becomes a path on disk."""

import difflib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.text.look_alikes import as_typed

SUGGESTIONS = 5
EXPANDED_BY_A_SHELL = re.compile(r"~(\Z|[\w-]*[/\\])|(\$\{?[A-Z_]+\}?|%[A-Z_]+%)[/\\]")
"""Such as ~/, $HOME/ and %TEMP%/."""
NOT_ON_WINDOWS = re.compile(r'(?i)[<>:"|?*\x00-\x1f]|(^|[/\\])(con|prn|aux|nul|com\d|lpt\d)(\.|[/\\]|$)')


def resolve(root: Path, given: str) -> Path:
    """The real location of `given`, with every link followed. Refuses one outside `root`."""
    if "\0" in given:
        raise Refusal("A path cannot hold a NUL character.")
    if EXPANDED_BY_A_SHELL.match(given) and not os.path.lexists(root / given.partition("/")[0]):
        raise Refusal(f"{given!r} is outside the workspace: only a shell expands ~ and $. Use run_command for $TMPDIR.")
    if sys.platform == "win32" and NOT_ON_WINDOWS.search(os.path.splitdrive(given)[1]):
        raise Refusal(f'Windows allows no name like {given!r}: none with <>:"|?*, and no device such as NUL or CON.')
    path = Path(os.path.realpath(_as_on_disk(root, _without_workspace_name(root, Path(given)))))
    # A loop of links makes realpath give up, and what follows the loop is then only tidied as text.
    if not path.is_relative_to(root) or any(map(os.path.islink, (path, *path.parents))):
        raise Refusal(
            f"{given!r} is outside the workspace, or is a link that leads nowhere inside it. "
            "Use a path relative to the workspace, such as 'main.py', or '.' for its root."
        )
    return path


def _without_workspace_name(root: Path, path: Path) -> Path:
    """People write `calculator/tests.py` for `tests.py`."""
    if path.parts[:1] != (root.name,) or os.path.lexists(root / path):
        return path
    shorter = Path(*path.parts[1:])
    # A new file belongs in a package of that name if there is one, or if it is the start of one.
    in_package = os.path.lexists(root / root.name) or path.parts[1:] == ("__init__.py",)
    return shorter if os.path.lexists(root / shorter) or not in_package else path


def _as_on_disk(root: Path, given: Path) -> Path:
    """A name that does not exist stands for the one that looks the same, such as a screenshot's with U+202F in it."""
    path = root
    for part in given.parts:
        may_differ = " " in part or not part.isascii()
        if may_differ and not os.path.lexists(path / part):
            with suppress(OSError):
                part = next((name for name in sorted(os.listdir(path)) if as_typed(name) == as_typed(part)), part)
        path /= part
    return path


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def parents(name: str) -> Iterator[str]:
    """The folders above a name in the workspace, nearest first, without the root."""
    while name := name.rpartition("/")[0]:
        yield name


def literal_glob(name: str) -> str:
    """A glob that matches this one path from the root, although it may hold brackets or stars."""
    return "/" + re.sub(r"[\[*?{}]", r"[\g<0>]", name.strip("/"))


def with_literal_start(glob: str, *folders: Path) -> str:
    """What exists in one of the folders is taken as it is: `[locale]` in `app/[locale]/**` is no set of letters."""
    for start in (glob, *parents(glob)):
        if set(start) & set("[{") and any(os.path.lexists(f"{folder}/{start}") for folder in folders):
            return literal_glob(start.removeprefix("./")) + glob.removeprefix(start)
    return glob


def near_names(wanted: str, names: Iterable[str]) -> list[str]:
    by_base: dict[str, list[str]] = {}
    for name in names:
        by_base.setdefault(name.rpartition("/")[2].lower(), []).append(name)
    base = wanted.replace("\\", "/").rpartition("/")[2].lower()
    bases = [base] if base in by_base else difflib.get_close_matches(base, by_base, SUGGESTIONS, 0.7)
    found = [name for base in bases for name in by_base[base]]
    return difflib.get_close_matches(wanted, found, SUGGESTIONS, 0)


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Match as .gitignore does: a glob with no slash applies at any depth, and a folder covers its files."""
    if not globs:
        return lambda name: False
    from wcmatch import glob

    patterns = []
    for given in globs:
        pattern = given.rstrip("/")
        pattern = pattern.removeprefix("./").lstrip("/") if "/" in pattern else f"**/{pattern}"
        patterns += [pattern, f"{pattern}/**"]
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
    if sys.platform == "darwin":
        flags |= glob.IGNORECASE
    return glob.compile(patterns, flags=flags).match
