"""When a coding task may end: the exit code rests on what is decided here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from corral.engine.loop import Reviewer
from corral.engine.memory import Memory
from corral.engine.messages import Call, Message, Text
from corral.engine.model import Flaw, Reply
from corral.engine.tools import Answer, ToolResult
from corral.errors import BlockedError, LimitError, NoAnswerError, Refusal
from corral.journal.changes import file_changes, net
from corral.journal.journal import Journal
from corral.providers.endpoint import Endpoint
from corral.task import claims
from corral.task.check import Check
from corral.task.cost import cost_usd
from corral.task.schema import AnswerSchema
from corral.task.settings import Prompts, Settings
from corral.task.written_code import edits_in
from corral.text.page import read_page
from corral.workspace.kinds import is_test
from corral.workspace.workspace import Workspace

MOST_MISFITS = 3
LARGEST_REWRITTEN = 100_000


@dataclass
class TaskReviewer(Reviewer):
    """For one prompt."""

    _task: str
    _settings: Settings
    _prompts: Prompts
    _endpoint: Endpoint
    _workspace: Workspace
    _transcript: Memory
    _check: Check | None
    _schema: AnswerSchema | None

    _changes_before_turn: int = 0
    _misfits: int = 0
    _corrected_at: int | None = None
    """How many calls had been made when an answer last went back as untrue."""

    @property
    def _journal(self) -> Journal:
        return self._workspace.journal

    def before_request(self, replies: Sequence[Reply]) -> None:
        self._changes_before_turn = len(self._journal.made)
        budget, most = self._settings.token_budget, self._settings.max_cost
        if budget and (spent := sum(reply.usage.total_tokens for reply in replies)) >= budget:
            raise LimitError(f"Stopped at the token budget: {spent} of {budget} are spent.")
        if most and any(not (reply.flaw or reply.usage.total_tokens) for reply in replies):
            raise LimitError("Stopped, because the server reports no tokens and so --max-cost cannot be kept.")
        if most and (cost := cost_usd(self._endpoint, replies) or 0) >= most:
            raise LimitError(f"Stopped at the limit on cost: ${cost:.4f} of ${most:g} are spent.")

    def as_meant(self, reply: Reply) -> Reply:
        """While the check fails, code in a local model's reply is its attempt, which the check will judge."""
        text, calls = reply.message.content, reply.message.calls
        is_failing = self._check and self._check.current and not self._check.current.passed
        may_edit = self._endpoint.is_local and not self._settings.task.read_only
        has_edits = any(call.name in ("edit_file", "write_file") for call in calls)
        if not (is_failing and may_edit) or has_edits or reply.flaw not in (None, Flaw.CUT_OFF):
            return reply
        if not (edits := edits_in(text, self._source_shown())):
            return reply
        rest = calls or ([] if self._schema else [Call("finish", {"answer": text.partition("\n")[0]})])
        return replace(reply, flaw=None, message=Message("assistant", (Text(text), *edits, *rest)))

    def _source_shown(self) -> dict[str, str]:
        workspace = self._workspace
        shown: dict[str, str] = {}
        for name in filter(lambda name: not is_test(name), workspace.seen.whole):
            with suppress(OSError, Refusal):
                page = read_page(workspace.read(workspace.file(name)), 1, None, LARGEST_REWRITTEN)
                shown |= {} if page.more else {name: page.text}
        return shown

    def of_turn(self, results: Sequence[ToolResult]) -> str | None:
        others = [result for result in results if not result.answer]
        if any(result.failed or not result.went_well for result in others):
            return self._prompts.NOT_FINISHED.format(reason="another call of this reply needs your attention")
        if others and not file_changes(self._journal.made[self._changes_before_turn :]):
            return self._prompts.NOT_FINISHED.format(reason="you had not seen what the other calls gave")
        return None

    def of_answer(self, answer: Answer) -> str | None:
        if not answer.done:
            # With a schema, stdout is for JSON that fits it, so the reason goes with the error.
            reason = f" {answer.text}" if self._schema else ""
            raise BlockedError(f"The model says that it could not do the task.{reason}", answer.text)
        if self._check and (objection := self._check.review()):
            return objection
        return self._misfit(self._schema, answer.text) if self._schema else self._untruth(answer.text)

    def _misfit(self, schema: AnswerSchema, text: str) -> str | None:
        try:
            schema.value_of(text)
        except ValueError as problem:
            self._misfits += 1
            if self._misfits >= MOST_MISFITS:
                raise NoAnswerError(f"The model gave no answer that fits the schema: {problem}") from None
            return self._prompts.MISFIT.format(problem=problem)
        return None

    def _untruth(self, text: str) -> str | None:
        calls = [call.name for message in self._transcript.messages for call in message.calls if call.name != "finish"]
        has_run_something = any(name.startswith(("run_", "mcp__")) for name in calls)
        reaches_outside = self._settings.policy.writable or self._settings.mcp or not self._settings.policy.sandboxed
        has_changed = net(self._journal.changes) or (reaches_outside and has_run_something)
        if not has_changed and (claim := claims.claim_of_a_change(text, self._task)):
            objection = self._prompts.FALSE_CLAIM.format(claim=claim, fact="no file has changed")
        elif not (self._check or has_run_something) and (claim := claims.claim_of_tests(text, self._task)):
            objection = self._prompts.FALSE_CLAIM.format(claim=claim, fact="no command has been run")
        elif claim := claims.announcement(text):
            objection = self._prompts.ONLY_ANNOUNCED.format(claim=claim)
        else:
            return None
        if self._corrected_at == len(calls):
            raise NoAnswerError(f'The model keeps saying what the run does not bear out: "{claim}"')
        self._corrected_at = len(calls)
        return objection
