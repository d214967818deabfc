"""A command's output, or a log, as it is worth reading: what a terminal would show, and of a long one what failed."""

import re

CONTROL = re.compile(
    r"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # A window's title, or a link.
    r"|\x1b[()][0-9A-Z]|\x1b[=>78cM]"  # A character set, or a mode.
    r"|\x1b\[[0-?]*[ -/]*[@-~]"  # A colour, or a movement of the cursor.
)
MOVEMENT = re.compile(r"(\r|\n|\x08|\x1b\[\d*[AFGKJ])")
"""A goes up, G to the start of the line, and F does both. K erases in the line, and J in the screen."""
REDRAWS = re.compile(r"\r|\x08|\x1b\[\d*[AFG]")
FAILURE = re.compile(
    r"(?<![\w./-])(?:FAIL(?:ED|URE)?|ERROR|[Ee]rror(?=[:\[])|[Ff]atal|panic(?:ked)?|Traceback|not ok"
    r"|[A-Z]\w{0,60}(?:Error|Exception)\b)(?![\w-])|^E  |[✗✖×●]",  # noqa: RUF001
    re.M,
)
LONG_LINE = 300
BEFORE_FAILURE = 300
AFTER_FAILURE = 900


def as_on_a_terminal(text: str) -> str:
    """Without colours, and with each redrawn line as it was drawn last."""
    text = text.replace("\r\n", "\n")
    if not REDRAWS.search(text):
        return CONTROL.sub("", text)
    lines = [""]
    row = 0
    column = 0
    for piece in MOVEMENT.split(text):
        if piece == "\n":
            row += 1
            column = 0
            if row == len(lines):
                lines.append("")
        elif piece == "\r":
            column = 0
        elif piece == "\x08":
            column = max(column - 1, 0)
        elif MOVEMENT.fullmatch(piece):
            count = int(piece[2:-1][:6] or 0)
            action = piece[-1]
            if action in "AF":
                row = max(row - max(count, 1), 0)
            if action in "FG":
                column = 0
            if action in "KJ":
                lines[row] = "" if count else lines[row][:column]
            if action == "J" and not count:
                del lines[row + 1 :]
        else:
            drawn = CONTROL.sub("", piece)
            lines[row] = lines[row][:column] + drawn + lines[row][column + len(drawn) :]
            column += len(drawn)
    return "\n".join(lines)


def shortened(text: str, limit: int) -> str:
    """The start, the end, and between them what surrounds the first lines that speak of a failure."""
    if len(text) <= limit:
        return text
    room = 2 * limit // 5  # For the failures. The end gets as much, and what they leave.
    position = _line_start_before(text, limit // 5)
    tail_start = _line_start_after(text, len(text) - room)
    kept = text[:position]
    for match in FAILURE.finditer(text, position, tail_start):
        if match.start() < position:
            continue
        start = max(_line_start_before(text, match.start() - BEFORE_FAILURE), position)
        end = min(_line_start_after(text, match.end() + AFTER_FAILURE), tail_start)
        room -= end - start
        if room < 0:
            break
        kept += _left_out(text, position, start) + text[start:end]
        position = end
    tail_start = max(_line_start_after(text, tail_start - max(room, 0)), position)
    return kept + _left_out(text, position, tail_start) + text[tail_start:]


def _left_out(text: str, start: int, end: int) -> str:
    if start == end:
        return ""
    first = text.count("\n", 0, start) + 1
    last = max(text.count("\n", 0, end), first)
    return f"[… lines {first:,} to {last:,} left out …]\n"


def _line_start_before(text: str, position: int) -> int:
    """Or the position itself, in a very long line."""
    position = max(position, 0)
    return text.rfind("\n", max(position - LONG_LINE, 0), position) + 1 or position


def _line_start_after(text: str, position: int) -> int:
    """Or the position itself, in a very long line."""
    return text.find("\n", position, position + LONG_LINE) + 1 or position
