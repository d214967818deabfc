"""When the work on a prompt may end: the check, then the proof, then the answer's form, then any doubt."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from corral.engine.messages import Call
from corral.engine.model import Flaw, Reply
from corral.engine.reviewer import Reviewer
from corral.engine.tools import Answer, ToolResult
from corral.errors import BlockedError, CheckFailedError, NeedsReviewError, NoAnswerError
from corral.journal.changes import file_changes, models_changes
from corral.journal.journal import Journal
from corral.sandbox.result import CommandResult
from corral.text.excerpt import first_few
from corral.verdict import claims, wording
from corral.verdict.check import Check
from corral.verdict.doubt import EDITING_TOOLS, Circumstances, Doubts
from corral.verdict.events import Checked
from corral.verdict.evidence import Evidence, Finding
from corral.verdict.proof import Proof
from corral.verdict.schema import AnswerSchema

MOST_SCHEMA_ERRORS = 3
EDIT_OR_DECLINE = (*EDITING_TOOLS, "finish")
"""The model may have shown code only as a warning, so `finish` leaves it a way out."""


@dataclass
class TaskReviewer(Reviewer):
    """For one prompt.

    Where a reply shows an edit or a call and does not make it, or its answer is in doubt, the next whole reply is
    required to call a tool. A model that has been made to, and still changes nothing, has had its last chance.
    """

    circumstances: Circumstances
    journal: Journal
    doubts: Doubts
    proof: Proof | None
    schema: AnswerSchema | None
    keep_to_budget: Callable[[], None]

    _changes_before_turn: int = 0
    _required_tools: Collection[str] = ()
    _last_reply_had_to_call: bool = False
    has_required_a_call: bool = False
    _shows_code: bool = False
    """Whether the latest reply has code in its text, which may be an edit that the model did not make."""
    _check_objected_at: int | None = None
    """How many changes had been made when the check's failure last went back to the model."""
    _failure_told: Checked | None = None
    _has_asked_for_proof: bool = False
    _schema_errors: int = 0

    def before_request(self) -> None:
        self.keep_to_budget()
        self._changes_before_turn = len(self.journal.made)

    def note_reply(self, reply: Reply) -> None:
        """Unless the check passes, a call must follow a reply that is cut off, or shows code and edits nothing."""
        calls = reply.message.calls
        self.has_required_a_call |= bool(self._required_tools)
        self._shows_code = self.circumstances.can_edit and self._has_code(reply.message.content)
        if not reply.flaw:
            self._last_reply_had_to_call = bool(self._required_tools)
            self._required_tools = ()
        if not self.proof:
            return
        current = self.proof.check.current
        if current and current.passed:
            return
        if current and self._shows_code:
            if reply.flaw or not calls:
                self._required_tools = EDIT_OR_DECLINE
            elif not any(call.name in EDITING_TOOLS for call in calls):
                self._required_tools = self.circumstances.tools  # It may be quoting code as it looks for the cause.
        elif reply.flaw is Flaw.CUT_OFF:
            self._required_tools = self._required_tools or self.circumstances.tools

    def required_tools(self) -> Collection[str]:
        return self._required_tools

    def note(self, call: Call, result: ToolResult) -> None:
        """Told of each call but `finish`, once it has been run."""
        self.doubts.note(call, result)
        if self.proof and isinstance(result.details, CommandResult):
            self.proof.check.note(result.details)

    def objection_to_turn(self, results: Sequence[ToolResult]) -> str | None:
        others = [result for result in results if not result.answer]
        if any(result.failed or not result.went_well for result in others):
            return wording.NOT_FINISHED.format(reason="another call of this reply needs your attention")
        if others and not file_changes(self.journal.made[self._changes_before_turn :]):
            return wording.NOT_FINISHED.format(reason="you had not seen what the other calls gave")
        answers = [result.answer for result in results if result.answer]
        if self.doubts.refutes(answers[-1]):
            return wording.NOT_FINISHED.format(reason=wording.FALSELY_CHANGED)
        return None

    def objection_to_answer(self, answer: Answer) -> str | None:
        if not answer.done:
            # With a schema, stdout is for JSON that fits it, so the reason goes with the error.
            reason = f" {answer.text}" if self.schema else ""
            raise BlockedError(f"The model says that it could not do the task.{reason}", answer.text)
        objection = self._objection_from_check(answer) or self._objection_from_schema(answer)
        if objection:
            return objection
        question = self.doubts.question(answer)
        if question:
            self._required_tools = self.circumstances.tools
        return question

    def is_done_at_a_limit(self, answer: str) -> bool:
        """Only if a change to the source has made the failing check pass, with the evidence that was asked for."""
        proof = self.proof
        if not (proof and proof.check.first) or proof.check.first.passed:
            return False
        if not proof.sides().source or not proof.check.run_if_stale().passed:
            return False
        if proof.must_prove and proof.attempt().shortfall:
            return False
        return not self.schema or self.schema.as_json(answer) is not None

    def _objection_from_check(self, answer: Answer) -> str | None:
        """Why the check or the proof does not let the work end. What a proof lacks goes back to the model once."""
        if not self.proof:
            return None
        check = self.proof.check
        finding = Finding()
        if check.run_if_stale().passed and self.proof.must_prove:
            finding = self.proof.attempt()
        if not check.run_if_stale().passed:  # It may have failed only now, at the end of the proof.
            return self._objection_to_failure(check, answer)
        if not finding.shortfall:
            return None
        is_revised = finding.evidence is Evidence.REVISED
        if not self._has_asked_for_proof:
            self._has_asked_for_proof = True
            template = wording.REVISED if is_revised else wording.NOT_PROVED
            return template.format(reason=finding.shortfall)
        if is_revised:
            raise NeedsReviewError(f"A test's expectation has changed, so review the work: {finding.shortfall}")
        raise CheckFailedError(f"The check passes, but there is no proof: {finding.shortfall}.")

    def _objection_to_failure(self, check: Check, answer: Answer) -> str:
        """What goes back to the model. The run ends here if it has done nothing since, and there is no more to ask."""
        demand = self._require_a_missing_call(answer)
        objected_at = self._check_objected_at
        is_idle = objected_at is not None and not models_changes(self.journal.made[objected_at:])
        failure = check.run_if_stale()
        report = failure.output
        if is_idle and (self._last_reply_had_to_call or not demand):
            raise CheckFailedError(f"The model has finished, but `{check.command}` {check.how_it_fails()}. {report}")
        self._check_objected_at = len(self.journal.made)
        is_news = failure is not (self._failure_told or check.first)
        self._failure_told = failure
        if demand and not is_news:  # The same failure again would read as if the code in the reply had been tried.
            return demand
        if check.needed_runner_changes:
            files = first_few(check.needed_runner_changes, 10)
            notes = [wording.CHECK_NEEDS_RUNNER_CHANGES.format(files=files, report=report)]
        else:
            notes = [wording.CHECK_FAILED.format(command=check.command, report=report)]
        if not models_changes(self.journal.changes):
            notes.append(wording.NOTHING_CHANGED)
            if answer.is_plain_text and self.circumstances.can_edit:  # It may have given the cause, and stopped there.
                self._required_tools = self._required_tools or self.circumstances.tools
        return "\n\n".join([*notes, demand]).rstrip()

    def _require_a_missing_call(self, answer: Answer) -> str:
        """If the answer only shows an edit or a call, the next reply must make it. Returns the words for that."""
        has_edited = models_changes(self.journal.made[self._changes_before_turn :])
        if self.circumstances.can_edit and not has_edited and (self._shows_code or self._has_code(answer.text)):
            self._required_tools = EDIT_OR_DECLINE
            return wording.EDIT_BY_CALL
        line = answer.is_plain_text and self.doubts.call_as_text(answer.text)
        if line:
            self._required_tools = self.circumstances.tools
            return wording.CALL_AS_TEXT.format(claim=line)
        return ""

    def _has_code(self, text: str) -> bool:
        return claims.shows_code(text, self.circumstances.tools)

    def _objection_from_schema(self, answer: Answer) -> str | None:
        if not self.schema:
            return None
        try:
            self.schema.value_of(answer.text)
        except ValueError as problem:
            self._schema_errors += 1
            if self._schema_errors >= MOST_SCHEMA_ERRORS:
                raise NoAnswerError(f"The model gave no answer that fits the schema: {problem}") from None
            return wording.DOES_NOT_FIT.format(problem=problem)
        return None
