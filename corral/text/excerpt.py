"""The one place where long text is cut. Every cut says what it left out."""

from collections.abc import Iterable, Sequence


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}[… {len(text) - limit:,} more characters]"


def around(line: str, column: int, width: int) -> str:
    """Of a long line, the part around this column."""
    start = max(0, min(column - width // 4, len(line) - width))
    end = start + width
    opening = "…" if start > 0 else ""
    closing = "…" if end < len(line) else ""
    return opening + line[start:end] + closing


def first_few(names: Sequence[str], count: int) -> str:
    shown = ", ".join(names[:count])
    return shown if len(names) <= count else f"{shown} and {len(names) - count} more"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def size_of(text: str) -> int:
    """In bytes, as it is sent."""
    return len(text.encode(errors="replace"))


def fit(lines: Iterable[str], limit: int) -> list[str]:
    """As many of the first lines as fit in `limit` bytes, with their line ends."""
    kept = []
    for line in lines:
        limit -= size_of(line) + 1
        if limit < 0:
            break
        kept.append(line)
    return kept


class HeadAndTail:
    """Keeps both ends of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._half]

    def text(self) -> str:
        if self._size == len(self._head) + len(self._tail):
            return (self._head + self._tail).decode(errors="replace")
        # Whole lines, where there are any, so that no secret is cut in two before it is masked.
        head = self._head[: self._head.rfind(b"\n") + 1 or None]
        tail = self._tail[self._tail.find(b"\n") + 1 :]
        cut = f"[… {self._size - len(head) - len(tail):,} bytes left out …]\n"
        return (head + cut.encode() + tail).decode(errors="replace")
