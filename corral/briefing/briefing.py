"""The briefing: a map of the workspace and the code that a task is about, which spare the model its first requests.

Sizes, limits and `room` are in bytes.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain
from posixpath import basename

from corral.briefing.changes import describe_changes
from corral.briefing.corpus import LARGEST_FILE
from corral.briefing.dependencies import named_dependencies
from corral.briefing.file_map import file_map
from corral.briefing.instructions import FILE_NAMES, Instructions
from corral.briefing.mentions import Mentions, mentioned
from corral.briefing.nearest_tests import ROOMS, NearestTests
from corral.briefing.query import Query
from corral.briefing.ranking import Ranking
from corral.briefing.selection import Excerpt, select
from corral.briefing.source import holds_tests, is_source
from corral.briefing.suite_commands import guess_commands
from corral.briefing.uses import Uses, named_symbols
from corral.errors import Refusal
from corral.text.command_output import as_on_a_terminal, shortened
from corral.text.excerpt import clip, first_few, fit, size_of
from corral.text.page import Page, read_page
from corral.workspace.workspace import Workspace

LIMIT = 80_000
SMALL_WINDOW = 32_000
"""Tokens."""
SMALL_WINDOW_LIMIT = 9_000
"""For the map and the ranked code together."""
MAP_LIMIT = 8_000
MAP_LIMIT_BESIDE_CODE = 1_500
MUCH_CODE = 40_000
LEAST_EVIDENCE = 0.75
BYTES_FOR_EVIDENCE = 9000
"""The most code for evidence of 1. It grows with the square, so about three rare words allow all the room."""
SHORT_TASK = 500
"""Characters. A longer task is a report, where the code matters most."""
FILE_LIMIT = 20_000
EXCERPT_LIMIT = 6_000
LONGEST_LOG = 5_000_000
CLOSING_ROOM = 500
SMALL_PROJECT = 16_384
LINES_BEFORE = 40
LICENCE_OR_LOCK = re.compile(r"(^|/)(LICEN[CS]E|COPYING)[^/]*$|[.-]lock(\.json|\.yaml)?$")
NOT_CODE = re.compile(r"\.(csv|tsv|jsonl?|log|md|rst|svg|txt|xml|ipynb)$")
LOG = re.compile(r"(?i)\.(log|out|err)$|(?<![a-z])(logs?|output|ci|build|fail\w*)(?![a-z])[^/]*\.txt$")


class Briefing:
    def __init__(self, workspace: Workspace, names: Sequence[str], instructions: Instructions, window: int) -> None:
        """`names` are the workspace's files, and `window` is the model's context in tokens."""
        self._workspace = workspace
        self._names = names
        self._instructions = instructions
        self._window = window
        self._listed = set(names)
        self._source = list(filter(is_source, names))
        self._shown: dict[str, str] = {}
        self._left_out: list[str] = []
        self._facts: list[str] = []
        self._room = min(LIMIT, window * 3 // 2) - CLOSING_ROOM
        """What is still free."""
        self.nested_instructions: list[str] = []
        """Those of the folders that the task is about. They are sent beside the briefing, and outlast it."""
        self.ranking: Ranking | None = None
        self.tests: NearestTests | None = None
        """Both are kept for the benchmark that fits their weights."""

    def write(self, task: str, context: str = "", taken: int = 0) -> str:
        """`context` is more text about the task, such as a failing check's. `taken` bytes go to other parts."""
        self._room -= taken
        mentions = mentioned(f"{task}\n{context}", self._names)
        small_project = self._small_project()
        self._add_fact(describe_changes(self._workspace, self._all_text, small_project, self._room_for_a_fact(task)))
        if small_project:
            self._add_instructions(small_project)
            the_map = self._map(MAP_LIMIT)
            for name in small_project:
                mentions.setdefault(name, [])
            self._add_files(mentions, self._room)
        else:
            the_map = self._add_by_rank(task, context, mentions)
        return "\n\n".join([the_map, *self._shown.values(), *self._facts, self._closing()])

    def _add_by_rank(self, task: str, context: str, mentions: Mentions) -> str:
        """Returns the map, whose size depends on how much code there is to show."""
        logs = [self._log(name) for name in mentions if LOG.search(name)][:3]
        if logs:
            mentions = mentioned("\n".join([task, context, *logs]), self._names)
        query = Query("\n".join([task, context, *logs]))
        ranking = Ranking(self._workspace.root, self._source, query, mentions, self._text)
        self.ranking = ranking
        ranked = [file.name for file in ranking.files]
        evidence = ranking.evidence
        budget = int(BYTES_FOR_EVIDENCE * evidence**2) if evidence >= LEAST_EVIDENCE else 0

        is_window_small = self._window < SMALL_WINDOW
        is_crowded = budget > MUCH_CODE or (is_window_small and budget)
        the_map = self._map(MAP_LIMIT_BESIDE_CODE if is_crowded else MAP_LIMIT)
        likely_to_change = list(mentions)
        if budget:
            likely_to_change += ranked[:3]
        self._add_instructions(likely_to_change)

        if len(task) < SHORT_TASK and len(mentions) <= 3:
            self._add_files(mentions, self._room, ranked)
        else:  # A long report, such as a traceback, names many files. The ranking chooses among those that are source.
            unranked = {name: lines for name, lines in mentions.items() if name not in ranked}
            self._add_files(unranked, self._room // 10 if budget else self._room)

        if is_window_small:
            self._room = min(self._room, SMALL_WINDOW_LIMIT - size_of(the_map))
        self._add_uses(task, ranking)
        self._add_code(ranking, min(self._room, budget))
        return the_map

    def _add_uses(self, task: str, ranking: Ranking) -> None:
        """Of the symbols and the dependencies that the task names, with their manifests."""
        opening = task if len(task) < SHORT_TASK else task.partition("\n")[0]
        manifests = named_dependencies(opening, self._names, self._text)
        wanted: Mentions = {name: [] for name in list(manifests)[:3] if name not in self._shown}
        self._add_files(wanted, self._room_for_a_fact(task))
        defined = {piece.definition.name for file in ranking.files for piece in file.pieces}
        names = (name for name in self._names if not LICENCE_OR_LOCK.search(name))
        symbols = [symbol for symbol in named_symbols(task, defined) if symbol in opening]
        uses = Uses(symbols, sorted(set(chain(*manifests.values()))))
        self._add_fact(uses.describe(self._workspace, names, self._room_for_a_fact(task)))

    def _add_code(self, ranking: Ranking, room: int) -> None:
        if room <= 0:
            return
        tests = {}
        if room > 2 * sum(ROOMS):
            self.tests = NearestTests(self._workspace.root, list(filter(holds_tests, self._names)), ranking)
            for excerpt in self.tests.excerpts(self._text):
                if excerpt.file.name not in self._shown:
                    tests[excerpt.file.name] = self._render(excerpt)
        room -= sum(map(size_of, tests.values()))
        for excerpt in select([file for file in ranking.files if file.name not in self._shown], room):
            self._shown[excerpt.file.name] = self._render(excerpt)
        self._shown |= tests

    def _room_for_a_fact(self, task: str) -> int:
        return self._room * 2 // 3 if len(task) < SHORT_TASK else self._room // 12

    def _add_fact(self, text: str) -> None:
        if text:
            self._facts.append(text)
            self._room -= size_of(text)

    def _add_files(self, wanted: Mentions, room: int, ranked: Sequence[str] = ()) -> None:
        """Of a long file that is `ranked`, the ranking knows what to show."""
        for name, lines in wanted.items():
            text = self._whole(name, room)
            if not text and (lines or name not in ranked):
                text = self._part(name, lines)
            size = size_of(text) + 2
            if text and size <= room:
                self._shown[name] = text
                self._room -= size
                room -= size
            elif name not in ranked and self._is_text(name):
                self._left_out.append(name)

    def _add_instructions(self, names: Sequence[str]) -> None:
        """Give the AGENTS.md for these files now, so that the first edit can follow it."""
        nested = self._instructions.for_files(names)
        size = size_of("\n\n".join(nested))
        if size > self._room // 2:
            self._instructions.forget_nested()
        else:
            self.nested_instructions = nested
            self._room -= size

    def _map(self, limit: int) -> str:
        the_map = file_map(self._workspace, self._names, self._source, min(limit, self._window // 2))
        self._room -= size_of(the_map)
        return the_map

    def _closing(self) -> str:
        text = "Read or search for whatever else you need."
        if self._left_out:
            text = f"Left out for lack of room: {first_few(self._left_out, len(fit(self._left_out, 200)))}. {text}"
        commands = guess_commands(self._names, lambda name: self._text(name, FILE_LIMIT))
        if commands and not self._workspace.shell.check:
            text += f" The tests seem to be run with: {clip(' or '.join(commands), 120)}"
        return text

    def _small_project(self) -> list[str]:
        """All of the project's text files if they are small enough, else all of its code if that is, else nothing."""
        if len(self._names) >= 1000:
            return []
        text = [name for name in self._names if not LICENCE_OR_LOCK.search(name) and basename(name) not in FILE_NAMES]
        code = [name for name in text if not NOT_CODE.search(name)]
        for names in (text, code):
            sizes = (os.path.getsize(self._workspace.root / name) for name in names if self._is_text(name))
            if all(total <= min(SMALL_PROJECT, self._window) for total in accumulate(sizes)):
                return names
        return []

    def _whole(self, name: str, room: int) -> str:
        """Empty unless the file fits. One that is shown whole counts as read."""
        page = self._page(name)
        if not page or page.more:
            return ""
        text = f'<file path="{name}">\n{page.text}</file>'
        if size_of(text) > room:
            return ""
        self._workspace.seen.add(self._workspace.name(self._workspace.file(name)))
        return text

    def _part(self, name: str, lines: list[int]) -> str:
        """The part around the last line that was named. With none: of a log what failed, and else the start."""
        line = lines[-1] if lines else 0
        if not line and LOG.search(name) and (log := self._log(name)):
            return _partial_file(name, log)
        limit = min(EXCERPT_LIMIT, self._window // 2)
        for first in (max(line - LINES_BEFORE, 1), max(line - 2, 1), 1):  # Lines may be long, or fewer than was said.
            page = self._page(name, first, limit)
            if page and (page.last >= line or not page.more):
                break
        return _partial_file(name, f"[lines {first}-{page.last}]\n{page.text}") if page else ""

    def _render(self, excerpt: Excerpt) -> str:
        name = excerpt.file.name
        whole = excerpt.is_whole and self._whole(name, LIMIT)
        return whole or _partial_file(name, excerpt.text)

    def _log(self, name: str) -> str:
        return shortened(as_on_a_terminal(self._text(name, LONGEST_LOG)), min(2 * EXCERPT_LIMIT, self._window // 2))

    def _text(self, name: str, limit: int = LARGEST_FILE) -> str:
        page = self._page(name, limit=limit)
        return page.text if page else ""

    def _all_text(self, name: str) -> str | None:
        page = self._page(name, limit=LARGEST_FILE)
        return page.text if page and not page.more else None

    def _is_text(self, name: str) -> bool:
        return bool(self._page(name, limit=1))

    def _page(self, name: str, first: int = 1, limit: int = FILE_LIMIT) -> Page | None:
        """None for a secret, a binary file, a folder, or a link to something ignored or outside."""
        with suppress(OSError, Refusal):
            if os.path.isfile(self._workspace.root / name):
                path = self._workspace.file(name)
                if self._workspace.name(path) in self._listed:
                    return read_page(self._workspace.read(path), first, None, limit)
        return None


def _partial_file(name: str, text: str) -> str:
    return f'<file path="{name}" rest="left out">\n{text}</file>'
