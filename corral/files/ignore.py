"""Ignore rules, read as git reads them.

The libraries for this either stop at a line that is not UTF-8, or try each pattern in turn on each path.
A property test holds these rules against git itself.
"""

import codecs
import os
import re
from contextlib import suppress
from functools import cache

from corral.errors import Refusal
from corral.text.reading import read_bytes

TOKEN = re.compile(r"(?<![^/])\*\*+(?:/|\Z)|\*+|\?|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\\.|.", re.S)
CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "space": r"\s"}
NEVER = "(?!)"


class IgnoreRules:
    """One file's rules. They are tried from the last, as two expressions: one for names and one for paths."""

    def __init__(self, text: str) -> None:
        lines = [re.sub(r"(?<!\\) +\Z", "", line.removesuffix("\r")) for line in text.split("\n")]
        rules = [line for line in reversed(lines) if line.lstrip("!") and not line.startswith("#")]
        self._negated = [rule.startswith("!") for rule in rules]
        self._groups = []
        for anchored in (False, True):
            numbers = [n for n, rule in enumerate(rules) if ("/" in rule.rstrip("/")) == anchored]
            choices = "|".join(rf"{_expression(rules[n].removeprefix('!'))}\Z()" for n in numbers)
            self._groups.append((re.compile(choices or NEVER, re.S).match, numbers))

    def verdict(self, path: str, name: str) -> bool | None:
        """Whether it is ignored, or None if no rule speaks of it. For a folder, both end in a slash."""
        (by_name, name_rules), (by_path, path_rules) = self._groups
        named = by_name(name)
        placed = by_path(path)
        if not (named or placed):
            return None
        hits = [rules[(hit.lastindex or 0) - 1] for hit, rules in ((named, name_rules), (placed, path_rules)) if hit]
        return not self._negated[min(hits)]


def read_rules(path: str) -> IgnoreRules | None:
    with suppress(OSError, Refusal):
        return _parsed(b"".join(read_bytes(path)))
    return None


@cache
def _parsed(data: bytes) -> IgnoreRules:
    return IgnoreRules(os.fsdecode(data.removeprefix(codecs.BOM_UTF8)))


def _expression(rule: str) -> str:
    tokens = TOKEN.findall(rule.removeprefix("/").removesuffix("/"))
    if rule.strip("/") == "**":
        tokens = ["**"]
    return "".join(map(_translated, tokens)) + ("/" if rule.endswith("/") else "/?") + "(?<=.)"


def _translated(token: str) -> str:
    if token.startswith("**") and token.endswith("/"):
        return "(?:[^/]+/)*"
    if token.startswith("*"):
        return "[^/]*" if token == "*" else "[^/]*(?:/[^/]+)*"
    if token == "?":
        return "[^/]"
    if token in ("[", "\\"):  # Left open, which git takes for a pattern that matches nothing.
        return NEVER
    return _bracket(token[1:-1]) if token.startswith("[") else re.escape(token[-1])


def _bracket(inside: str) -> str:
    negated = inside[:1] in ("!", "^")
    members = ""
    for name, low, high in re.findall(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", inside[negated:], re.S):
        members += CLASSES.get(name, "") if name else re.escape(low) + (f"-{re.escape(high)}" if high > low else "")
    return f"(?!/)[{'^' * negated}{members}]" if members else NEVER
