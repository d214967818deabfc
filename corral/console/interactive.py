"""Interactive mode: the same run, given one message after another."""

import os
import re
import signal
from collections.abc import Callable, Sequence

from corral.console.output import Output
from corral.console.streams import style_of
from corral.console.summary import describe_changes, describe_totals
from corral.engine import saved_conversation
from corral.engine.events import Called, Calling, Event, Replied
from corral.engine.model import ABOUT_CONTENT
from corral.errors import AgentError, BlockedError, ConfigurationError, IterationLimitError, ServiceError
from corral.journal.changes import Change, net
from corral.library.builtin_tools import register_builtin_tools
from corral.task.changed import Changed
from corral.task.opening_message import REDONE, UNDONE
from corral.task.options import Options
from corral.task.past_runs import bring_back, patch_of, take_back
from corral.task.result import Result
from corral.task.run import Run
from corral.task.settings import Settings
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
These need their slash:
  /model ID    go on with another model
  /cost        show the requests, tokens and cost so far
  /allow network, /allow host HOST[:PORT], /allow read PATH, /allow write PATH
Ctrl-C stops the message in progress."""
COMMAND = re.compile(r"/([^\s/]*)(?:\s+(.*))?", re.DOTALL)
"""A path such as /usr/bin is none."""
GRANT = re.compile(r"(network)|(host|read|write)\s+(.+)")
ALLOWED = "[The user now allows this: {grant}]"
MOST_LINES = 60
LINE_WIDTH = 200
"""Of a diff that is shown as it comes."""


class Conversation:
    def __init__(self, run: Run, output: Output, load_settings: Callable[[Options], Settings]) -> None:
        self._run = run
        self._output = output
        self._load_settings = load_settings
        self._streams = output.streams
        self._say = output.streams.err
        self._progress = output.progress
        self._journal = run.workspace.journal
        self._notes: list[str] = []
        """What the model is to be told with the next message."""
        self._saved_paths: set[str] = set()
        self._remark = ""
        self._changes_before_the_call = 0
        output.follower = self._follow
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
            case _ if command := COMMAND.fullmatch(line):
                self._handle_command(command[1].lower(), command[2] or "")
            case _ if line:
                self._send(line)

    def _handle_command(self, word: str, argument: str) -> None:
        run = self._run
        if word == "model":
            if argument:
                run.use_model(argument)
            self._say(f"The model is {run.model.name}.")
        elif word == "cost":
            self._say(describe_totals(run.model.endpoint, run.replies, self._output.seconds, in_full=True))
        elif word == "allow":
            self._allow(argument)
        else:
            self._say(f"There is no command {clip(f'/{word} {argument}'.strip(), 60)}. Try help.", "red")

    def _allow(self, grant: str) -> None:
        match = GRANT.fullmatch(grant)
        if not match:
            raise ConfigurationError("Say /allow network, /allow host HOST, /allow read PATH or /allow write PATH.")
        network, kind, subject = match.groups()
        values = {"allow_network": True} if network else {f"allow_{kind}": subject.strip("'\"")}
        settings = self._load_settings(self._run.settings.options.with_values(values))
        if kind == "write" and settings.grants.writable == self._run.settings.grants.writable:
            raise ConfigurationError(
                "That changes nothing: /allow write is for a folder outside the workspace, or .git."
            )
        self._run.use_grants_of(settings)
        self._output.options = settings.options
        self._notes.append(ALLOWED.format(grant=grant))
        self._say(f"Allowed from now on: {grant}")

    def _follow(self, event: Event) -> None:
        """Show what the model says beside its calls, and what each call changes."""
        match event:
            case Replied(text=text):
                self._remark = text
            case Calling():
                if self._remark.strip():
                    self._streams.markdown(self._remark)
                self._remark = ""
                self._changes_before_the_call = len(self._journal.made)
            case Called():
                self._show_start_of_patch(self._journal.made[self._changes_before_the_call :])

    def _show_start_of_patch(self, changes: Sequence[Change]) -> None:
        """Nobody asked for it, so it is masked, and a binary file has only its heading."""
        pieces = patch_of(self._journal, changes, self._run.settings.workspace)
        texts = (self._run.workspace.mask(piece.decode(errors="replace")) for piece in pieces)
        lines = (line for text in texts for line in text.split("\n") if line.startswith(("diff ", "@@", "+", "-", " ")))
        for number, line in enumerate(lines):
            if number == MOST_LINES:
                self._say("… Say diff for the rest.", "dim")
                break
            self._say(clip(line, LINE_WIDTH), style_of(line))

    def _send(self, message: str) -> None:
        notes = self._notes
        self._notes = []
        history = list(self._run.transcript.messages)
        replies = len(self._run.replies)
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
        except ServiceError as error:
            if error.status in ABOUT_CONTENT and len(self._run.replies) == replies:
                self._run.transcript.rewrite_changes(history)  # Every later message would be refused with it.
                self._notes = notes
                self._say("That message was refused, and is forgotten.", "yellow")
            raise
        finally:
            self._streams.stop_spinner()
            self._progress.verbose = self._output.options.verbose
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
