"""Find the text that an edit means, and replace that and nothing else."""

import bisect
import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from corral.errors import Refusal
from corral.text.excerpt import clip
from corral.text.reading import NEWLINE, STRAY_BYTE, line_end_at, shown

LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
BLANKS = r"[ \t]*+"
COMMENT = re.compile(r"^[ \t]*+(?:[^\w\s]|REM\b|.{0,20}?(?:#|//|/\*)).{0,200}$", re.M)
"""Every language starts a comment with punctuation of some kind."""
ELISION = re.compile(
    r"\brest of (the )?(code|file|class|function|module|implementation|methods|tests)"
    r"|(\.\.\.|…)(?!\w+\s*[,)}\]]).*\b(unchanged|existing|remaining|previous|same as)\b"
    r"|\b(unchanged|existing code|remains? the same)\b.*(\.\.\.|…)",
    re.I,
)


@dataclass(frozen=True)
class Replacement:
    start: int
    end: int
    text: str


class NotFound(Refusal):
    pass


def find_replacements(text: str, old: str, new: str, replace_all: bool = False) -> list[Replacement]:
    """Where `old` stands in `text`: exactly, else but for line ends and accents' forms, else but for indentation."""
    if not old:
        raise Refusal("old_text is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise Refusal("old_text and new_text are the same, so there is nothing to change.")
    refuse_elision(old, new)
    found = list(_but_for_line_ends(text, old, new, overlap=not replace_all))
    if not replace_all:
        found = [match for match in found if text[match.start : match.end] == old] or found
    found = found or list(_but_for_indentation(text, old, new))
    if not found:
        raise NotFound("old_text is not in the file.")
    if len(found) > 1 and not replace_all:
        lines = ", ".join(str(line_number(text, match.start)) for match in found[:10])
        raise Refusal(
            f"old_text matches {len(found)} times, at lines {lines}{', …' * (len(found) > 10)}. "
            "Quote more of the lines around it, or set replace_all."
        )
    _refuse_split_characters(text, found)
    return found


def apply(text: str, replacements: list[Replacement]) -> str:
    pieces = []
    position = 0
    line_end = ""
    valid_to = -1
    for replacement in replacements:
        if replacement.start > valid_to:
            line_end, valid_to = line_end_at(text, replacement.start)
        pieces += [text[position : replacement.start], NEWLINE.sub(line_end, replacement.text)]
        position = replacement.end
    return "".join(pieces) + text[position:]


def line_number(text: str, position: int) -> int:
    return len(NEWLINE.findall(text, 0, position)) + 1


def refuse_elision(old: str, new: str) -> None:
    """Models shorten code with a comment that stands for the rest. Written out, that deletes the rest."""
    if len(new) < len(old):
        for line in map(str.strip, COMMENT.findall(new)):
            if ELISION.search(line) and line not in old:
                raise Refusal(
                    f"{line!r} is a placeholder, and would delete the code that it stands for. "
                    "Give the text in full, or use edit_file on just the lines that change."
                )


def _refuse_split_characters(text: str, found: list[Replacement]) -> None:
    """In Shift-JIS, GBK and Big5 a character's second byte can look like ASCII, and in ISO-2022 both can."""
    is_legacy = STRAY_BYTE.search(text) is not None
    shifts = list(re.finditer("\x1b[$(]", text)) if "\x1b$" in text else []
    for start in (match.start for match in found) if is_legacy or shifts else ():
        shift = bisect.bisect(shifts, start, key=re.Match.start)
        follows_high_byte = is_legacy and not text[start - 1 : start].isascii()
        if (follows_high_byte and re.match("[0-9@-~]", text[start])) or (shift and shifts[shift - 1][0] == "\x1b$"):
            raise Refusal(
                f"The file is not UTF-8, and the match at line {line_number(text, start)} may be half of a character. "
                "Start old_text at a space or a line's start, or use a command that knows the file's encoding."
            )


def _but_for_line_ends(text: str, old: str, new: str, overlap: bool) -> Iterator[Replacement]:
    pattern = re.compile(LINE_END.join(map(_literal, NEWLINE.split(old))))
    position = 0
    while match := pattern.search(text, position):
        yield Replacement(match.start(), match.end(), new)
        position = match.start() + 1 if overlap else match.end()


def _but_for_indentation(text: str, old: str, new: str) -> Iterator[Replacement]:
    if not old.strip():
        return
    lines = NEWLINE.split(old)
    patterns = [f"({BLANKS}){_literal(line.strip())}{BLANKS}" if line.strip() else BLANKS for line in lines]
    # Only whole lines match. An empty first or last line just says that a line end belongs to the match.
    patterns[0] = rf"(?<![^\r\n]){patterns[0]}" if lines[0] else ""
    patterns[-1] = rf"{patterns[-1]}(?![^\r\n])" if lines[-1] else ""
    given = [_indent(line) for line in lines if line.strip()]
    for match in re.finditer(LINE_END.join(patterns), text):
        indents = dict(zip(given, match.groups(), strict=True))
        actual = [indents[indent] for indent in sorted(indents, key=len)]
        same_shape = tuple(indents[indent] for indent in given) == match.groups()
        if same_shape and actual == sorted(set(actual), key=len):
            yield Replacement(match.start(), match.end(), _reindent(new, indents))


def _literal(line: str) -> str:
    """A pattern for this text, with its accents composed or decomposed. On a screen the two look alike."""

    def either(match: re.Match[str]) -> str:
        forms = {match[0], *(unicodedata.normalize(form, match[0]) for form in ("NFC", "NFD"))}
        return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"

    return re.sub(r"[A-Za-z]?[^\x00-\x7f]+", either, re.escape(line))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindent(new: str, indents: dict[str, str]) -> str:
    """Indent `new` in the file's way. `indents` maps each indentation in old_text to the file's."""
    low = min(indents, key=len)
    high = max(indents, key=len)
    unit = (indents[high] or high or " ")[0]
    if len(high) > len(low):
        scale = (len(indents[high]) - len(indents[low])) / (len(high) - len(low))
    elif low and unit != low[0]:
        scale = len(indents[low]) / len(low)
    else:
        scale = 1 / 4 if unit == "\t" and "\t" not in new else 1

    def convert(line: str) -> str:
        indent = _indent(line)
        width = len(indents[low]) + round((len(indent) - len(low)) * scale)
        return indents.get(indent, unit * width) + line[len(indent) :] if line.strip() else line

    return "\n".join(map(convert, NEWLINE.split(new)))


def closest(text: str, old: str) -> str:
    lines = shown(text).split("\n")
    wanted = [line.strip()[:200] for line in NEWLINE.split(old.strip())]
    places: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        places.setdefault(line.strip()[:200], []).append(number)
    # Each line of old_text that the file has votes for where the whole would start.
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted):
        for number in places.get(line, [])[:100]:
            votes[number - offset] += len(line)
    if not any(votes.values()):
        words = set(re.findall(r"\w+", wanted[0]))
        likely = sorted(places, key=lambda line: -len(words.intersection(re.findall(r"\w+", line))))[:500]
        votes = Counter(places[line][0] for line in difflib.get_close_matches(wanted[0], likely, 1, 0.3))
    if not votes:
        return "Nothing in it is close: read the file first."
    start = max(votes.most_common(1)[0][0], 0)
    nearest = "\n".join(lines[start : start + len(wanted) + 1])
    return f"The closest text starts at line {start + 1}:\n{clip(nearest, 3000)}"
