"""The project's instructions: from the repository's top down to the workspace, and nested ones when they apply."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.files.kinds import Kind
from corral.files.paths import parents
from corral.files.repository import find_repository
from corral.files.secrets import is_secret
from corral.text.excerpt import size_of
from corral.text.page import read_page
from corral.workspace.workspace import Workspace

FILE_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
"""Of these, a folder's first."""
IMPORT = re.compile(r"```(?s:.*?)```|`[^`\n]*`|(?<!\S)@(\S+\.(?:md|txt))\b")
"""One that is written as code is only an example."""
LONGEST = 40_000
"""Bytes, for a file together with what it imports."""


class Instructions:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._repository = find_repository(workspace.origin)
        self._top = self._repository.top if self._repository else workspace.origin
        self._visited_folders: set[str] = set()

    def at_start(self) -> list[str]:
        self.forget_nested()
        origin = self._workspace.origin
        return self._in([folder for folder in (*reversed(origin.parents), origin) if folder.is_relative_to(self._top)])

    def for_files(self, names: Iterable[str]) -> list[str]:
        """Those that apply to these files and have not been given yet, the outer ones first.

        One that came with an installed package is not the project's, and is never given.
        """
        folders = {folder for name in names for folder in parents(name)} - self._visited_folders
        self._visited_folders |= folders
        own = [folder for folder in sorted(folders) if not self._workspace.kinds.folder(folder).area]
        return self._in([self._workspace.origin / folder for folder in own])

    def forget_nested(self) -> None:
        self._visited_folders.clear()

    def _in(self, folders: list[Path]) -> list[str]:
        given: list[str] = []
        for folder in folders:
            files = [folder / name for name in FILE_NAMES if os.path.isfile(folder / name)]
            if files:
                given += self._with_imports(files[0])
        return given

    def _with_imports(self, first: Path) -> Iterator[str]:
        room = LONGEST
        waiting = deque([first])
        done: set[Path] = set()
        while waiting and room > 0:
            file = waiting.popleft()
            with suppress(OSError, Refusal):
                path = Path(os.path.realpath(file))
                if path in done or not self._may_send(path) or (file != first and not self._may_import(path)):
                    continue
                done.add(path)
                page = read_page(self._workspace.read(path), 1, None, room)
                text = page.text.encode(errors="replace")[:room].decode(errors="ignore")
                name = os.path.relpath(file, self._workspace.origin)
                rest = ' rest="left out"' if page.more or text != page.text else ""
                given = f'<instructions path="{name}"{rest}>\n{text}</instructions>'
                yield given
                room -= size_of(given)
                waiting += [path.parent / imported for imported in IMPORT.findall(text) if imported]

    def _may_send(self, path: Path) -> bool:
        """AGENTS.md is often a link to another agent's instructions. A link to anything else is not followed."""
        return (
            path.is_relative_to(self._top)
            and path.suffix in (".md", ".mdc", ".txt", "")
            and path.is_file()
            and ".git" not in path.parts
            and not is_secret(self._top, path.relative_to(self._top).as_posix())
            and path.stat().st_ino not in self._workspace.kinds.secrets.inodes
        )

    def _may_import(self, path: Path) -> bool:
        """Not if it is ignored. Above the workspace, secrets are not known by their inodes, so nor may it be linked."""
        origin = self._workspace.origin
        if self._repository and not path.is_relative_to(origin):
            listed = self._repository.ask("ls-files", "--cached", "--others", "--exclude-standard", "--", str(path))
            return bool(listed) and path.stat().st_nlink == 1
        kinds = self._workspace.kinds
        folder, _, base = path.relative_to(origin).as_posix().rpartition("/")
        return kinds.of_file(kinds.folder(folder), base) is Kind.WORK
