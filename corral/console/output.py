"""Decide what goes where: the answer, the patch or JSON to stdout, and all else to stderr."""

import time
import traceback
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace

from corral.console import json_lines, summary
from corral.console.progress import Progress
from corral.console.streams import Streams
from corral.engine.events import Event
from corral.errors import StateError
from corral.task.events import Listed
from corral.task.result import Ending, Result
from corral.task.signals import Interrupted, interruptible


class Output:
    def __init__(self, flags: Namespace, started: float) -> None:
        self._flags = flags
        self._started = started
        self.streams = Streams()
        self.progress = Progress(self.streams, flags.verbose)

    def emit(self, event: Event) -> None:
        if self._flags.json:
            self.streams.out(json_lines.event_line(event))
        elif isinstance(event, Listed):
            self.streams.out(self.streams.safe(summary.describe_run(event)) + "\n")
        self.progress.show(event)

    def finish(self, result: Result) -> int:
        """Show the result, and return the exit code."""
        self.streams.stop_spinner()
        try:
            result = self._deliver(result)
        except OSError as error:
            self.streams.err(f"Cannot write the result: {error.strerror}.", "red")
            self._close(result)
            return 1
        self._close(result)
        return result.ending.exit_code

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _deliver(self, result: Result) -> Result:
        if result.patch is not None:
            if result.answer and not self._flags.json:
                self.streams.err(result.answer.removesuffix("\n"))
            try:
                self._write_patch(result.patch)
            except (Interrupted, StateError) as error:
                result = replace(result, ending=Ending.of(error))
        if self._flags.json:
            self.streams.out(json_lines.result_line(result, self._seconds))
        elif result.answer and result.patch is None:
            self.streams.out(result.answer.removesuffix("\n") + "\n")
        return result

    def _write_patch(self, patch: Iterable[bytes]) -> None:
        if not self._flags.json:
            with interruptible():
                self.streams.patch(patch)
            return
        self.streams.out(json_lines.PATCH_START)
        try:
            with interruptible():
                for piece in patch:
                    self.streams.out(json_lines.patch_piece(piece.decode(errors="surrogateescape")), masked=False)
        finally:
            self.streams.out(json_lines.PATCH_END)

    def _close(self, result: Result) -> None:
        say = self.streams.err
        ending = result.ending
        seconds = self._seconds
        if result.is_of_a_run:
            for line in summary.describe_changes(result.changed, "Would change" if self._flags.dry_run else "Changed"):
                say(line)
            if result.replies and not (result.changed or result.taken_back or self._flags.read_only):
                say("No file has changed.", "dim")
            for line in summary.describe_tests(result):
                say(line)
            if self._flags.allow_write:
                say(f"Undo does not cover what commands wrote to {', '.join(self._flags.allow_write)}.", "yellow")
            if self._flags.verbose and result.endpoint:
                say(summary.describe_totals(result, seconds), "dim")
        if result.remark:
            say(result.remark)
        if ending.fault and self._flags.verbose:
            say("".join(traceback.format_exception(ending.fault)), "dim")
        if ending.error:
            say(f"corral: {ending.error}", "red")
        for line in summary.next_steps(result, self._flags):
            say(line, "dim")
