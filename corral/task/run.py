"""One run: the model, the workspace, the check and the transcript, put together around the loop."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import cached_property

from corral.briefing.instructions import Instructions
from corral.engine.events import Event, Notice, Shortened, Sink
from corral.engine.loop import Loop
from corral.engine.model import Reply
from corral.engine.tools import ToolRegistry
from corral.errors import ConfigurationError, LimitError, Refusal
from corral.files.repository import find_repository
from corral.providers.connect import Connections
from corral.providers.retry import RetryingModel
from corral.task.commit import check_can_commit
from corral.task.commit_message import commit_text
from corral.task.conclusion import conclude
from corral.task.cost import Budget
from corral.task.ending import Ending
from corral.task.events import Started
from corral.task.last_test import LastTest
from corral.task.opening_message import UNDONE, OpeningMessage, window_of
from corral.task.own_source import holds_own_source, stop_importing_from
from corral.task.past_runs import find_run
from corral.task.result import TaskResult
from corral.task.settings import Settings
from corral.task.tools import Dispatcher, add_mcp_tools
from corral.task.transcript import SavedTranscript, Transcript
from corral.verdict.check import Check
from corral.verdict.doubt import Circumstances, Doubts
from corral.verdict.events import Checked
from corral.verdict.evidence import Finding
from corral.verdict.proof import Proof
from corral.verdict.review import TaskReviewer
from corral.verdict.schema import AnswerSchema
from corral.workspace.opening import hold, open_workspace, widen

NAMES_A_FLAG = re.compile(r" --[a-z]")


class Run:
    def __init__(self, settings: Settings, emit: Sink, held: ExitStack) -> None:
        """The workspace stays locked for as long as `held` is open."""
        self.settings = settings
        self._show = emit
        self._held = held
        options = settings.options
        state = held.enter_context(hold(settings.workspace, emit))

        # The task, which a resumed run takes from its record. What cannot work is refused before any request.
        run_id = find_run(state, options.resume) if options.resume else None
        self._saved = SavedTranscript.read(state.run_folder(run_id)) if run_id else SavedTranscript()
        task = settings.task.over(
            {name: value for name, value in self._saved.task.items() if name not in options.switched_off}
        )
        grants = settings.grants_for(task)
        endpoints = settings.endpoints_for(task)
        self._task = replace(task, model=endpoints[0].model)
        self._budget = Budget(options.token_budget, options.max_cost, endpoints)
        if options.commit:
            check_can_commit(find_repository(state.root))
        stop_importing_from(state.root)

        # The model. Its SDK loads while the workspace is opened.
        mask = settings.mask()
        connections = Connections()
        connections.prepare(endpoints[0])
        if holds_own_source(state.root):  # A fallback's provider is imported before the model can change it.
            for endpoint in endpoints[1:]:
                connections(endpoint)
        self.model = RetryingModel(endpoints, connections, self._emit, mask)

        limits = settings.limits.for_window(window_of(self.model))
        self.workspace = held.enter_context(
            open_workspace(
                state, grants, mask, limits, task.protect, run_id, options.dry_run, task.check, settings.typed_globs
            )
        )
        self.transcript = Transcript(self.workspace, self._saved)
        self._instructions = Instructions(self.workspace)

        self._proof: Proof | None = None
        if task.check:
            guards_runner = bool(task.protect)
            check = Check(task.check, settings.check_timeout, guards_runner, self.workspace, self._emit)
            self._proof = Proof(check, self.workspace, task.prove, self._saved.passed_before.get(task.check))
        self._last_test = LastTest()
        self._mcp_instructions = ""

        # What this invocation has done: a loop and a part of the journal for each prompt.
        self._loops: list[Loop] = []
        self._parts: list[int] = []
        self._prompt = self._saved.prompt or ""
        self._has_reached_a_limit = False

    @cached_property
    def tools(self) -> ToolRegistry:
        self.model.connect()  # Both import pydantic, which two threads must not do at once.
        tools = self.settings.agent.coding_tools(self.workspace)
        if self._schema:
            tools.add(self._schema.finish)
        self._mcp_instructions = add_mcp_tools(tools, self.settings, self._task, self.workspace, self._held)
        return tools

    @property
    def replies(self) -> list[Reply]:
        return [reply for loop in self._loops for reply in loop.replies]

    def use_model(self, name: str) -> None:
        """For the prompts that are still to come. What cannot work changes nothing."""
        task = replace(self._task, model=name)
        endpoints = self.settings.endpoints_for(task)
        if holds_own_source(self.settings.workspace) and endpoints[0].provider is not self.model.endpoint.provider:
            raise ConfigurationError("Another provider cannot be loaded from source that the model may have changed.")
        self._budget = Budget(self.settings.options.token_budget, self.settings.options.max_cost, endpoints)
        self._task = task
        self.model.use(endpoints)

    def use_grants_of(self, settings: Settings) -> None:
        widen(self.workspace, settings.grants_for(self._task))
        self.settings = settings

    def announce(self, prompt: str | None) -> None:
        run_id = None if self.settings.options.dry_run else self.workspace.journal.run_id
        level = "unavailable"
        with suppress(Refusal):
            level = self.workspace.shell.sandbox.level
        self._emit(Started(run_id, str(self.settings.workspace), self.model.endpoint.model, level, prompt))

    def work(self, prompt: str | None, attachments: Mapping[str, bytes], notes: Sequence[str] = ()) -> str:
        """Work on a prompt, or with None go on. Returns the answer; any other ending is an exception."""
        journal = self.workspace.journal
        if not self._loops and journal.last_part_is_undone:
            notes = [*notes, UNDONE]
        self._record_prompt(prompt)
        checked = self._run_first_check()
        opening = OpeningMessage(self._task, self.workspace, self._instructions, window_of(self.model), self._emit)
        if self.transcript.messages:
            message = opening.later(prompt, self.transcript.messages, notes, checked, attachments)
        else:
            names = self.workspace.files() if self._loops else self.workspace.files_at_start
            message = opening.first(self._prompt, names, notes, checked, attachments)

        agent = self.settings.agent
        reviewer = self._new_reviewer()
        definitions = self.tools.get_tool_definitions()
        loop = Loop(
            self.model,
            agent.system_prompt + self._mcp_instructions,
            definitions,
            Dispatcher(agent, self.tools, self.workspace, self._instructions, reviewer).dispatch,
            self.transcript,
            self._emit,
            reviewer,
            self.settings.max_iterations,
        )
        self._loops.append(loop)
        try:
            return loop.run(message)
        except LimitError:
            self._has_reached_a_limit = True
            if reviewer.is_done_at_a_limit(loop.answer):
                return loop.answer
            raise

    def conclude(self, ending: Ending) -> TaskResult:
        # A person at the terminal has seen each answer already.
        answer = self._loops[-1].answer if self._loops and not self.settings.options.is_interactive else ""
        result = TaskResult(
            ending,
            answer=self._schema.as_json(answer) if self._schema else answer or None,
            answer_is_json=bool(self._schema),
            endpoint=self.model.endpoint,
            replies=self.replies,
            last_test=self._last_test.result,
            finding=self._proof.finding() if self._proof else Finding(),
        )
        # At a limit, an answer is about what remains to be done.
        account = "" if self._schema or self._has_reached_a_limit else answer
        text = commit_text(self._saved.prompt, self._prompt, account)
        result = conclude(result, self.settings, self.workspace, self.transcript, self._parts, text)
        return replace(result, check=self._proof.check.current if self._proof else None)

    def _record_prompt(self, prompt: str | None) -> None:
        journal = self.workspace.journal
        is_follow_up = bool(self._saved.prompt or self._loops)
        # --atomic takes back only this invocation, so that needs a part of its own even with no new prompt.
        journal.go_on(as_new_part=is_follow_up and (bool(prompt) or self.settings.options.atomic))
        self._parts.append(len(journal.parts) - 1)
        self._prompt = prompt or self._prompt
        self.workspace.mask.let_write(prompt or "")
        self.transcript.write({"task": asdict(self._task), "prompt": prompt})

    def _run_first_check(self) -> Checked | None:
        if not self._proof:
            return None
        checked = self._proof.start()
        remedies = [note for note in checked.details.notes if NAMES_A_FLAG.search(note)]
        if remedies and not checked.passed:
            self._emit(Notice("\n".join(["The check fails, and the sandbox may be why:", *remedies])))
        self.transcript.write({"check": checked.command, "passed_before": self._proof.passed_before})
        return checked

    def _new_reviewer(self) -> TaskReviewer:
        settings = self.settings
        circumstances = Circumstances(
            task=self._prompt,
            tools=tuple(tool["name"] for tool in self.tools.get_tool_definitions()),
            has_check=bool(self._proof),
            can_edit=not self._task.read_only,
            doubts_claims=not (self._task.read_only or settings.options.is_interactive or self._schema),
            reaches_outside=bool(settings.grants.writable or settings.mcp_file or not settings.grants.sandboxed),
        )
        journal = self.workspace.journal
        doubts = Doubts(circumstances, journal, self.transcript)
        return TaskReviewer(
            circumstances, journal, doubts, self._proof, self._schema, lambda: self._budget.keep(self.replies)
        )

    @cached_property
    def _schema(self) -> AnswerSchema | None:
        return AnswerSchema(self._task.schema) if self._task.schema else None

    def _emit(self, event: Event) -> None:
        self._last_test.note(event)
        if isinstance(event, Shortened):
            self.transcript.forget_files()
        self._show(event)
