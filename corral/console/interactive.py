"""Interactive mode: the same run, given one message after another."""

import os
import re
import signal

from corral.console.output import Output
from corral.console.summary import describe_changes
from corral.engine import saved_conversation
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
        self._say = output.streams.err
        self._progress = output.progress
        self._always_verbose = output.progress.verbose
        self._journal = run.workspace.journal
        self._notes: list[str] = []
        """What the model is to be told with the next message."""
        self._saved_paths: set[str] = set()
        register_builtin_tools(run.tools, run.workspace.create)

    def hold(self) -> None:
        from prompt_toolkit import PromptSession

        reader = PromptSession[str]("> ")
        self._say(f"Corral in {self._run.settings.workspace}, with {self._run.model.endpoint.model}. Try help.", "dim")
        while True:
            try:
                self._handle(reader.prompt().strip())
            except EOFError:
                return
            except KeyboardInterrupt:
                continue
            except Interrupted as interruption:
                if interruption.number != signal.SIGINT:
                    raise
                self._say("Stopped. The conversation is kept.", "yellow")
            except (AgentError, OutOfTime) as error:
                self._say(str(error), "red")

    def _handle(self, line: str) -> None:
        save_as = re.fullmatch(r"/save +(.+)|save +(\S+\.json)", line)
        match line.lower().removeprefix("/"):
            case "quit" | "exit":
                raise EOFError  # As Ctrl-D does.
            case "undo":
                self._undo()
            case "redo":
                self._redo()
            case "diff":
                self._diff()
            case "history":
                self._history()
            case "clear":
                self._run.transcript.clear_history()
                self._notes = []
                self._say("The conversation is forgotten. Files are as they were.")
            case "verbose":
                self._progress.verbose = True
                self._say("The next message will be traced.")
            case "help":
                self._say(HELP)
            case "save":
                self._save(f"conversation-{self._journal.run_id}.json")
            case _ if save_as:
                self._save(os.path.expanduser(save_as[1] or save_as[2]))
            case _ if re.fullmatch(r"/\w+", line):
                self._say(f"There is no command {line}. Try help.", "red")
            case _ if line:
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
                self._say(line)

    def _undo(self) -> None:
        parts_with_changes = [part for part in self._journal.standing if net(self._journal.parts[part])]
        if parts_with_changes:
            self._report(take_back(self._journal, self._run.workspace.kinds, parts_with_changes[-1:]), UNDONE)
        else:
            self._say("There is nothing to undo.")

    def _redo(self) -> None:
        if self._journal.undos:
            self._report(bring_back(self._journal, self._run.workspace.kinds), REDONE)
        else:
            self._say("There is nothing to redo.")

    def _report(self, result: Result, note: str) -> None:
        if result.remark:
            self._notes.append(note)
        self._say("\n".join(filter(None, [result.remark, result.ending.error])))

    def _diff(self) -> None:
        self._streams.patch(patch_of(self._journal, self._journal.changes, self._run.settings.workspace))
        if not net(self._journal.changes):
            self._say("Nothing has changed.")

    def _history(self) -> None:
        messages = self._run.transcript.messages
        if not messages:
            self._say("The conversation is empty.")
        for message in messages:
            if message.role != "tool" and not message.is_note:
                text = " ".join(part.text for part in message.parts if part.type == "text")
                calls = [f"→ {call.name}" for call in message.calls]
                self._say(f"{message.role}: {' '.join([clip(text, 500), *calls]).strip()}")

    def _save(self, path: str) -> None:
        if os.path.lexists(path) and path not in self._saved_paths:
            self._say(f"{path} exists already. Choose another name with /save PATH.", "red")
            return
        saved_conversation.save(self._run.transcript, path)
        self._saved_paths.add(path)
        self._say(f"Saved to {path}.")
