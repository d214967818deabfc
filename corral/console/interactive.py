"""Interactive mode: the same run, given one message after another."""

import os
import re
import signal
from collections.abc import Callable

from corral.console.output import Output
from corral.console.summary import describe_changes
from corral.engine import saved_conversation
from corral.engine.messages import Text
from corral.errors import AgentError, BlockedError, IterationLimitError
from corral.journal.changes import net
from corral.library.builtin_tools import register_builtin_tools
from corral.task.changed import Changed
from corral.task.opening_message import REDONE, UNDONE
from corral.task.past_runs import bring_back, patch_of, take_back
from corral.task.result import Result
from corral.task.run import Run
from corral.task.signals import Interrupted, OutOfTime, time_limit
from corral.text.excerpt import clip

HELP = """\
Type a task or a question. These words, with or without a slash, are commands:
  undo      take back the files that the latest message changed
  redo      bring back what the last undo took
  diff      show the changes so far as a patch
  history   show the conversation
  save      save the conversation as JSON (/save PATH chooses where)
  clear     forget the conversation
  verbose   trace the next message
  help      show this
  quit      leave, as Ctrl-D does
Ctrl-C stops the message in progress."""


class Conversation:
    def __init__(self, run: Run, output: Output) -> None:
        self._run = run
        self._streams = output.streams
        self._progress = output.progress
        self._always_verbose = output.progress.verbose
        self._journal = run.workspace.journal
        self._notes: list[str] = []
        self._saved: set[str] = set()
        register_builtin_tools(run.tools, run.workspace.create)

    def hold(self) -> None:
        from prompt_toolkit import PromptSession

        reader: PromptSession[str] = PromptSession("> ")
        self._streams.err(
            f"Corral in {self._run.settings.workspace}, with {self._run.model.endpoint.model}. Try help.", "dim"
        )
        while True:
            try:
                line = reader.prompt().strip()
                if line.lower().removeprefix("/") in ("quit", "exit"):
                    return
                if line:
                    self._obey(line)
            except EOFError:
                return
            except KeyboardInterrupt:
                continue
            except Interrupted as interruption:
                if interruption.number != signal.SIGINT:
                    raise
                self._streams.err("Stopped. The conversation is kept.", "yellow")
            except (AgentError, OutOfTime) as error:
                self._streams.err(str(error), "red")

    def _obey(self, line: str) -> None:
        commands: dict[str, Callable[[], None]] = {
            "clear": self._clear,
            "diff": self._diff,
            "redo": self._redo,
            "help": lambda: self._streams.err(HELP),
            "history": self._history,
            "save": self._save,
            "undo": self._undo,
            "verbose": self._verbose,
        }
        if command := commands.get(line.lower().removeprefix("/")):
            command()
        elif path := re.fullmatch(r"/save +(.+)|save +(\S+\.json)", line):
            self._save(os.path.expanduser(path[1] or path[2]))
        elif re.fullmatch(r"/\w+", line):
            self._streams.err(f"There is no command {line}. Try help.", "red")
        else:
            self._send(line)

    def _send(self, message: str) -> None:
        notes = self._notes
        self._notes = []
        try:
            with time_limit(self._run.settings.options.time_limit):
                answer = self._run.work(message, {}, notes)
            self._streams.markdown(answer)
        except BlockedError as blocked:
            self._streams.markdown(blocked.reason)
            raise
        except IterationLimitError as limit:
            self._streams.markdown(limit.account)
            raise
        finally:
            self._streams.stop_spinner()
            self._progress.verbose = self._always_verbose
            self._run.workspace.recover()
            for line in describe_changes(Changed.of(self._journal.parts[-1], self._journal.store)):
                self._streams.err(line)

    def _undo(self) -> None:
        if changing := [part for part in self._journal.standing if net(self._journal.parts[part])]:
            self._report(take_back(self._journal, self._run.workspace.kinds, changing[-1:]), UNDONE)
        else:
            self._streams.err("There is nothing to undo.")

    def _redo(self) -> None:
        if self._journal.undos:
            self._report(bring_back(self._journal, self._run.workspace.kinds), REDONE)
        else:
            self._streams.err("There is nothing to redo.")

    def _diff(self) -> None:
        self._streams.patch(patch_of(self._journal, self._journal.changes, self._run.settings.workspace))
        if not net(self._journal.changes):
            self._streams.err("Nothing has changed.")

    def _report(self, result: Result, note: str) -> None:
        if result.remark:
            self._notes.append(note)
        self._streams.err("\n".join(filter(None, [result.remark, result.ending.error])))

    def _history(self) -> None:
        for message in self._run.transcript.messages:
            text = " ".join(part.text for part in message.parts if isinstance(part, Text) and part.type == "text")
            if message.role != "tool" and not message.is_note:
                calls = [f"→ {call.name}" for call in message.calls]
                self._streams.err(f"{message.role}: {' '.join([clip(text, 500), *calls]).strip()}")
        if not self._run.transcript.messages:
            self._streams.err("The conversation is empty.")

    def _save(self, path: str | None = None) -> None:
        path = path or f"conversation-{self._journal.run_id}.json"
        if os.path.lexists(path) and path not in self._saved:
            self._streams.err(f"{path} exists already. Choose another name with /save PATH.", "red")
            return
        saved_conversation.save(self._run.transcript, path)
        self._saved.add(path)
        self._streams.err(f"Saved to {path}.")

    def _clear(self) -> None:
        self._run.transcript.clear_history()
        self._notes = []
        self._streams.err("The conversation is forgotten. Files are as they were.")

    def _verbose(self) -> None:
        self._progress.verbose = True
        self._streams.err("The next message will be traced.")
