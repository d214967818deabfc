"""Which files the model has seen whole, as they are now. Only those may be overwritten."""

from pathlib import Path

from corral.journal.store import digest_of_file
from corral.text.reading import LARGEST_EDITABLE


class Seen:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.whole: dict[str, str] = {}
        """The digest that each file had when its last line was shown."""
        self._partly: dict[tuple[str, str], int] = {}

    def is_whole(self, name: str) -> bool:
        return name in self.whole and self.whole[name] == self._digest(name)

    def add(self, name: str, first: int = 1, last: int | None = None) -> None:
        """Note that lines `first` to `last` (None: the end) were shown. Pages read in order add up."""
        digest = self._digest(name)
        reached = self._partly.get((name, digest), 0)
        if digest and first <= reached + 1:
            if last is None:
                self.whole[name] = digest
            else:
                self._partly[name, digest] = max(reached, last)

    def forget(self) -> None:
        self.whole.clear()
        self._partly.clear()

    def _digest(self, name: str) -> str:
        path = self._root / name
        return "" if path.stat().st_size > LARGEST_EDITABLE else digest_of_file(str(path))
