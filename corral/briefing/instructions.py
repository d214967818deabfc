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
        self._asked: set[str] = set()

    def at_start(self) -> list[str]:
        self._asked = {""}
        repository = find_repository(self._origin)
        top = repository.top if repository else self._origin
        above = [folder for folder in reversed(self._origin.parents) if folder.is_relative_to(top)]
        found = (self._read(folder, top, os.path.relpath(folder / FILE_NAME, self._origin)) for folder in above)
        return [
            *filter(None, found),
            *filter(None, [self._read(self._workspace.root, self._workspace.root, FILE_NAME)]),
        ]

    def for_files(self, names: Iterable[str]) -> list[str]:
        """Those that apply to these files and have not been given yet, the outer ones first."""
        folders = sorted({folder for name in names for folder in parents(name)} - self._asked)
        self._asked.update(folders)
        root = self._workspace.root
        kinds = self._workspace.kinds
        own = (
            folder for folder in folders if os.path.isfile(root / folder / FILE_NAME) and not kinds.folder(folder).area
        )
        return [*filter(None, (self._read(root / folder, root, f"{folder}/{FILE_NAME}") for folder in own))]

    def forget_nested(self) -> None:
        self._asked = {""}

    def _read(self, folder: Path, top: Path, name: str) -> str | None:
        """It is often a link to another agent's file of the kind. One that leads to anything else is not followed."""
        path = Path(os.path.realpath(folder / FILE_NAME))
        if not (path.is_relative_to(top) and path.suffix in (".md", ".mdc", ".txt", "") and path.is_file()):
            return None
        inside = path.relative_to(top).as_posix()
        with suppress(OSError, Refusal):
            if not (
                is_secret(top, inside)
                or ".git" in path.parts
                or path.stat().st_ino in self._workspace.kinds.secrets.inodes
            ):
                page = read_page(self._workspace.read(path), 1, None, LONGEST)
                text = page.text.encode(errors="replace")[:LONGEST].decode(errors="ignore")
                rest = ' rest="left out"' if page.more or text != page.text else ""
                return f'<instructions path="{name}"{rest}>\n{text}</instructions>'
        return None
