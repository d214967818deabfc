"""The one place where secrets are masked, and where a mask becomes its secret again."""

import bisect
import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from corral.errors import Refusal
from corral.secrets.credentials import PASSWORD_WORD, PLACEHOLDER, shaped_like_credentials
from corral.secrets.private_keys import KnownKeys

LABEL = re.compile(r"\[secret:[0-9a-f]{6}\]")
SHORTEST_KEY = 8
"""Anything shorter is a placeholder, and masking it would mangle ordinary text."""
SHORTEST_PASSWORD = 4
ORDINARY = re.compile(r"[A-Za-z][a-z]{0,13}|\d{1,9}|.{1,5}")
"""A password like this is also an ordinary word or number, so it is masked only where it is used as one."""
USED_AS_PASSWORD = re.compile(rf"""(?i){PASSWORD_WORD}["']?[ \t]*[:=][ \t]*["']?\Z""")


class Mask:
    """Each secret gets a label of its own, so that a text can be edited around its secrets and written back."""

    def __init__(self, keys: Iterable[str | None] = (), by_shape: bool = True) -> None:
        self.salt = ""
        """Keeps a label from telling the model anything about its secret."""
        self.private_keys = KnownKeys()
        self._keys = {key for key in keys if key and len(key) >= SHORTEST_KEY}
        self._by_shape = by_shape
        self._secrets: set[str] = set()
        self._ordinary_passwords: set[str] = set()
        self._opened = ""
        self._given = ""

    def learn(self, values: Iterable[str]) -> None:
        for value in values:
            if len(value) >= SHORTEST_PASSWORD and not PLACEHOLDER.fullmatch(value):
                as_logged = {value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(value, "", errors="replace")}
                if ORDINARY.fullmatch(value):
                    self._ordinary_passwords |= as_logged
                else:
                    self._secrets |= as_logged

    def leave_open(self, text: str) -> None:
        """The user lets the model see what this text holds, except Corral's own keys."""
        self._opened += f"\n{text}"

    def let_write(self, text: str) -> None:
        """The user gave this text to the model, so the secrets in it may be written to any file."""
        self._given += f"\n{text}"

    def __call__(self, text: str) -> str:
        pieces = []
        position = 0
        for start, end in self._places(text):
            pieces += [text[position:start], self._label(text[start:end])]
            position = end
        return "".join(pieces) + text[position:]

    def may_change(self, text: str, lines: Iterable[str]) -> bool:
        """False if masking the text would leave these lines of it as they are. This is far quicker than masking it."""
        return any(map(self.private_keys.may_be_in, lines)) or bool(self._places(text, with_known_keys=False))

    def in_json(self, value: Any) -> Any:
        """Masks every string but an attachment's data, which a label would corrupt."""
        if isinstance(value, dict):
            return {name: item if name == "base64" else self.in_json(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.in_json(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def reveal(self, text: str, original: str = "") -> str:
        """Give back the secrets of `original`, the file that `text` is for. Any other mask is refused."""
        if not LABEL.search(text):
            return text
        known = {label: label for label in LABEL.findall(original)}
        for source in (original, self._given):
            known |= {self._label(source[start:end]): source[start:end] for start, end in self._places(source)}
        unknown = set(LABEL.findall(text)) - known.keys()
        if unknown:
            raise Refusal(
                f"{min(unknown)} is a mask for a secret. It stands for the secret only in write_file and edit_file, "
                "in the file that holds it. Leave it out, or have the code read it from the environment."
            )
        return LABEL.sub(lambda match: known[match[0]], text)

    def refuse_to_split(self, text: str, edits: Iterable[tuple[int, int]]) -> None:
        """An edit inside a secret would damage what the model cannot see, and could uncover the rest of it."""
        places = self._places(text)
        if not places:
            return
        for position in itertools.chain.from_iterable(edits):
            start, end = places[max(bisect.bisect(places, (position, 0)) - 1, 0)]
            if start < position < end:
                raise Refusal(f"A match lies inside {self._label(text[start:end])}. Quote more of the text around it.")

    def _label(self, secret: str) -> str:
        return f"[secret:{hashlib.sha256((self.salt + secret).encode(errors='replace')).hexdigest()[:6]}]"

    def _places(self, text: str, with_known_keys: bool = True) -> list[tuple[int, int]]:
        """In order, with those that overlap joined."""
        found = list(_occurrences(text, self._secrets))
        if with_known_keys:
            found += self.private_keys.places(text)
        if self._by_shape:
            found += shaped_like_credentials(text)
        for start, end in _occurrences(text, self._ordinary_passwords):
            if USED_AS_PASSWORD.search(text, start - 60, start) and not text[end : end + 1].isalnum():
                found.append((start, end))
        found = [(start, end) for start, end in found if text[start:end] not in self._opened]
        joined: list[tuple[int, int]] = []
        for start, end in sorted([*found, *_occurrences(text, self._keys)]):
            if joined and start < joined[-1][1]:
                start, previous_end = joined.pop()
                end = max(end, previous_end)
            joined.append((start, end))
        return joined


def _occurrences(text: str, values: Iterable[str]) -> Iterator[tuple[int, int]]:
    for value in values:
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            yield start, end
            start = text.find(value, end)
