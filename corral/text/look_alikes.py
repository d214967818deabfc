"""Texts that look the same on a screen. A model or a person who types one of them means the other."""

import re
import unicodedata

OTHER_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f]")
EASILY_MISSED = ("Zs", "Cf", "Pd", "Pi", "Pf")
"""Unicode's categories for spaces, invisible marks, dashes and curly quotes."""


def as_typed(text: str) -> str:
    """With plain spaces and composed accents."""
    return text if text.isascii() else OTHER_SPACE.sub(" ", unicodedata.normalize("NFC", text))


def easily_missed(text: str, other: str) -> list[str]:
    """The names of such characters that `text` has and `other` lacks."""
    characters = sorted(set(text) - set(other))
    return [
        f"U+{ord(character):04X} {unicodedata.name(character)}"
        for character in characters
        if not character.isascii() and unicodedata.category(character) in EASILY_MISSED
    ]
