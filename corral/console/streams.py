"""The only writers to stdout and stderr. The key gets past neither, and control characters reach no terminal."""

import io
import os
import sys
import time
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from corral.engine.trace import printable
from corral.secrets.mask import Mask

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live


PATCH_STYLES = {"@@": "cyan", "--- a/": "bold", "--- /dev/null": "bold", "+": "green", "-": "red", " ": "", "": "bold"}
"""By how a piece starts. Each holds lines of one kind."""


class Streams:
    def __init__(self) -> None:
        _replace_closed_streams()
        self._mask = Mask(by_shape=False)
        self._spinner: Live | None = None
        self._doing = ""

    def hide(self, keys: Iterable[str]) -> None:
        """Corral's own. All else that is shown has been masked on its way to the model."""
        self._mask = Mask(keys, by_shape=False)

    def safe(self, text: str) -> str:
        return printable(self._mask(text))

    def out(self, text: str, masked: bool = True) -> None:
        """Into a pipe or a file, exactly as given. A patch is never masked, or it would not apply."""
        self.stop_spinner()
        text = self._mask(text) if masked else text
        text = printable(text) if sys.stdout.isatty() else text
        try:
            sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
            sys.stdout.buffer.flush()
        except OSError as error:
            _discard(sys.stdout)
            if not isinstance(error, BrokenPipeError):  # A reader such as `head` has seen enough.
                raise

    def patch(self, pieces: Iterable[bytes]) -> None:
        """On a terminal it is coloured."""
        is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        for text in (piece.decode(errors="surrogateescape") for piece in pieces):
            if is_coloured:
                style = next((style for start, style in PATCH_STYLES.items() if text.startswith(start)), "")
                self._screen.print(printable(text), style=style, end="", soft_wrap=True)
            else:
                self.out(text, masked=False)

    def err(self, text: str, style: str = "") -> None:
        try:
            if self._can_animate:
                self._terminal.print(self.safe(text), style=style, soft_wrap=True)
            else:
                print(self.safe(text), file=sys.stderr, flush=True)
        except OSError:
            _discard(sys.stderr)

    def busy(self, doing: str) -> None:
        """On a terminal, show a spinner with what is going on and the time so far."""
        self._doing = doing
        if self._can_animate and not self._spinner:
            from rich.live import Live
            from rich.spinner import Spinner

            spinner = Spinner("dots")
            started = time.monotonic()

            def frame() -> Spinner:
                spinner.update(text=f"{self._doing} · {time.monotonic() - started:.0f} s")
                return spinner

            self._spinner = Live(
                get_renderable=frame,
                console=self._terminal,
                transient=True,
                redirect_stdout=False,
                refresh_per_second=10,
            )
            self._spinner.start(refresh=True)

    def stop_spinner(self) -> None:
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def markdown(self, text: str) -> None:
        from rich.markdown import Markdown

        self.stop_spinner()
        self._screen.print(Markdown(self.safe(text), hyperlinks=False))

    @cached_property
    def _can_animate(self) -> bool:
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    @cached_property
    def _screen(self) -> "Console":
        return _console(sys.stdout)

    @cached_property
    def _terminal(self) -> "Console":
        return _console(sys.stderr)


def _replace_closed_streams() -> None:
    """One that the caller closed gets nothing. Left closed, its number would go to the next file that is opened."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if sys.platform == "win32" and isinstance(sys.stderr, io.TextIOWrapper) and not sys.stderr.isatty():
        sys.stderr.reconfigure(encoding="utf-8")


def _console(file: TextIO) -> "Console":
    from rich.console import Console

    plain = bool(os.environ.get("NO_COLOR"))
    return Console(file=file, markup=False, emoji=False, highlight=False, color_system=None if plain else "auto")


def _discard(stream: TextIO) -> None:
    """Point a dead stream at nothing, or Python fails once more when it flushes on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
