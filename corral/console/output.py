"""Decide what goes where: the answer, the patch or JSON to stdout, and all else to stderr."""

import json
import time
import traceback
from collections.abc import Iterable
from dataclasses import replace

from corral.console import summary
from corral.console.next_steps import next_steps
from corral.console.progress import Progress
from corral.console.streams import Streams
from corral.engine.events import Event, Sink
from corral.engine.messages import Json
from corral.errors import StateError
from corral.task.ending import Ending
from corral.task.events import Listed
from corral.task.options import Options
from corral.task.result import Result, RunResult, TaskResult
from corral.task.signals import Interrupted, interruptible


class Output:
    def __init__(self, options: Options, started: float) -> None:
        self.options = options
        self._started = started
        self.streams = Streams()
        self.progress = Progress(self.streams, options.verbose)
        self.follower: Sink = lambda event: None
        """Sees each event first."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def emit(self, event: Event) -> None:
        self.follower(event)
        if self.options.json:
            self._write_json({"type": event.type, **event.as_json()})
        elif isinstance(event, Listed):
            self.streams.out(self.streams.safe(summary.describe_run(event)) + "\n")
        self.progress.show(event)

    def finish(self, result: Result) -> int:
        """Show the result, and return the exit code."""
        self.streams.stop_spinner()
        try:
            result = self._deliver(result)
            exit_code = result.ending.exit_code
        except OSError as error:
            self.streams.err(f"Cannot write the result: {error.strerror}.", "red")
            exit_code = 1
        self._show_closing_lines(result)
        return exit_code

    def _deliver(self, result: Result) -> Result:
        if isinstance(result, RunResult) and result.answer and not self.options.json:
            answer = result.answer.removesuffix("\n")
            if result.patch is None:
                self.streams.out(answer + "\n")
            else:
                self.streams.err(answer)
        if result.patch is not None:
            try:
                self._write_patch(result.patch)
            except (Interrupted, StateError) as error:
                result = replace(result, ending=Ending.of(error))
        if self.options.json:
            self._write_json(result.as_json(self._started))
        return result

    def _write_json(self, value: Json) -> None:
        self.streams.out(json.dumps(value) + "\n")

    def _write_patch(self, patch: Iterable[bytes]) -> None:
        if not self.options.json:
            with interruptible():
                self.streams.patch(patch)
            return
        # A patch can be large, so its line is written a piece at a time.
        self.streams.out('{"type": "patch", "patch": "')
        try:
            with interruptible():
                for piece in patch:
                    quoted = json.dumps(piece.decode(errors="surrogateescape"))
                    self.streams.out(quoted[1:-1], masked=False)
        finally:
            self.streams.out('"}\n')

    def _show_closing_lines(self, result: Result) -> None:
        say = self.streams.err
        if isinstance(result, RunResult):
            self._sum_up(result)
        if result.remark:
            say(result.remark)
        if result.ending.fault and self.options.verbose:
            say("".join(traceback.format_exception(result.ending.fault)), "dim")
        if result.ending.error:
            say(f"corral: {result.ending.error}", "red")
        if isinstance(result, RunResult):
            for line in next_steps(result, self.options):
                say(line, "dim")

    def _sum_up(self, result: RunResult) -> None:
        say = self.streams.err
        options = self.options
        for line in summary.describe_changes(result.changed, "Would change" if options.dry_run else "Changed"):
            say(line)
        could_have_changed = isinstance(result, TaskResult) and result.replies and not options.read_only
        if could_have_changed and not (result.changed or result.taken_back):
            say("No file has changed.", "dim")
        for line in summary.describe_tests(result):
            say(line)
        if result.refused_hosts and not options.exec:  # There the command's own notes say it.
            say(summary.describe_refusals(result.refused_hosts), "yellow")
        if options.allow_write:
            say("Undo does not cover what commands wrote outside the workspace, or to .git.", "yellow")
        if isinstance(result, TaskResult) and result.replies:
            say(summary.describe_totals(result.endpoint, result.replies, self.seconds, options.verbose), "dim")
