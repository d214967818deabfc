"""Ignore rules, read as git reads them.

The libraries for this either stop at a line that is not UTF-8, or try each pattern in turn on each path.
A property test holds these rules against git itself.
"""

import codecs
import os
import re
from dataclasses import dataclass
from functools import cache

from corral.text.reading import all_bytes

TOKEN = re.compile(
    r"(?<![^/])\*\*+(?:/|\Z)"  # Two stars that are a whole part of the path.
    r"|\*+|\?"
    r"|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]"  # A set in brackets.
    r"|\\.|.",
    re.S,
)
SET_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.S)
"""A class such as [:digit:], a character, or a range."""
CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "space": r"\s"}
NEVER = "(?!)"


class IgnoreFile:
    """For speed, its rules are joined into two regular expressions: one for names and one for paths."""

    def __init__(self, text: str) -> None:
        lines = [re.sub(r"(?<!\\) +\Z", "", line.removesuffix("\r")) for line in text.split("\n")]
        self._rules = [line for line in lines if line.lstrip("!") and not line.startswith("#")]
        for_names = []
        for_paths = []
        for number, rule in enumerate(self._rules):
            choice = rf"{_as_regex(rule.removeprefix('!'))}\Z(?P<rule{number}>)"  # The group tells which rule matched.
            if "/" in rule.rstrip("/"):
                for_paths.append(choice)
            else:
                for_names.append(choice)
        # The last rule that matches decides, so it is tried first.
        self._for_names = re.compile("|".join(reversed(for_names)) or NEVER, re.S)
        self._for_paths = re.compile("|".join(reversed(for_paths)) or NEVER, re.S)

    def ignores(self, path: str, name: str) -> bool | None:
        """None if no rule matches."""
        by_name = self._for_names.match(name)
        by_path = self._for_paths.match(path)
        if not (by_name or by_path):
            return None
        last = max(int(str(match.lastgroup).removeprefix("rule")) for match in (by_name, by_path) if match)
        return not self._rules[last].startswith("!")


@dataclass(frozen=True)
class IgnoreRules:
    """All that apply in one folder. Paths are from the top of the repository, and a folder's ends in a slash."""

    files: tuple[tuple[str, IgnoreFile], ...] = ()
    """The strongest first, each after the folder that its rules start from."""

    def with_file(self, folder: str, path: str) -> "IgnoreRules":
        data = all_bytes(path)
        return IgnoreRules(((folder, _parsed(data)), *self.files)) if data else self

    def ignores(self, path: str, name: str) -> bool:
        for folder, file in self.files:
            is_ignored = file.ignores(path.removeprefix(folder), name)
            if is_ignored is not None:
                return is_ignored
        return False


@cache
def _parsed(data: bytes) -> IgnoreFile:
    return IgnoreFile(os.fsdecode(data.removeprefix(codecs.BOM_UTF8)))


def _as_regex(rule: str) -> str:
    tokens = TOKEN.findall(rule.removeprefix("/").removesuffix("/"))
    ending = "/" if rule.endswith("/") else "/?"
    if rule.strip("/") == "**":
        tokens = ["**"]
    return "".join(map(_token_as_regex, tokens)) + ending + "(?<=.)"


def _token_as_regex(token: str) -> str:
    if token == "?":
        return "[^/]"
    if token == "*":
        return "[^/]*"
    if token.startswith("**"):
        return "(?:[^/]+/)*" if token.endswith("/") else "[^/]*(?:/[^/]+)*"
    if token in ("[", "\\"):  # Left open, which git takes for a pattern that matches nothing.
        return NEVER
    if token.startswith("["):
        return _set_as_regex(token[1:-1])
    return re.escape(token[-1])


def _set_as_regex(inside: str) -> str:
    negation = "^" if inside.startswith(("!", "^")) else ""
    members = ""
    for class_name, low, high in SET_MEMBER.findall(inside, len(negation)):
        members += CLASSES.get(class_name, re.escape(low))
        if high > low:
            members += f"-{re.escape(high)}"
    return f"(?!/)[{negation}{members}]" if members else NEVER
