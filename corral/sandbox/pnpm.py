"""pnpm notes the path of its store in node_modules, and installs everything again if that has changed.

At the basic level the store is in the private home. So commands read that path in the note, and the user keeps theirs.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from corral.files.atomic import write_atomically
from corral.files.paths import within
from corral.files.repository import Repository
from corral.sandbox.toolchains import PNPM_STORE, Use, present

LOCK_FILE = "pnpm-lock.yaml"
STATE_FILES = (".modules.yaml", ".pnpm-workspace-state-v1.json")


class PnpmState:
    def __init__(self, workspace: str, repository: Repository | None, home: Path) -> None:
        self._workspace = workspace
        self._private = str(home / PNPM_STORE)
        self._real = present(Use.CACHE).get(PNPM_STORE, str(Path.home() / PNPM_STORE))
        projects = {Path(workspace)}
        if repository:
            projects |= {(repository.top / name).parent for name in repository.tracked if name.endswith(LOCK_FILE)}
        self._paths = [str(project / "node_modules" / name) for project in projects for name in STATE_FILES]

    def as_commands_read_them(self) -> dict[str, str]:
        return _replaced(self._paths, self._real, self._private)

    def restore_real_path(self) -> None:
        inside = (path for path in self._paths if within(path, self._workspace))
        for path, text in _replaced(inside, self._private, self._real).items():
            with suppress(OSError):
                write_atomically(path, [text.encode()], 0o644)


def _replaced(paths: Iterable[str], old: str, new: str) -> dict[str, str]:
    """The text of each file that has `old` in it, with `new` in its place."""
    texts = {}
    for path in paths:
        if os.path.isfile(path) and os.path.realpath(path) == path:
            with suppress(OSError, ValueError):
                texts[path] = Path(path).read_text(encoding="utf-8")
    return {path: text.replace(old, new) for path, text in texts.items() if old in text}
