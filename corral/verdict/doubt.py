"""Hold an answer against what the run did. A doubt leads to one question, which the model answers with `finish`."""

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
    """Not in a run that is read-only, nor when a person is there to judge."""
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
        self._has_tried_a_change |= call.name in EDITING_TOOLS
        if isinstance(command := result.details, CommandResult):
            self._last_command = command
            was_refused = bool(command.notes and REFUSED.search(command.output))
            self._has_tried_a_change |= command.rewrote_protected_file or was_refused

    def question(self, answer: Answer) -> str | None:
        """What to ask the model, or None if the answer stands."""
        if self._needs_finish and answer.is_plain_text:
            raise NoAnswerError("The answer was in doubt. Asked to settle that with finish, the model gave more text.")
        self._needs_finish = False
        if self._has_asked or answer.changed is not None:
            return None
        doubt = self._from_wording(answer)
        self._needs_finish = doubt is not None
        if not doubt and answer.is_plain_text:
            doubt = self._from_facts()
        if not doubt:
            return None
        self._has_asked = True
        return wording.QUESTION.format(doubt=doubt)

    def refutes(self, answer: Answer) -> bool:
        """Whether `finish` claims a change that cannot have been made. That counts as a try, if plain text follows."""
        is_false = bool(answer.done and answer.changed) and not self._may_have_changed_something
        if is_false:
            self._has_tried_a_change = True
        return is_false

    @property
    def _may_have_changed_something(self) -> bool:
        is_out_of_sight = self._circumstances.reaches_outside and self._has_run_something
        return is_out_of_sight or bool(models_changes(self._journal.changes))

    def unrun_call(self, text: str) -> str | None:
        """A line that reads like a call, unless the text only quotes it from what the model was shown."""
        shown = [message.content for message in self._history.messages if message.role != "assistant"]
        for line in claims.lines_like_calls(text, self._circumstances.tools):
            if claims.starts_with(text, line) or not any(line in content for content in shown):
                return line[:200]
        return None

    @property
    def _has_run_something(self) -> bool:
        calls = (call for message in self._history.messages for call in message.calls)
        return any(call.name.startswith(("run_", "mcp__")) for call in calls)

    def _from_wording(self, answer: Answer) -> str | None:
        task = self._circumstances.task
        if answer.is_plain_text and (line := self.unrun_call(answer.text)):
            return wording.CALL_AS_TEXT.format(claim=line)
        if not self._circumstances.doubts_claims:
            return None
        if not self._may_have_changed_something and (claim := claims.claim_of_a_change(answer.text, task)):
            return wording.CLAIMS_A_CHANGE.format(claim=claim)
        has_tested = self._circumstances.has_check or self._has_run_something
        if not has_tested and (claim := claims.claim_of_tests(answer.text, task)):
            return wording.CLAIMS_TESTS.format(claim=claim)
        if answer.is_plain_text and (claim := claims.announcement(answer.text)):
            return wording.ONLY_ANNOUNCES.format(claim=claim)
        return None

    def _from_facts(self) -> str | None:
        if not models_changes(self._journal.made[self._changes_at_start :]):
            return wording.NO_CHANGE_STANDS if self._has_tried_a_change else None
        if self._last_command and not self._last_command.went_well:
            return wording.LAST_COMMAND_FAILED.format(ending=self._last_command.ending)
        return None
