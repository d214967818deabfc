"""One run: the workspace, the model, the check and the transcript, put together around the loop."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import cached_property, partial

from corral.briefing.instructions import Instructions
from corral.engine.events import Event, Shortened, Sink
from corral.engine.loop import Loop
from corral.engine.messages import Call
from corral.engine.model import Usage
from corral.engine.tools import ToolRegistry, ToolResult
from corral.errors import ConfigurationError, LimitError, Refusal
from corral.files.paths import resolve
from corral.files.repository import find_repository
from corral.journal.changes import work_changes
from corral.providers.connect import Connections
from corral.providers.retry import RetryingModel
from corral.sandbox.result import CommandResult
from corral.task.commit import check_can_commit
from corral.task.conclusion import conclude
from corral.task.cost import keep_to_budget, price
from corral.task.events import Started
from corral.task.last_test import runs_tests
from corral.task.opening_message import OpeningMessage, window_of
from corral.task.own_source import stop_importing_from
from corral.task.past_runs import find_run
from corral.task.result import Ending, Result
from corral.task.settings import Prompts, Settings, Tools
from corral.task.transcript import SavedTranscript, Transcript
from corral.verdict.check import Check
from corral.verdict.doubt import Circumstances, Doubts
from corral.verdict.events import Checked
from corral.verdict.evidence import Finding
from corral.verdict.proof import Proof
from corral.verdict.review import TaskReviewer
from corral.verdict.schema import AnswerSchema
from corral.workspace.opening import hold, open_workspace


class Run:
    def __init__(self, settings: Settings, prompts: Prompts, tools: Tools, emit: Sink, held: ExitStack) -> None:
        """The workspace stays locked for as long as `held` is open."""
        state = held.enter_context(hold(settings.workspace, emit))
        self.settings = settings
        self.prompts = prompts
        self._show = emit
        self._held = held
        self._toolbox = tools
        run_id = settings.resume and find_run(state, settings.resume)
        self._saved = SavedTranscript.read(state.run_folder(run_id)) if run_id else SavedTranscript()
        task = settings.task.over(self._saved.task)
        policy = settings.policy_for(task)
        mask = settings.mask()
        endpoints = settings.endpoints_for(task)
        for endpoint in endpoints if settings.max_cost else ():
            if price(endpoint, endpoint.model, Usage()) is None:
                raise ConfigurationError(f"--max-cost needs a price, and that of {endpoint.model} is not known.")
        if settings.commit:
            check_can_commit(find_repository(state.root))
        self._task = replace(task, model=endpoints[0].model)
        stop_importing_from(state.root)
        (connections := Connections()).prepare(endpoints[0])
        self.model = RetryingModel(endpoints, connections, self._emit, mask)
        self._window = window_of(self.model)
        limits = replace(settings.limits, characters=min(settings.limits.characters, self._window * 3 // 4))
        self.workspace = held.enter_context(
            open_workspace(state, policy, mask, limits, task.protect, run_id, settings.dry_run, task.check)
        )
        journal = self.workspace.journal
        self.transcript = Transcript(journal.folder, self._saved, self.workspace.seen, mask)
        self._proof: Proof | None = None
        if task.check:
            check = Check(task.check, settings.check_timeout, bool(task.protect), self.workspace, self._emit)
            self._proof = Proof(check, self.workspace, task.prove, self._saved.passed_before.get(task.check))
        self._reviewer: TaskReviewer | None = None
        self._has_reached_a_limit = False
        self._instructions = Instructions(self.workspace, settings.workspace)
        self._loops: list[Loop] = []
        self._parts: list[int] = []
        self._prompt = self._saved.prompt or ""
        self._last_test: CommandResult | None = None

    @cached_property
    def tools(self) -> ToolRegistry:
        self.model.connect()  # Both import pydantic, which two threads must not do at once.
        tools = self._toolbox.coding_tools(self.workspace)
        settings = self.settings
        if self._schema:
            tools.add(self._schema.finish)
        if settings.mcp:
            try:
                from corral.task.mcp_servers import mcp_tools
            except ImportError:
                raise ConfigurationError(
                    "--mcp needs the extra corral-agent[mcp]. In a clone: uv sync --extra mcp"
                ) from None
            read_only = self._task.read_only or settings.dry_run
            served = mcp_tools(settings.mcp, settings.keys, self.workspace.mask, self.workspace.limits, read_only)
            for tool in self._held.enter_context(served):
                tools.add(tool)
        return tools

    def announce(self, prompt: str | None) -> None:
        level = "unavailable"
        run_id = None if self.settings.dry_run else self.workspace.journal.run_id
        with suppress(Refusal):
            level = str(self.workspace.shell.sandbox.level)
        self._emit(Started(run_id, str(self.settings.workspace), self.model.endpoint.model, level, prompt))

    def work(
        self,
        prompt: str | None,
        notes: Sequence[str] = (),
        attachments: dict[str, bytes] | None = None,
        is_attended: bool = False,
    ) -> str:
        """Work on a prompt, or with None go on. Returns the answer; any other ending is an exception."""
        journal = self.workspace.journal
        is_first = not (self._saved.prompt or self._loops)
        if not self._loops and len(journal.parts) - 1 not in journal.standing:
            notes = [*notes, self.prompts.UNDONE]
        journal.go_on(as_new_part=not is_first and bool(prompt or self.settings.atomic))
        self._parts.append(len(journal.parts) - 1)
        self._prompt = prompt or self._prompt
        self.workspace.mask.let_write(prompt or "")
        self.transcript.write({"task": asdict(self._task), "prompt": prompt})

        opening = OpeningMessage(self._task, self.workspace, self.prompts, self._instructions, self._window, self._emit)
        checked = None
        if self._proof:
            checked = self._proof.start()
            self.transcript.write({"check": checked.command, "passed_before": self._proof.passed_before})
        if self.transcript.messages:
            parts = opening.later(prompt, notes, checked, attachments or {})
        else:
            names = self.workspace.files() if self._loops else self.workspace.files_at_start
            parts = opening.first(self._prompt, names, notes, checked, attachments or {})
        self._reviewer = reviewer = self._new_reviewer(is_attended)
        system = self.prompts.SYSTEM_PROMPT
        tools = self.tools.get_tool_definitions()
        loop = Loop(
            self.model,
            system,
            tools,
            self._dispatch,
            self.transcript,
            self._emit,
            reviewer,
            self.settings.max_iterations,
        )
        self._loops.append(loop)
        try:
            return loop.run(parts)
        except LimitError:
            self._has_reached_a_limit = True
            if reviewer.is_done_at_a_limit() and (not self._schema or self._as_json(loop.answer)):
                return loop.answer
            raise

    def conclude(self, ending: Ending, answered: bool) -> Result:
        """`answered` says that the answers have been shown already."""
        answer = None if answered or not self._loops else self._loops[-1].answer or None
        result = Result(
            ending,
            answer=self._as_json(answer or "") if self._schema else answer,
            answer_is_json=bool(self._schema),
            endpoint=self.model.endpoint,
            replies=[reply for loop in self._loops for reply in loop.replies],
            last_test=self._last_test,
            finding=self._proof.finding() if self._proof else Finding(),
        )
        result = conclude(
            result, self.settings, self._task, self.workspace, self.transcript, self._parts, self._commit_text(answer)
        )
        return replace(result, check=self._proof.check.current if self._proof else None)

    def _commit_text(self, answer: str | None) -> str:
        """An answer describes only its own prompt's work, and at a limit it is about what remains."""
        prompts = dict.fromkeys(filter(None, [self._saved.prompt, self._prompt]))
        if self._schema or self._has_reached_a_limit or not answer:
            return "\n\n".join(prompts)
        if len(prompts) > 1:
            return "\n\n".join([*prompts, answer])
        return f"{answer}\n\n{self._prompt}" if answer.lstrip().startswith("```") else answer

    def _new_reviewer(self, is_attended: bool) -> TaskReviewer:
        settings = self.settings
        circumstances = Circumstances(
            task=self._prompt,
            tools=tuple(tool["name"] for tool in self.tools.get_tool_definitions()),
            has_check=bool(self._proof),
            can_edit=not self._task.read_only,
            doubts_claims=not (self._task.read_only or is_attended or self._schema),
            reaches_outside=bool(settings.policy.writable or settings.mcp or not settings.policy.sandboxed),
        )
        journal = self.workspace.journal
        doubts = Doubts(circumstances, journal, self.transcript, self.prompts)
        budget = partial(keep_to_budget, settings.token_budget, settings.max_cost, self.model.endpoint)
        return TaskReviewer(circumstances, journal, doubts, self._proof, self._schema, self.prompts, budget)

    @cached_property
    def _schema(self) -> AnswerSchema | None:
        return AnswerSchema(self._task.schema) if self._task.schema else None

    def _as_json(self, answer: str) -> str | None:
        """An answer that does not fit the schema is never shown."""
        with suppress(ValueError):
            return json.dumps(self._schema.value_of(answer), ensure_ascii=False) if self._schema else None
        return None

    def _dispatch(self, call: Call) -> ToolResult:
        journal = self.workspace.journal
        known = len(self.workspace.journal.made)
        result = self._toolbox.call_function(self.tools, call)
        touched = [change.path for change in work_changes(journal.made[known:])]
        if isinstance(done := result.details, CommandResult) and runs_tests(done.command):
            self._last_test = done
        if self._reviewer and call.name != "finish":
            self._reviewer.note(call, result)
        if instructions := self._instructions.for_files([*touched, *self._named_in(call)]):
            result = replace(result, content="\n\n".join([result.content, *instructions]), went_well=False)
        return replace(result, content=self.workspace.mask(result.content))

    def _named_in(self, call: Call) -> list[str]:
        with suppress(Refusal):
            if isinstance(given := call.args_for_history.get("file_path"), str):
                return [self.workspace.name(resolve(self.workspace.root, given))]
        return []

    def _emit(self, event: Event) -> None:
        if isinstance(event, Checked):
            self._last_test = event.details
        elif isinstance(event, Shortened):
            self.transcript.forget_files()
            self._instructions.forget_nested()
        self._show(event)
