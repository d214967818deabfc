"""The only writers to stdout and stderr. They mask Corral's keys, and escape control characters on a terminal."""

import io
import os
import sys
import time
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, TextIO

from corral.engine.trace import printable
from corral.secrets.mask import Mask

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live


PATCH_STYLES = {
    "@@": "cyan",
    "--- a/": "bold",
    "--- /dev/null": "bold",
    "+++ ": "bold",
    "+": "green",
    "-": "red",
    " ": "",
    "": "bold",
}
"""By how a piece starts. Each holds lines of one kind."""


class Streams:
    def __init__(self) -> None:
        _replace_closed_streams()
        self._mask = Mask(by_shape=False)
        self._spinner: Live | None = None
        self._doing = ""
        self._console = cache(_new_console)

    def hide(self, keys: Iterable[str]) -> None:
        """These are Corral's own. Every other secret has been masked on its way to the model."""
        self._mask = Mask(keys, by_shape=False)

    def safe(self, text: str) -> str:
        return printable(self._mask(text))

    def out(self, text: str, masked: bool = True) -> None:
        """Into a pipe or a file, exactly as given. A patch is never masked, or it would not apply."""
        self.stop_spinner()
        if masked:
            text = self._mask(text)
        if sys.stdout.isatty():
            text = printable(text)
        try:
            sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
            sys.stdout.buffer.flush()
        except OSError as error:
            _discard(sys.stdout)
            if not isinstance(error, BrokenPipeError):  # A reader such as `head` has seen enough.
                raise

    def patch(self, pieces: Iterable[bytes]) -> None:
        """On a terminal it is coloured."""
        is_coloured = _is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")
        for piece in pieces:
            text = piece.decode(errors="surrogateescape")
            if is_coloured:
                self._console(sys.stdout).print(printable(text), style=style_of(text), end="", soft_wrap=True)
            else:
                self.out(text, masked=False)

    def err(self, text: str, style: str = "") -> None:
        try:
            if _is_terminal(sys.stderr):
                self._console(sys.stderr).print(self.safe(text), style=style, soft_wrap=True)
            else:
                print(self.safe(text), file=sys.stderr, flush=True)
        except OSError:
            _discard(sys.stderr)

    def busy(self, doing: str) -> None:
        """On a terminal, show a spinner with what is going on and the time so far."""
        self._doing = doing
        if _is_terminal(sys.stderr) and not self._spinner:
            from rich.live import Live
            from rich.spinner import Spinner

            spinner = Spinner("dots")
            started = time.monotonic()

            def frame() -> Spinner:
                spinner.update(text=f"{self._doing} · {time.monotonic() - started:.0f} s")
                return spinner

            self._spinner = Live(
                get_renderable=frame,
                console=self._console(sys.stderr),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,  # Or `err` would get another console, which does not wipe the spinner.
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
        self._console(sys.stdout).print(Markdown(self.safe(text), hyperlinks=False))


def style_of(piece_of_a_patch: str) -> str:
    return next(style for start, style in PATCH_STYLES.items() if piece_of_a_patch.startswith(start))


def _replace_closed_streams() -> None:
    """Open a closed stream on the null device, or its descriptor would go to the next file that is opened."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if sys.platform == "win32" and isinstance(sys.stderr, io.TextIOWrapper) and not sys.stderr.isatty():
        sys.stderr.reconfigure(encoding="utf-8")


def _is_terminal(stream: TextIO) -> bool:
    """One that can show colours and move its cursor."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _new_console(file: TextIO) -> "Console":
    from rich.console import Console

    no_color = os.environ.get("NO_COLOR")
    return Console(file=file, markup=False, emoji=False, highlight=False, color_system=None if no_color else "auto")


def _discard(stream: TextIO) -> None:
    """Point a broken stream at the null device, or Python fails once more when it flushes on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
