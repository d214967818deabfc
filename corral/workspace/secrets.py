"""Which files are secret. docs/safety.md states the rule."""

import os
import re
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import Mask
from corral.text.reading import read_blocks
from corral.workspace.repository import Repository

SETTINGS = r"\.env([ ._~(-].*)?|.*\.env|\.envrc|[._]netrc|\.git-credentials|\.pgpass|id_[a-z0-9]*(sa|25519)(_sk)?"
KEYS = (
    r".*\.(key|p12|pfx|jks|ppk|tfstate)|credentials|client_secret.*\.json|service[_-]?account.*\.json"
    r"|(credentials|secrets?)([._-][\w.-]+)?\.(json|toml|ya?ml|ini|properties)"
)
IF_PRIVATE_KEY = r".*(\.pem|key|_rsa|_ed25519)"
IF_CREDENTIALS = r"\.npmrc|\.pypirc|\.yarnrc\.yml"
BACKUP = re.compile(r"([ ._-]+(bak|backup|bk|old|orig|save|sw[op]|tmp|copy|\(?\d+\)?)|[~#])+(?=(\.\w+)?\Z)")
HINT = re.compile(r"(?i)env|rc|credentials|pgpass|id_|key|\.p(12|fx|pk|em)|\.jks|tfstate|secret|account|_rsa|_ed25519")
"""Every name that the patterns above can match has one of these in it, and most names have none."""
SAMPLES = (".example", ".sample", ".template", ".dist", "example.env", "sample.env", ".pub")
SECRET_FOLDERS = {".aws", ".gnupg", ".kube", ".ssh"}
TEST_FOLDERS = {"fixtures", "test", "testdata", "tests"}


def may_be_secret(prefix: str, bases: Collection[str]) -> list[str]:
    """Narrow down the files of one folder quickly."""
    if not SECRET_FOLDERS.isdisjoint(prefix.lower().split("/")):
        return [prefix + base for base in bases]
    return [prefix + base for base in bases if HINT.search(base)] if HINT.search("/".join(bases)) else []


def is_secret(root: str | Path, name: str) -> bool:
    """By its name, or that of the file which it is a backup of, and for some names by its content."""
    *folders, base = name.lower().split("/")
    in_secret_folder = not SECRET_FOLDERS.isdisjoint(folders)
    if not (in_secret_folder or HINT.search(base)):
        return False
    original = BACKUP.sub("", base.lstrip("#"))
    if original.endswith(SAMPLES) or re.search(r"\.(example|sample|template)\.", original):
        return False

    def named(pattern: str) -> bool:
        return any(re.fullmatch(pattern, reading) for reading in (base, original, original.removeprefix(".")))

    if in_secret_folder or named(SETTINGS):
        return True
    if named(IF_CREDENTIALS):
        return bool(credentials_in(start_of(os.path.join(root, name))))
    if not TEST_FOLDERS.isdisjoint(folders):
        return False
    return named(KEYS) or (named(IF_PRIVATE_KEY) and "PRIVATE KEY" in start_of(os.path.join(root, name)))


def start_of(path: str | Path) -> str:
    try:
        return next(read_blocks(os.path.realpath(path)))
    except (OSError, Refusal):
        return ""


def learn_from_git(repository: Repository, mask: Mask) -> None:
    for folder in repository.folders:
        mask.learn(credentials_in(start_of(folder / "config"), by_name_alone=True))


class Secrets:
    """Knows a secret by its name, and by its inode under any other name. What they hold goes to the mask."""

    def __init__(self, root: Path, mask: Mask, opened: Collection[str] = ()) -> None:
        self._root, self._mask = root, mask
        self.opened = frozenset(opened)
        """Secrets that the user lets the model read. It still cannot change them."""
        self.known: set[str] = set()
        """Cutting the link that made a file secret does not open it."""
        self.inodes: set[int] = set()

    def learn(self, candidates: Iterable[str]) -> None:
        self.inodes = set()
        for name in {*self.known, *(name for name in candidates if is_secret(self._root, name))}:
            with suppress(OSError):
                path = Path(os.path.realpath(self._root / name))  # A link with a secret name makes its target secret.
                if stat.S_ISREG((status := path.stat()).st_mode):
                    self.inodes.add(status.st_ino)
                    self.known.add(path.relative_to(self._root).as_posix() if path.is_relative_to(self._root) else name)
                    if name in self.opened:
                        self._mask.leave_open(start_of(path))
                    else:
                        self._mask.learn(credentials_in(start_of(path)))

    def covers(self, name: str) -> bool:
        if name in self.known or is_secret(self._root, name):
            return True
        with suppress(OSError):
            return bool(self.inodes) and os.lstat(f"{self._root}/{name}").st_ino in self.inodes
        return False

    def hides(self, name: str) -> bool:
        return name not in self.opened and self.covers(name)
