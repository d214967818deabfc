"""Which files the model has seen whole, as they are now. Only those may be overwritten."""

from pathlib import Path

from corral.journal.version import digest_of_file
from corral.text.reading import LARGEST_EDITABLE


class Seen:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.whole: dict[str, str] = {}
        """The digest that each file had when its last line was shown."""
        self._last_line_shown: dict[tuple[str, str], int] = {}
        """By name and digest, for files that have been shown in part."""

    def is_whole(self, name: str) -> bool:
        return name in self.whole and self.whole[name] == self._digest(name)

    def add(self, name: str, first: int = 1, last: int | None = None) -> None:
        """Note that lines `first` to `last` (None: the end) were shown. Pages read in order add up."""
        digest = self._digest(name)
        reached = self._last_line_shown.get((name, digest), 0)
        if digest and first <= reached + 1:
            if last is None:
                self.whole[name] = digest
            else:
                self._last_line_shown[name, digest] = max(reached, last)

    def forget(self) -> None:
        self.whole.clear()
        self._last_line_shown.clear()

    def _digest(self, name: str) -> str:
        """Empty for a file that is too large to edit."""
        path = self._root / name
        return "" if path.stat().st_size > LARGEST_EDITABLE else digest_of_file(str(path))
