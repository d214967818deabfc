"""Decide what goes where: the answer, the patch or JSON to stdout, and all else to stderr."""

import time
import traceback
from argparse import Namespace

from corral.console import json_lines, summary
from corral.console.progress import Progress
from corral.console.streams import Streams
from corral.engine.events import Event
from corral.task.events import Listed
from corral.task.result import Result
from corral.text.mask import Mask


class Output:
    def __init__(self, flags: Namespace, started: float) -> None:
        self._flags, self._started = flags, started
        self.mask = Mask()
        self.streams = Streams(self.mask)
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
        seconds = time.monotonic() - self._started
        try:
            self._deliver(result, seconds)
        except OSError as error:
            self.streams.err(f"Cannot write the result: {error.strerror}.", "red")
            self._close(result, seconds)
            return 1
        self._close(result, seconds)
        return result.ending.exit_code

    def _deliver(self, result: Result, seconds: float) -> None:
        patch = None if result.patch is None else result.patch.decode(errors="surrogateescape")
        if self._flags.json:
            self.streams.out(
                ("" if patch is None else json_lines.patch_line(patch)) + json_lines.result_line(result, seconds)
            )
        elif patch is not None:
            if result.answer:
                self.streams.err(result.answer)
            self.streams.out(patch)
        elif result.answer:
            self.streams.out(result.answer.removesuffix("\n") + "\n")

    def _close(self, result: Result, seconds: float) -> None:
        say, ending = self.streams.err, result.ending
        if result.endpoint:
            for line in summary.describe_changes(result.changes, "Would change" if self._flags.dry_run else "Changed"):
                say(line)
            if self._flags.verbose:
                say(summary.describe_totals(result, seconds), "dim")
        if result.remark:
            say(result.remark)
        if ending.fault and self._flags.verbose:
            say("".join(traceback.format_exception(ending.fault)), "dim")
        if ending.error:
            say(f"corral: {ending.error}", "red")
        for line in summary.next_steps(result, self._flags):
            say(line, "dim")
