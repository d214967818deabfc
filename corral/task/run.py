"""One run: the workspace, the model, the check and the transcript, put together around the loop."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace

from corral.briefing.briefing import Briefing
from corral.engine.events import Sink
from corral.engine.loop import Loop
from corral.engine.messages import Call, Part, Text, note
from corral.engine.tools import ToolResult
from corral.errors import ConfigurationError, IterationLimitError, Refusal
from corral.providers.connect import connect
from corral.providers.endpoint import find_endpoint
from corral.providers.retry import RetryingModel
from corral.sandbox.sandbox import SHELL
from corral.task.check import Check
from corral.task.conclusion import conclude
from corral.task.events import Started
from corral.task.own_source import stop_importing_from
from corral.task.past_runs import find_run
from corral.task.result import Ending, Result
from corral.task.settings import Prompts, Settings, Tools
from corral.task.transcript import SavedTranscript, Transcript
from corral.workspace.opening import hold, open_workspace


class Run:
    def __init__(self, settings: Settings, prompts: Prompts, tools: Tools, emit: Sink, held: ExitStack) -> None:
        """The workspace stays locked for as long as `held` is open."""
        state = held.enter_context(hold(settings.workspace))
        self.settings, self.prompts, self._emit = settings, prompts, emit
        run_id = settings.resume and find_run(state, settings.resume)
        self._saved = SavedTranscript.read(state.run_folder(run_id)) if run_id else SavedTranscript()
        task = settings.task.over(self._saved.task)
        policy, mask = settings.policy_for(task), settings.mask()
        self.endpoint = find_endpoint(
            settings.variables, model=task.model, base_url=task.base_url, thinking=task.thinking
        )
        self._task = replace(task, model=self.endpoint.model)
        self._model = RetryingModel(connect(self.endpoint), emit, mask)
        stop_importing_from(state.root)
        self.workspace = held.enter_context(
            open_workspace(state, policy, mask, settings.timeouts, task.protect, run_id, settings.dry_run)
        )
        journal = self.workspace.journal
        self.run_id = None if settings.dry_run else journal.run_id
        self.tools = tools.coding_tools(self.workspace)
        self._call_function = tools.call_function
        self.transcript = Transcript(journal.folder, self._saved, self.workspace.seen, mask)
        self._check = Check(task.check, settings.check_timeout, self.workspace, prompts, emit) if task.check else None
        self._loops: list[Loop] = []

    def announce(self, prompt: str | None) -> None:
        try:
            level = str(self.workspace.shell.sandbox.level)
        except Refusal:
            level = "unavailable"
        self._emit(Started(self.run_id, str(self.settings.workspace), self.endpoint.model, level, prompt))

    def work(self, prompt: str | None, notes: Sequence[str] = ()) -> str:
        """Work on a prompt, or with None go on. Returns the answer; any other ending is an exception."""
        self.workspace.journal.go_on(as_new_part=bool(prompt and (self._saved.prompt or self._loops)))
        self.workspace.mask.let_write(prompt or "")
        self.transcript.write({"task": asdict(self._task), "prompt": prompt})
        opening = self._opening(prompt, notes)
        loop = Loop(
            self._model,
            self.prompts.SYSTEM_PROMPT,
            self.tools.get_tool_definitions(),
            self._dispatch,
            self.transcript,
            self._emit,
            review=self._check.review if self._check else lambda: None,
            max_iterations=self.settings.max_iterations,
            token_budget=self.settings.token_budget,
        )
        self._loops.append(loop)
        try:
            return loop.run(opening)
        except IterationLimitError:
            if self._check and self._check.run().passed:
                return loop.answer
            raise

    def conclude(self, ending: Ending, answered: bool) -> Result:
        """`answered` says that the answers have been shown already."""
        result = Result(
            ending,
            answer=None if answered or not self._loops else self._loops[-1].answer or None,
            endpoint=self.endpoint,
            usages=[usage for loop in self._loops for usage in loop.usages],
        )
        result = conclude(result, self.settings, self.workspace, self.transcript)
        return replace(result, check=self._check.current if self._check else None)

    def _dispatch(self, call: Call) -> ToolResult:
        result = self._call_function(self.tools, call)
        return replace(result, content=self.workspace.mask(result.content))

    def _about_commands(self) -> str:
        """What the model cannot guess."""
        prompts, policy = self.prompts, self.settings.policy
        system = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, sys.platform.capitalize())
        facts = [prompts.COMMANDS.format(shell=os.path.basename(SHELL), system=system, **vars(self.settings.timeouts))]
        if policy.sandboxed:
            facts += [] if policy.network else [prompts.NO_NETWORK]
            facts += [] if self.workspace.shell.git_is_open else [prompts.GIT_IS_READ_ONLY]
        return " ".join(facts)

    def _opening(self, prompt: str | None, notes: Sequence[str]) -> list[Part]:
        """The message that starts the work. The first of a history carries the briefing."""
        rules = [*notes, self.prompts.READ_ONLY] if self._task.read_only else [*notes]
        rules += [self.prompts.PROTECTED.format(globs=", ".join(self._task.protect))] if self._task.protect else []
        rules += [self._check.start()] if self._check else []
        if self.transcript.messages:
            return [*map(note, rules), Text(prompt)] if prompt else []
        task = prompt or self._saved.prompt
        if not task:
            raise ConfigurationError("That run had not been given a task yet. Give it a prompt.")
        return [
            note(
                Briefing(self.workspace, None if self._loops else self.workspace.files_at_start).write(
                    task, [self._about_commands(), *rules]
                )
            ),
            note(self.prompts.TASK),
            Text(task),
        ]
