"""What the model would have spent its first requests asking for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from corral.briefing.file_map import file_map
from corral.briefing.instructions import FILE_NAME, Instructions
from corral.briefing.mentions import mentioned
from corral.briefing.ranked_code import LARGEST_FILE, TEST_ROOM, RankedCode
from corral.briefing.source import is_source
from corral.briefing.suite_commands import guess_commands
from corral.errors import Refusal
from corral.text.command_output import as_on_a_terminal, shortened
from corral.text.excerpt import clip, first_few, fit, size_of
from corral.text.page import Page, read_page
from corral.workspace.workspace import Workspace

LIMIT = 80_000
"""Bytes."""
SMALL_LIMIT = 9_000
"""For the map and the ranked code together, where the model's context is small."""
SMALL_WINDOW = 32_000
MAP_LIMIT = 8_000
MAP_LIMIT_BESIDE_CODE = 2_500
FILE_LIMIT = 20_000
EXCERPT_LIMIT = 6_000
LONGEST_LOG = 5_000_000
CLOSING_ROOM = 500
SMALL_SOURCE = 16_384
LINES_BEFORE = 40
NOT_SOURCE = re.compile(r"(^|/)(LICEN[CS]E|COPYING)[^/]*$|[.-]lock(\.json|\.yaml)?$")
NOT_CODE = re.compile(r"\.(csv|tsv|jsonl?|log|md|rst|svg|txt|xml|ipynb)$")
LOG = re.compile(r"(?i)\.(log|out|err)$|(log|output|ci|build|fail\w*)[^/]*\.txt$")


