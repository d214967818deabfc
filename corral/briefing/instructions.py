"""AGENTS.md: each from the repository's top down to the workspace at the start, and a nested one when it applies."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.files.paths import parents
from corral.files.repository import find_repository
from corral.files.secrets import is_secret
from corral.text.page import read_page
from corral.workspace.workspace import Workspace

FILE_NAME = "AGENTS.md"
LONGEST = 40_000
"""Bytes."""


class Instructions:
    def __init__(self, workspace: Workspace, origin: Path) -> None:
        """`origin` is the real workspace, of which a dry run's is a copy."""
        self._workspace = workspace
        self._origin = origin
        self._visited_folders: set[str] = set()

    def at_start(self) -> list[str]:
        self.forget_nested()
        repository = find_repository(self._origin)
        top = repository.top if repository else self._origin
        found = [
            self._read(folder, top, os.path.relpath(folder / FILE_NAME, self._origin))
            for folder in reversed(self._origin.parents)
            if folder.is_relative_to(top)
        ]
        found.append(self._read(self._workspace.root, self._workspace.root, FILE_NAME))
        return list(filter(None, found))

    def for_files(self, names: Iterable[str]) -> list[str]:
        """Those that apply to these files and have not been given yet, the outer ones first.

        One that came with an installed package is not the project's, and is never given.
        """
        folders = {folder for name in names for folder in parents(name)} - self._visited_folders
        self._visited_folders |= folders
        root = self._workspace.root
        found = (
            self._read(root / folder, root, f"{folder}/{FILE_NAME}")
            for folder in sorted(folders)
            if os.path.isfile(root / folder / FILE_NAME) and not self._workspace.kinds.folder(folder).area
        )
        return list(filter(None, found))

    def forget_nested(self) -> None:
        self._visited_folders.clear()

    def _read(self, folder: Path, top: Path, name: str) -> str | None:
        path = Path(os.path.realpath(folder / FILE_NAME))
        with suppress(OSError, Refusal):
            if self._may_send(path, top):
                page = read_page(self._workspace.read(path), 1, None, LONGEST)
                text = page.text.encode(errors="replace")[:LONGEST].decode(errors="ignore")
                rest = ' rest="left out"' if page.more or text != page.text else ""
                return f'<instructions path="{name}"{rest}>\n{text}</instructions>'
        return None

    def _may_send(self, path: Path, top: Path) -> bool:
        """AGENTS.md is often a link to another agent's instructions. A link to anything else is not followed."""
        return (
            path.is_relative_to(top)
            and path.suffix in (".md", ".mdc", ".txt", "")
            and path.is_file()
            and ".git" not in path.parts
            and not is_secret(top, path.relative_to(top).as_posix())
            and path.stat().st_ino not in self._workspace.kinds.secrets.inodes
        )
