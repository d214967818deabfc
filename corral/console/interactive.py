"""Interactive mode: the same run, given one message after another."""

import os
import re
import signal
from collections.abc import Callable

from corral.console.output import Output
from corral.console.summary import describe_changes
from corral.engine import saved_conversation
from corral.engine.messages import Text
from corral.errors import AgentError, IterationLimitError
from corral.library.builtin_tools import register_builtin_tools
from corral.task.past_runs import take_back
from corral.task.run import Run
from corral.task.signals import Interrupted, OutOfTime, time_limit
from corral.text.excerpt import clip

HELP = """\
Type a task or a question. These words, with or without a slash, are commands:
  undo      take back the files that the latest message changed
  history   show the conversation
  save      save the conversation as JSON (/save PATH chooses where)
  clear     forget the conversation
  verbose   trace the next message
  help      show this
  quit      leave, as Ctrl-D does
Ctrl-C stops the message in progress."""


class Conversation:
    def __init__(self, run: Run, output: Output) -> None:
        self._run, self._streams, self._progress = run, output.streams, output.progress
        self._always_verbose = output.progress.verbose
        self._marks: list[int] = []
        """Where each message's changes start in the journal."""
        self._notes: list[str] = []
        self._saved: set[str] = set()
        register_builtin_tools(run.tools, run.workspace.create)

    def hold(self) -> None:
        from prompt_toolkit import PromptSession

        reader: PromptSession[str] = PromptSession("> ")
        self._streams.err(
            f"Corral in {self._run.settings.workspace}, with {self._run.endpoint.model}. Try help.", "dim"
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
        start = len(self._run.workspace.journal.changes)
        self._marks.append(start)
        notes, self._notes = self._notes, []
        try:
            with time_limit(self._run.settings.time_limit):
                answer = self._run.work(message, notes)
            self._streams.markdown(answer)
        except IterationLimitError as limit:
            self._streams.markdown(limit.account)
            raise
        finally:
            self._streams.stop_spinner()
            self._progress.verbose = self._always_verbose
            for line in describe_changes(self._run.changes(start)):
                self._streams.err(line)

    def _undo(self) -> None:
        journal = self._run.workspace.journal
        marks = [mark for mark in self._marks if mark < len(journal.changes)]
        if not marks:
            self._streams.err("There is nothing to undo.")
            return
        result = take_back(journal, max(marks))
        self._marks = [mark for mark in marks if mark <= len(journal.changes)]
        self._notes = [self._run.prompts.UNDONE]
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
        path = path or f"conversation-{self._run.workspace.journal.run_id}.json"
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
