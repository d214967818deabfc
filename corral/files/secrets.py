"""Which files are secret. docs/secrets.md states the rule."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from corral.errors import Refusal
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import Mask
from corral.text.reading import first_bytes, read_blocks

ALWAYS_SECRET = r"\.env([ ._~(-].*)?|.*\.env|\.envrc|[._]netrc|\.git-credentials|\.pgpass|id_[a-z0-9]*(sa|25519)(_sk)?"
SECRET_OUTSIDE_TESTS = (
    r".*\.(key|p12|pfx|jks|ppk|tfstate)|credentials|client_secret.*\.json|service[_-]?account.*\.json"
    r"|(credentials|secrets?)([._-][\w.-]+)?\.(json|toml|ya?ml|ini|properties)"
)
SECRET_WITH_A_PRIVATE_KEY = r".*(\.pem|key|_rsa|_ed25519)"
SECRET_WITH_CREDENTIALS = r"\.npmrc|\.pypirc|\.yarnrc\.yml"
BACKUP_SUFFIX = re.compile(r"([ ._-]+(bak|backup|bk|old|orig|save|sw[op]|tmp|copy|\(?\d+\)?)|[~#])+(?=(\.\w+)?\Z)")
NAME_HINT = re.compile(r"env|rc|credentials|pgpass|id_|key|\.p(12|fx|pk|em)|\.jks|tfstate|secret|account|_rsa|_ed25519")
"""A quick first test, which most lower-case names fail. Add each new pattern above to it, or that is never tried."""
SAMPLE = re.compile(r"\.(example|sample|template)(\.|\Z)|(\.dist|\.pub|example\.env|sample\.env)\Z")
SECRET_FOLDERS = {".aws", ".gnupg", ".kube", ".ssh"}
TEST_FOLDERS = {"fixtures", "test", "testdata", "tests"}
NOT_SEARCHED = {".git", "__pycache__", "node_modules", "site-packages", "target"}
SEARCH_SECONDS = 20


def may_be_secret(prefix: str, bases: Collection[str]) -> list[str]:
    """Narrow down the files of one folder quickly."""
    if not SECRET_FOLDERS.isdisjoint(prefix.lower().split("/")):
        return [prefix + base for base in bases]
    if not NAME_HINT.search("/".join(bases).lower()):
        return []
    return [prefix + base for base in bases if NAME_HINT.search(base.lower())]


def is_secret(root: str | Path, name: str) -> bool:
    return is_secret_with(name, lambda: start_of(os.path.join(root, name)))


def is_secret_with(name: str, read: Callable[[], str]) -> bool:
    """By its name, or that of the file which it is a backup of, and for some names by its content."""
    *folders, base = name.lower().split("/")
    in_secret_folder = not SECRET_FOLDERS.isdisjoint(folders)
    if not (in_secret_folder or NAME_HINT.search(base)):
        return False
    original = BACKUP_SUFFIX.sub("", base.lstrip("#"))
    if SAMPLE.search(original):
        return False

    def named(pattern: str) -> bool:
        return any(re.fullmatch(pattern, spelling) for spelling in (base, original, original.removeprefix(".")))

    if in_secret_folder or named(ALWAYS_SECRET):
        return True
    if named(SECRET_WITH_CREDENTIALS):
        return bool(credentials_in(read()))
    if not TEST_FOLDERS.isdisjoint(folders):
        return False
    return named(SECRET_OUTSIDE_TESTS) or (named(SECRET_WITH_A_PRIVATE_KEY) and "PRIVATE KEY" in read())


def may_have_been_secret(name: str) -> bool:
    """For an older version, whose content is not in the workspace to be judged by."""
    base = BACKUP_SUFFIX.sub("", name.lower().rpartition("/")[2])
    depends_on_content = re.fullmatch(f"{SECRET_WITH_CREDENTIALS}|{SECRET_WITH_A_PRIVATE_KEY}", base)
    return bool(depends_on_content) or is_secret_with(name, lambda: "")


def start_of(path: str | Path) -> str:
    """The first block of a text file, through any link, or nothing if it cannot be read."""
    with suppress(OSError, Refusal):
        return next(read_blocks(os.path.realpath(path)))
    return ""


def _texts_with_keys(root: Path) -> Iterator[str]:
    deadline = time.monotonic() + SEARCH_SECONDS
    for folder, folders, files in os.walk(root):
        folders[:] = set(folders) - NOT_SEARCHED
        for name in files:
            if time.monotonic() > deadline:
                return
            data = first_bytes(f"{folder}/{name}")
            if b"PRIVATE KEY" in data:
                yield data.decode(errors="replace")


class Secrets:
    """Knows a secret by its name, and by its inode under any other name. What they hold goes to the mask."""

    def __init__(self, root: Path, mask: Mask, opened: Collection[str] = ()) -> None:
        self._root = root
        self._mask = mask
        mask.private_keys.searches.append(partial(_texts_with_keys, root))
        self.opened = frozenset(opened)
        """Secrets that the user lets the model read. It still cannot change them."""
        self.known: set[str] = set()
        """A file that a link made secret stays so when the link is removed."""
        self.inodes: set[int] = set()

    def learn(self, candidates: Iterable[str]) -> None:
        self.inodes = set()
        for name in self.known.union(name for name in candidates if is_secret(self._root, name)):
            with suppress(OSError):
                self._learn_file(name)

    def _learn_file(self, name: str) -> None:
        path = Path(os.path.realpath(self._root / name))  # A link with a secret name makes its target secret.
        if not path.is_file():
            return
        self.inodes.add(path.stat().st_ino)
        self.known.add(path.relative_to(self._root).as_posix() if path.is_relative_to(self._root) else name)
        if name in self.opened:
            self._mask.leave_open(start_of(path))
        else:
            self._mask.learn(credentials_in(start_of(path)))

    def mask_values(self, candidates: Iterable[str]) -> None:
        for name in candidates:
            if name not in self.opened and is_secret(self._root, name):
                self._mask.learn(credentials_in(start_of(self._root / name)))

    def covers(self, name: str) -> bool:
        """Whether the file is a secret, even one that the user has opened."""
        if name in self.known or is_secret(self._root, name):
            return True
        with suppress(OSError):
            return bool(self.inodes) and os.lstat(f"{self._root}/{name}").st_ino in self.inodes
        return False

    def hides(self, name: str) -> bool:
        return name not in self.opened and self.covers(name)