class Briefing:
    def __init__(self, workspace: Workspace, names: Sequence[str], instructions: Instructions, window: int) -> None:
        """`window` is the model's context in tokens."""
        self._workspace = workspace
        self._names = names
        self._instructions = instructions
        self._window = window
        self._listed = set(names)
        self._source = list(filter(is_source, names))
        self._shown: dict[str, str] = {}
        self._left_out: list[str] = []
        self._nested: list[str] = []
        self.ranked: list[str] = []
        """The files that the task most likely needs changed, the best first."""

    def write(self, task: str, evidence: str = "", taken: int = 0) -> str:
        """`evidence` is more text about the task, such as a failing check's. `taken` bytes go to other parts."""
        room = min(LIMIT, self._window * 3 // 2) - taken - CLOSING_ROOM
        mentions = mentioned(task, self._names) | mentioned(evidence, self._names)
        if small := self._small_source():
            room -= self._instruct(small, room)
            opening = self._map(MAP_LIMIT)
            self._show_files(
                {**mentions, **{name: [] for name in small if name not in mentions}}, room - size_of(opening)
            )
        else:
            opening = self._show_by_rank(task, evidence, mentions, room)
        tests = guess_commands(self._names, lambda name: page.text if (page := self._page(name)) else "")
        lack = f"Left out for lack of room: {first_few(self._left_out, len(fit(self._left_out, 200)))}. "
        closing = [
            f"{lack if self._left_out else ''}Read or search for whatever else you need.",
            f"The tests seem to be run with: {clip(' or '.join(tests), 120)}" if tests else "",
        ]
        return "\n\n".join([opening, *self._shown.values(), *self._nested, " ".join(closing).rstrip()])

    def _show_by_rank(self, task: str, evidence: str, mentions: dict[str, list[int]], room: int) -> str:
        """Returns the map, which gives way to the code."""
        logs = [self._log(name) or "" for name in mentions if LOG.search(name)][:3]
        mentions |= mentioned("\n".join(logs), self._names)
        code = RankedCode(self._workspace, "\n".join([task, evidence, *logs]), self._source, mentions, self._text)
        self.ranked = [file.name for file in code.files]
        is_small = self._window < SMALL_WINDOW
        opening = self._map(MAP_LIMIT_BESIDE_CODE if code.worth > (0 if is_small else 40_000) else MAP_LIMIT)
        room -= size_of(opening) + self._instruct([*mentions, *self.ranked[: 3 if code.worth else 0]], room)
        # Of a long report's files, such as a traceback's, the source is left to the ranking.
        is_short = len(task) < 500 and len(mentions) <= 3
        named = {name: lines for name, lines in mentions.items() if is_short or name not in self.ranked}
        room -= self._show_files(named, room if is_short or not code.worth else room // 5)
        room = min(room, code.worth, SMALL_LIMIT - size_of(opening) if is_small else room)
        if room <= 0:
            return opening
        last = {}
        if room > 10 * TEST_ROOM and (test := code.test_of_the_best(self._names)) and test[0].name not in self._shown:
            last[test[0].name] = self._excerpt(test[0].name, test[0].lines, test[1])
        lines = {file.name: file.lines for file in code.files}
        for name, ranges in code.excerpts(room - size_of("".join(last.values())), list(self._shown)).items():
            self._shown[name] = self._excerpt(name, lines[name], ranges)
        self._shown |= last
        return opening

    def _map(self, limit: int) -> str:
        return file_map(self._workspace, self._names, self._source, min(limit, self._window // 2))

    def _instruct(self, names: Sequence[str], room: int) -> int:
        """Give now the instructions for the files that are likely to change, so that the first edit can keep them."""
        self._nested = self._instructions.for_files(names)
        if (size := size_of("\n\n".join(self._nested))) > room // 2:
            self._instructions.forget_nested()
            self._nested = []
            size = 0
        return size

    def _small_source(self) -> list[str]:
        """All of the project's text, or else all of its code, if that is little."""
        text = [name for name in self._names if not NOT_SOURCE.search(name)] if len(self._names) < 1000 else []
        text = [name for name in text if name.rpartition("/")[2] != FILE_NAME]
        for choice in (text, [name for name in text if not NOT_CODE.search(name)]):
            if all(total <= min(SMALL_SOURCE, self._window) for total in self._running_size(choice)):
                return choice
        return []

    def _running_size(self, names: Sequence[str]) -> Iterator[int]:
        total = 0
        for name in names:
            if self._page(name, limit=1):
                total += os.path.getsize(self._workspace.root / name)
                yield total

    def _show_files(self, wanted: dict[str, list[int]], room: int) -> int:
        """Returns the bytes that they took."""
        taken = 0
        for name, lines in wanted.items():
            if shown := self._show(name, lines[-1] if lines else 0, room - taken):
                self._shown[name] = shown
                taken += size_of(shown) + 2
            elif name not in self.ranked and self._page(name, limit=1):
                self._left_out.append(name)
        return taken

    def _show(self, name: str, line: int, room: int) -> str | None:
        """The file whole if it fits. Else the part around the line, or of a log what failed."""
        if (page := self._page(name)) and not page.more:
            text = f'<file path="{name}">\n{page.text}</file>'
            if size_of(text) <= room:
                self._workspace.seen.add(self._workspace.name(self._workspace.file(name)))
                return text
        if not line and name in self.ranked:  # The ranking knows better which part to show.
            return None
        first = max(line - LINES_BEFORE, 1)
        if not line and LOG.search(name) and (log := self._log(name)):
            text = f'<file path="{name}" rest="left out">\n{log}</file>'
        elif page := self._page(name, first, EXCERPT_LIMIT):
            text = f'<file path="{name}" rest="left out">\n[lines {first}-{page.last}]\n{page.text}</file>'
        else:
            return None
        return text if size_of(text) <= room else None

    def _excerpt(self, name: str, lines: list[str], ranges: list[tuple[int, int]]) -> str:
        if ranges == [(0, len(lines))] and (whole := self._show(name, 0, LIMIT)):
            return whole
        pieces = (f"[lines {start + 1}-{end}]\n" + "\n".join(lines[start:end]) + "\n" for start, end in ranges)
        return f'<file path="{name}" rest="left out">\n{"".join(pieces)}</file>'

    def _log(self, name: str) -> str | None:
        page = self._page(name, limit=LONGEST_LOG)
        return shortened(as_on_a_terminal(page.text), min(2 * EXCERPT_LIMIT, self._window // 2)) if page else None

    def _text(self, name: str) -> str | None:
        return page.text if (page := self._page(name, limit=LARGEST_FILE)) else None

    def _page(self, name: str, first: int = 1, limit: int = FILE_LIMIT) -> Page | None:
        """None for a secret, a binary file, a folder, or a link to something ignored or outside."""
        with suppress(OSError, Refusal):
            if os.path.isfile(self._workspace.root / name):
                path = self._workspace.file(name)
                if self._workspace.name(path) in self._listed:
                    return read_page(self._workspace.read(path), first, None, limit)
        return None
