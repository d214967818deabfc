"""Find the text that an edit means, and replace that and nothing else."""

import bisect
import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from corral.errors import Refusal
from corral.text.excerpt import clip, first_few
from corral.text.look_alikes import as_typed, easily_missed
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
"""What a comment says when it stands for code that was left out."""
SECOND_BYTE = re.compile("[0-9@-~]")
"""In Shift-JIS, GBK and Big5, a character's second byte can be one of these."""
SHIFT = re.compile("\x1b[$(]")
SHIFT_FROM_ASCII = "\x1b$"
"""In ISO-2022, all bytes from this one to the next shift are halves of characters, although they look like ASCII."""


@dataclass(frozen=True)
class Replacement:
    start: int
    end: int
    text: str


class NotFound(Refusal):
    pass


def find_replacements(text: str, old: str, new: str, replace_all: bool = False) -> list[Replacement]:
    """Where `old` is in `text`: exactly, else with other line ends or forms of accents, else with other indentation."""
    if not old:
        raise Refusal("old_text is empty. Quote the text to replace, or use write_file for a new file.")
    if old == new:
        raise Refusal("old_text and new_text are the same, so there is nothing to change.")
    refuse_elision(old, new)
    found = list(_matches_with_any_line_ends(text, old, new, overlap=not replace_all))
    if not replace_all:
        found = [match for match in found if text[match.start : match.end] == old] or found
    found = found or list(_matches_with_any_indentation(text, old, new))
    if not found:
        raise NotFound("old_text is not in the file.")
    if len(found) > 1 and not replace_all:
        lines = ", ".join(str(line_number(text, match.start)) for match in found[:10])
        if len(found) > 10:
            lines += ", …"
        raise Refusal(
            f"old_text matches {len(found)} times, at lines {lines}. "
            "Quote more of the lines around it, or set replace_all."
        )
    _refuse_split_characters(text, found)
    return found


def apply(text: str, replacements: list[Replacement]) -> str:
    """Each replacement gets the line ends of the place that it goes to."""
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
    is_legacy = STRAY_BYTE.search(text)
    shifts = list(SHIFT.finditer(text))
    if not (is_legacy or shifts):
        return
    for match in found:
        start = match.start
        may_be_second_byte = is_legacy and not text[start - 1 : start].isascii() and SECOND_BYTE.match(text, start)
        shifts_before = bisect.bisect(shifts, start, key=re.Match.start)
        is_shifted = shifts_before and shifts[shifts_before - 1].group() == SHIFT_FROM_ASCII
        if may_be_second_byte or is_shifted:
            raise Refusal(
                f"The file is not UTF-8, and the match at line {line_number(text, start)} may be half of a character. "
                "Start old_text at a space or a line's start, or use a command that knows the file's encoding."
            )


def _matches_with_any_line_ends(text: str, old: str, new: str, overlap: bool) -> Iterator[Replacement]:
    """With `overlap`, "aa" is found twice in "aaa", and so is known to be ambiguous."""
    pattern = re.compile(LINE_END.join(map(_with_any_accent_form, NEWLINE.split(old))))
    position = 0
    while match := pattern.search(text, position):
        yield Replacement(match.start(), match.end(), new)
        position = match.start() + 1 if overlap else match.end()


def _matches_with_any_indentation(text: str, old: str, new: str) -> Iterator[Replacement]:
    if not old.strip():
        return
    lines = NEWLINE.split(old)
    patterns = [
        f"({BLANKS}){_with_any_accent_form(line.strip())}{BLANKS}" if line.strip() else BLANKS for line in lines
    ]
    # Only whole lines match. An empty first or last line just says that a line end belongs to the match.
    patterns[0] = rf"(?<![^\r\n]){patterns[0]}" if lines[0] else ""
    patterns[-1] = rf"{patterns[-1]}(?![^\r\n])" if lines[-1] else ""
    quoted_indents = [_indent(line) for line in lines if line.strip()]
    for match in re.finditer(LINE_END.join(patterns), text):
        indents = dict(zip(quoted_indents, match.groups(), strict=True))
        is_consistent = tuple(indents[indent] for indent in quoted_indents) == match.groups()
        levels = [indents[indent] for indent in sorted(indents, key=len)]
        keeps_nesting = levels == sorted(set(levels), key=len)
        if is_consistent and keeps_nesting:
            yield Replacement(match.start(), match.end(), _reindent(new, indents))


def _with_any_accent_form(line: str) -> str:
    """A pattern for this text, with its accents composed or decomposed. On a screen the two look alike."""

    def all_forms(match: re.Match[str]) -> str:
        forms = {match[0], *(unicodedata.normalize(form, match[0]) for form in ("NFC", "NFD"))}
        return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"

    return re.sub(r"[A-Za-z]?[^\x00-\x7f]+", all_forms, re.escape(line))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindent(new: str, indents: dict[str, str]) -> str:
    """Indent `new` in the file's way. `indents` maps each indentation in old_text to the file's."""
    shallowest = min(indents, key=len)
    deepest = max(indents, key=len)
    character = (indents[deepest] or deepest or " ")[0]
    # How many of the file's characters stand for one of the model's.
    if len(deepest) > len(shallowest):
        scale = (len(indents[deepest]) - len(indents[shallowest])) / (len(deepest) - len(shallowest))
    elif shallowest and character != shallowest[0]:
        scale = len(indents[shallowest]) / len(shallowest)
    elif character == "\t" and "\t" not in new:
        scale = 1 / 4
    else:
        scale = 1

    def convert(line: str) -> str:
        if not line.strip():
            return line
        indent = _indent(line)
        width = len(indents[shallowest]) + round((len(indent) - len(shallowest)) * scale)
        return indents.get(indent, character * width) + line.removeprefix(indent)

    return "\n".join(map(convert, NEWLINE.split(new)))


def closest(text: str, old: str) -> str:
    """What to tell the model about the part of `text` that is most like the `old` that it misquoted."""
    lines = shown(text).split("\n")
    start = _most_like(as_typed(shown(text)), as_typed(shown(old)).strip())
    if start is None:
        return "Nothing in it is close: read the file first."
    nearest = "\n".join(lines[start : start + old.strip().count("\n") + 2])
    answer = f"The closest text starts at line {start + 1}"
    for holder, names in (("it", easily_missed(nearest, old)), ("old_text", easily_missed(old, nearest))):
        if names:
            answer += f". Only {holder} has {first_few(names, 3)}"
    return f"{answer}:\n{clip(nearest, 3000)}"


def _most_like(text: str, old: str) -> int | None:
    """The line at which it starts, counted from 0."""
    if old in text:
        return text.count("\n", 0, text.index(old))
    lines = text.split("\n")
    wanted = [line.strip()[:200] for line in old.split("\n")]
    places: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        places.setdefault(line.strip()[:200], []).append(number)
    # Each line of old_text that the file has votes for where the whole would start.
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted):
        for number in places.get(line, [])[:100]:
            votes[number - offset] += len(line)
    if not any(votes.values()):  # Then the line that is most like its first has the only vote.
        words = set(re.findall(r"\w+", wanted[0]))
        likely = sorted(places, key=lambda line: -len(words.intersection(re.findall(r"\w+", line))))[:500]
        votes = Counter(places[line][0] for line in difflib.get_close_matches(wanted[0], likely, 1, 0.3))
    return max(votes.most_common(1)[0][0], 0) if votes else None
