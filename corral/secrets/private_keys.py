"""The lines of a private key: beside its header or footer, or anywhere once the key is known."""

import re
from collections.abc import Callable, Iterator

BASE64 = r"(?:[A-Za-z0-9+/]|\\/)"
"""Some writers of JSON escape a slash."""
NO_DASHES = r"(?:(?!-----).)"
HEADER = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
START_BEFORE_A_FOOTER = r"\A(?=[^-]{0,16000}+(?:-(?!----)[^-]*+){0,1000}+-+END [A-Z ]{0,20}PRIVATE KEY)"
"""A text that has lost its header, as `tail` leaves it."""
BODY = rf"((?:{NO_DASHES}{{0,400}}?{BASE64}{{40,}}+=*)++(?:{NO_DASHES}{{0,600}}+(?=-+END))?)"
"""Full lines, then a short one if the footer follows."""
BODIES = [re.compile(start + BODY, re.S) for start in (HEADER, START_BEFORE_A_FOOTER)]
LINE = re.compile(
    r"(?:(?<=\\[nt])|(?<![\\\w/]))(?!\+)"  # It starts a word, or follows an escaped line end.
    rf"""(?:{BASE64}{{40,}}+=*|{BASE64}{{2,39}}+=*+(?=[\\"'`,; +]{{0,8}}(?:\r?\n|\\[rn]|\Z)))"""
)
"""Base64 that is long or ends its line. A leading + may be a diff's, so it stays."""
PIECES = re.compile(r"(?=(.{16}|\A.{1,15}\Z))")
"""Every run of 16 characters in a line, or all of a shorter line."""
MAY_SHOW_A_KEY = re.compile(
    r"[A-Z]"  # Starting at a capital makes it quick to search for.
    r"(?:(?<=P)RIVATE KEY-----"  # A header or a footer,
    # or base64 that ends its line, or is a key's width between quotes or spaces,
    r"""|(?=[A-Za-z0-9+/]{11,76}+(?:=*+(?:\r?$|\\+[rn])|(?<=["' ][A-Za-z0-9+/]{64})["' ]))"""
    # that has more capitals and digits than a name has,
    r"(?=(?:[a-z]{0,12}+[A-Z\d+/=]){7})"
    # and mixes them as a hash or an alphabet does not.
    r"[A-Za-z0-9+/]{0,60}?(?:[A-Z\d+][a-z][A-Z+]|[A-Z][a-z]\d|[a-z][A-Z]?\d[A-Z]|[A-Z]\d[a-z]|[a-z]\+|[a-z]\w?=))",
    re.M,
)


def key_lines(text: str) -> Iterator[re.Match[str]]:
    for pattern in BODIES:
        for body in pattern.finditer(text):
            yield from LINE.finditer(text, *body.span(1))


class KnownKeys:
    """Recognises a line that has been cut off from its header, or a piece of such a line."""

    def __init__(self) -> None:
        self.searches: list[Callable[[], Iterator[str]]] = []
        """Each gives the texts in a folder that hold a key. That is slow, so it waits until a text may show one."""
        self._pieces: set[str] = set()

    def may_be_in(self, line: str) -> bool:
        """It does not set off the search, so until that is made any base64 may be a key's."""
        return bool(LINE.search(line)) if self.searches else any(self.places(line))

    def places(self, text: str) -> Iterator[tuple[int, int]]:
        if self.searches and MAY_SHOW_A_KEY.search(text):
            for search in self.searches:
                for found in search():
                    for line in key_lines(found):
                        self._pieces.update(PIECES.findall(line[0]))
            self.searches = []
        if not self._pieces:
            return
        for line in LINE.finditer(text):
            if line[0][:16] in self._pieces or line[0][-16:] in self._pieces:
                yield line.span()
