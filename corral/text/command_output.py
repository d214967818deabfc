"""A command's output, or a log, as it is worth reading: what a terminal would show, and of a long one what failed."""

import re

CONTROL = re.compile(r"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[()][0-9A-Z]|\x1b[=>78cM]|\x1b\[[0-?]*[ -/]*[@-~]")
MOVEMENT = re.compile(r"(\r|\n|\x08|\x1b\[\d*[AFGKJ])")
REDRAWS = re.compile(r"\r|\x08|\x1b\[\d*[AFG]")
FAILURE = re.compile(
    r"(?<![\w./-])(?:FAIL(?:ED|URE)?|ERROR|[Ee]rror(?=[:\[])|[Ff]atal|panic(?:ked)?|Traceback|not ok"
    r"|[A-Z]\w{0,60}(?:Error|Exception)\b)(?![\w-])|^E  |[✗✖×●]",  # noqa: RUF001
    re.M,
)
BEFORE_FAILURE = 300
AFTER_FAILURE = 900


def as_on_a_terminal(text: str) -> str:
    """Without colours, and with each redrawn line as it was drawn last."""
    text = text.replace("\r\n", "\n")
    if not REDRAWS.search(text):
        return CONTROL.sub("", text) if "\x1b" in text else text
    lines = [""]
    row = 0
    column = 0
    for piece in MOVEMENT.split(text):
        if piece == "\n":
            row = row + 1
            column = 0
            lines += [""] * (row == len(lines))
        elif piece in ("\r", "\x08"):
            column = 0 if piece == "\r" else max(column - 1, 0)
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
        elif piece := CONTROL.sub("", piece):
            lines[row] = lines[row][:column] + piece + lines[row][column + len(piece) :]
            column += len(piece)
    return "\n".join(lines)


def shortened(text: str, limit: int) -> str:
    """The start, the end, and between them what surrounds the first lines that speak of a failure."""
    if len(text) <= limit:
        return text
    head_end = _line_start(text, limit // 5)
    tail_start = _line_start(text, len(text) - 2 * limit // 5, forward=True)
    kept = [(0, head_end)]
    room = 2 * limit // 5
    for match in FAILURE.finditer(text, head_end, tail_start):
        if match.start() >= kept[-1][1]:
            start = max(_line_start(text, match.start() - BEFORE_FAILURE), kept[-1][1])
            end = min(_line_start(text, match.end() + AFTER_FAILURE, forward=True), tail_start)
            if (room := room - (end - start)) < 0:
                break
            kept.append((start, end))
    kept.append((max(_line_start(text, tail_start - max(room, 0), forward=True), kept[-1][1]), len(text)))
    pieces = []
    position = 0
    line = 1
    for start, end in kept:
        if start > position:
            skipped = text.count("\n", position, start)
            pieces.append(f"[… lines {line:,} to {line + max(skipped - 1, 0):,} left out …]\n")
            line += skipped
        pieces.append(text[start:end])
        position = end
        line = line + text.count("\n", start, end)
    return "".join(pieces)


def _line_start(text: str, position: int, forward: bool = False) -> int:
    """The nearest start of a line, or the position itself in a very long one."""
    position = min(max(position, 0), len(text))
    found = text.find("\n", position, position + 300) if forward else text.rfind("\n", max(position - 300, 0), position)
    return found + 1 if found >= 0 else position
