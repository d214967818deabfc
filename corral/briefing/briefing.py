"""What the model would have spent its first requests asking for."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from corral.briefing.mentions import mentioned
from corral.briefing.suite_commands import guess_commands
from corral.errors import Refusal
from corral.text.command_output import shortened
from corral.text.excerpt import clip, first_few, fit
from corral.text.page import Page, read_page
from corral.workspace.workspace import Workspace

LIMIT = 46_000
"""Bytes. With the headings and the note on what was left out, the whole stays under 48,000."""
MAP_LIMIT = 8_000
FILE_LIMIT = 20_000
EXCERPT_LIMIT = 6_000
NOTE_LIMIT = 14_000
SMALL_SOURCE = 16_384
LINES_BEFORE = 40
NOT_SOURCE = re.compile(r"(^|/)(LICEN[CS]E|COPYING)[^/]*$|[.-]lock(\.json|\.yaml)?$")
NOT_CODE = re.compile(r"\.(csv|tsv|jsonl?|log|md|rst|svg|txt|xml|ipynb)$")


class Briefing:
    def __init__(self, workspace: Workspace, names: Sequence[str] | None = None) -> None:
        self._workspace = workspace
        self._names = workspace.files() if names is None else names
        self._listed = set(self._names)

    def write(self, prompt: str, notes: Sequence[str]) -> str:
        """`notes` are paragraphs about the run's own rules, such as what the check says."""
        tests = guess_commands(self._names, lambda name: page.text if (page := self._page(name)) else "")
        how = [f"The tests seem to be run with: {clip(' or '.join(tests), 300)}"] if tests else []
        opening, closing = self._map(), _bounded("\n\n".join([*how, *notes]), NOTE_LIMIT)
        room, files, left_out = LIMIT - _size(opening) - _size(closing), [], []
        for name, line in self._wanted(prompt).items():
            if shown := self._show(name, line, room):
                files.append(shown)
                room -= _size(shown) + 2
            elif self._page(name, limit=1):
                left_out.append(name)
        lack = f"Left out for lack of room: {first_few(left_out, len(fit(left_out, 1000)))}. " if left_out else ""
        rest = f"{lack}Files not shown above are left out: read or search those that you need."
        return "\n\n".join(filter(None, [opening, *files, rest, closing]))

    def _map(self) -> str:
        """The shallowest files first, because they say the most about a project."""
        files = sorted(self._names, key=lambda name: name.count("/"))
        lines = fit(map(self._map_line, files), MAP_LIMIT)
        rest = Counter("/".join(name.split("/")[:-1][:2]) or "." for name in files[len(lines) :])
        counts = fit((f"{folder}/ {count}" for folder, count in rest.most_common()), 1000)
        return "\n".join(
            [
                f"# Workspace {self._workspace.root.name}: files and bytes, without ignored or secret ones",
                *(sorted(filter(None, lines)) or ["(no files)"]),
                *([f"[{rest.total():,} more files left out, most of them in: {', '.join(counts)}]"] if rest else []),
            ]
        )

    def _map_line(self, name: str) -> str:
        with suppress(OSError):
            status = os.lstat(self._workspace.root / name)
            if not self._workspace.kinds.secrets.covers(name):
                return f"{name}/" if stat.S_ISDIR(status.st_mode) else f"{name} {status.st_size}"
        return ""

    def _wanted(self, prompt: str) -> dict[str, int]:
        """The files to show, the most important first, each with the line of interest."""
        wanted = dict.fromkeys(self._listed & {"AGENTS.md"}, 1) | mentioned(prompt, self._names)
        source = [name for name in self._names if not NOT_SOURCE.search(name)] if len(self._names) < 1000 else []
        for choice in (source, [name for name in source if not NOT_CODE.search(name)]):
            if all(total <= SMALL_SOURCE for total in self._running_size(choice)):
                return wanted | {name: 1 for name in choice if name not in wanted}
        return wanted

    def _running_size(self, names: Sequence[str]) -> Iterator[int]:
        total = 0
        for name in names:
            if self._page(name, limit=1):
                total += os.path.getsize(self._workspace.root / name)
                yield total

    def _show(self, name: str, line: int, room: int) -> str | None:
        """The file whole if it fits, else the part around the line."""
        if (page := self._page(name)) and not page.more:
            text = f'<file path="{name}">\n{page.text}</file>'
            if _size(text) <= room:
                self._workspace.seen.add(self._workspace.name(self._workspace.file(name)))
                return text
        first = max(line - LINES_BEFORE, 1)
        if page := self._page(name, first, FILE_LIMIT // 2 if name == "AGENTS.md" else EXCERPT_LIMIT):
            text = f'<file path="{name}" lines="{first}-{page.last}" rest="left out">\n{page.text}</file>'
            if _size(text) <= room:
                return text
        return None

    def _page(self, name: str, first: int = 1, limit: int = FILE_LIMIT) -> Page | None:
        """None for a secret, a binary file, a folder, or a link to something ignored or outside."""
        with suppress(OSError, Refusal):
            if os.path.isfile(self._workspace.root / name):
                path = self._workspace.file(name)
                if self._workspace.name(path) in self._listed:
                    return read_page(self._workspace.read(path), first, None, limit)
        return None


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _bounded(text: str, limit: int) -> str:
    while _size(text := shortened(text, limit)) > NOTE_LIMIT:
        limit //= 2
    return text
