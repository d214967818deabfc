"""Compare an answer with what the run did. A doubt leads to one question, which the model answers with `finish`."""

from dataclasses import dataclass

from corral.engine.memory import Memory
from corral.engine.messages import Call
from corral.engine.tools import Answer, ToolResult
from corral.errors import NoAnswerError
from corral.journal.changes import models_changes
from corral.journal.journal import Journal
from corral.sandbox.hints import REFUSED
from corral.sandbox.result import CommandResult
from corral.verdict import claims, wording

EDITING_TOOLS = ("edit_file", "write_file")


@dataclass(frozen=True)
class Circumstances:
    task: str
    tools: tuple[str, ...]
    has_check: bool
    can_edit: bool
    doubts_claims: bool
    """Not in a run that is read-only or has a schema, nor when a person is there to judge."""
    reaches_outside: bool
    """Whether a command or an MCP tool can make changes that the journal does not see."""


class Doubts:
    """For one prompt."""

    def __init__(self, circumstances: Circumstances, journal: Journal, history: Memory) -> None:
        self._circumstances = circumstances
        self._journal = journal
        self._history = history
        self._changes_at_start = len(journal.made)
        self._has_tried_a_change = False
        self._last_command: CommandResult | None = None
        self._has_asked = False
        self._needs_finish = False
        """Whether the doubt that was asked about is one that more text cannot settle."""

    def note(self, call: Call, result: ToolResult) -> None:
        """The model has gone back to work, so its next answer is judged afresh."""
        self._has_asked = False
        self._needs_finish = False
        if call.name in EDITING_TOOLS:
            self._has_tried_a_change = True
        command = result.details
        if isinstance(command, CommandResult):
            self._last_command = command
            was_refused = command.notes and REFUSED.search(command.output)
            if was_refused or command.rewrote_protected_file:
                self._has_tried_a_change = True

    def question(self, answer: Answer) -> str | None:
        """What to ask the model, or None if the answer stands."""
        if self._needs_finish and answer.is_plain_text:
            raise NoAnswerError("The answer was in doubt. Asked to settle that with finish, the model gave more text.")
        self._needs_finish = False
        if self._has_asked or answer.changed is not None:
            return None
        doubt = self._doubt_from_wording(answer)
        self._needs_finish = doubt is not None
        if not doubt and answer.is_plain_text:
            doubt = self._doubt_from_facts()
        if not doubt:
            return None
        self._has_asked = True
        return wording.QUESTION.format(doubt=doubt)

    def refutes(self, answer: Answer) -> bool:
        """Whether `finish` claims a change that cannot have been made. That counts as a try, if plain text follows."""
        if answer.done and answer.changed and not self._may_have_changed_something:
            self._has_tried_a_change = True
            return True
        return False

    @property
    def _may_have_changed_something(self) -> bool:
        """In the whole run: the answer to a follow-up may well describe the work on an earlier prompt."""
        may_be_unseen = self._circumstances.reaches_outside and self._has_run_something
        return may_be_unseen or bool(models_changes(self._journal.changes))

    def call_as_text(self, text: str) -> str | None:
        """A line that reads like a call, unless the text only quotes it from what the model was shown."""
        shown = [message.content for message in self._history.messages if message.role != "assistant"]
        for line in claims.lines_like_calls(text, self._circumstances.tools):
            claim = line[:200]
            own_words = wording.CALL_AS_TEXT.format(claim=claim)
            is_quoted = any(line in content.replace(own_words, "") for content in shown)
            if claims.opens_with_call(text, line) or not is_quoted:
                return claim
        return None

    @property
    def _has_run_something(self) -> bool:
        calls = (call for message in self._history.messages for call in message.calls)
        return any(call.name.startswith(("run_", "mcp__")) for call in calls)

    def _doubt_from_wording(self, answer: Answer) -> str | None:
        circumstances = self._circumstances
        line = answer.is_plain_text and self.call_as_text(answer.text)
        if line:
            return wording.CALL_AS_TEXT.format(claim=line)
        if not circumstances.doubts_claims:
            return None
        claim = claims.claim_of_a_change(answer.text, circumstances.task)
        if claim and not self._may_have_changed_something:
            return wording.CLAIMS_A_CHANGE.format(claim=claim)
        claim = claims.claim_of_tests(answer.text, circumstances.task)
        if claim and not (circumstances.has_check or self._has_run_something):
            return wording.CLAIMS_TESTS.format(claim=claim)
        claim = claims.announcement(answer.text)
        if claim and answer.is_plain_text:
            return wording.ONLY_ANNOUNCES.format(claim=claim)
        return None

    def _doubt_from_facts(self) -> str | None:
        if not models_changes(self._journal.made[self._changes_at_start :]):
            return wording.NO_CHANGE_STANDS if self._has_tried_a_change else None
        if self._last_command and not self._last_command.went_well:
            return wording.LAST_COMMAND_FAILED.format(ending=self._last_command.ending)
        return None
