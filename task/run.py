"""One run: the workspace, the model, the check and the record, put together around the loop."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial

import prompts
from agent.endpoint import mask
from agent.errors import ConfigurationError, IterationLimitError
from agent.events import Sink
from agent.loop import Loop
from call_function import call_function, coding_tools
from config import Settings
from task.briefing import Briefing
from task.check import Check
from task.events import Started
from task.own_code import stop_importing_from
from task.record import Past, Record
from task.result import Ending, FileChange, Result
from workspace.errors import Refusal, StateError
from workspace.journal.log import net
from workspace.journal.patch import count_lines, file_changes
from workspace.opening import hold, open_workspace


class Run:
    def __init__(self, settings: Settings, held: ExitStack, emit: Sink) -> None:
        """The workspace stays locked for as long as `held` is open."""
        state = held.enter_context(hold(settings.workspace))
        self.settings, self._emit = settings, emit
        run_id = settings.resume and state.find_run(settings.resume)
        self._past = Past.read(state.run_folder(run_id)) if run_id else Past()
        task = settings.task.over(self._past.task) if self._past.task else settings.task
        if task.read_only and not settings.permissions.sandboxed:
            raise ConfigurationError("--read-only cannot go with --no-sandbox: the sandbox is what enforces it.")
        endpoint = settings.endpoint(task)
        self.task = replace(task, model=endpoint.model)
        self._model = endpoint.connect()
        stop_importing_from(state.root)
        self.workspace = open_workspace(
            state,
            replace(settings.permissions, read_only=task.read_only),
            protected=task.protect,
            script_timeout=settings.script_timeout,
            run_id=run_id,
            dry_run=settings.dry_run,
        )
        journal = self.workspace.journal
        self.run_id = None if settings.dry_run else journal.run_id
        self.tools = coding_tools(self.workspace)
        self.record = Record(journal.state.run_folder(journal.run_id), self._past, self.workspace.seen, settings.keys)
        self._check = Check(task.check, self.workspace, self._emit) if task.check else None
        self._loops: list[Loop] = []

    def announce(self, prompt: str | None) -> None:
        try:
            level = str(self.workspace.sandbox.level)
        except Refusal:
            level = "unavailable"
        self._emit(Started(self.run_id, str(self.settings.workspace), str(self.task.model), level, prompt))

    def work(self, prompt: str | None) -> str:
        """Work on a prompt, or with None go on. Returns the answer; any other ending is an exception."""
        self.record.write({"task": asdict(self.task), "prompt": prompt})
        message = self._opening(prompt)
        loop = Loop(
            self._model,
            prompts.SYSTEM_PROMPT,
            self.tools.get_tool_definitions(),
            partial(call_function, self.tools, self.settings.keys),
            self.record,
            self._emit,
            review=self._review,
            max_iterations=self.settings.max_iterations,
            token_budget=self.settings.token_budget,
        )
        self._loops.append(loop)
        try:
            return loop.run(message and mask(message, self.settings.keys))
        except IterationLimitError:
            if self._check and self._check.run().passed:
                return loop.answer
            raise

    def changes(self, start: int = 0) -> list[FileChange]:
        self.workspace.shell.settle()
        journal = self.workspace.journal
        changed = file_changes(journal.log.changes[start:])
        return [FileChange.of(change, *count_lines(change, journal.store)) for change in changed]

    def conclude(self, ending: Ending, answered: bool) -> Result:
        """`answered` says that the answers have been shown already."""
        journal, changes = self.workspace.journal, []
        try:
            changes = self.changes()
            self.record.write({"status": ending.status})
        except StateError as error:
            ending = Ending.of(error)
        return Result(
            ending,
            answer=None if answered or not self._loops else self._loops[-1].answer or None,
            run_id=self.run_id,
            model=self.task.model,
            base_url=self.task.base_url,
            usages=[usage for loop in self._loops for usage in loop.usages],
            changes=changes,
            check=self._check.current if self._check else None,
            patch=b"".join(journal.patch(self.settings.workspace)) if self.settings.dry_run else None,
            undoable=bool(self.run_id and net(journal.log.changes)),
            resumable=bool(self.run_id) and ending.status not in ("done", "usage"),
        )

    def _opening(self, prompt: str | None) -> str | None:
        """The message that starts the work. The first of a history carries the briefing."""
        rules = [prompts.READ_ONLY] if self.task.read_only else []
        rules += [prompts.protected(self.task.protect)] if self.task.protect else []
        rules += [self._check.start()] if self._check else []
        if self.record.messages:
            return prompt and "\n\n".join([*rules, prompt])
        task = prompt or self._past.prompt
        if not task:
            raise ConfigurationError("That run had not been given a task yet. Give it a prompt.")
        return prompts.first_message(Briefing(self.workspace).write(task, rules), task)

    def _review(self) -> str | None:
        objection = self._check.review() if self._check else None
        return objection and mask(objection, self.settings.keys)
