"""The tools of a run, and what happens around each call of one."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from corral.briefing.instructions import Instructions
from corral.engine.messages import Call
from corral.engine.tools import ToolRegistry, ToolResult
from corral.errors import ConfigurationError, Refusal
from corral.files.paths import resolve
from corral.journal.changes import work_changes
from corral.task.settings import Agent, Settings, Task
from corral.text.definitions import names_defined
from corral.text.excerpt import first_few
from corral.text.reading import TextFile
from corral.verdict import wording
from corral.verdict.review import TaskReviewer
from corral.workspace.workspace import Workspace


def add_mcp_tools(tools: ToolRegistry, settings: Settings, task: Task, workspace: Workspace, held: ExitStack) -> str:
    """Returns the servers' instructions. They run for as long as `held` is open."""
    if not settings.mcp_file:
        return ""
    try:
        from corral.task.mcp_servers import serving
    except ImportError:
        raise ConfigurationError("--mcp needs the extra corral-agent[mcp]. In a clone: uv sync --extra mcp") from None
    read_only = task.read_only or settings.options.dry_run
    servers = serving(settings.mcp_file, tools, settings.keys, workspace.mask, workspace.limits, read_only)
    return held.enter_context(servers)


@dataclass(frozen=True)
class Dispatcher:
    agent: Agent
    tools: ToolRegistry
    workspace: Workspace
    instructions: Instructions
    reviewer: TaskReviewer

    def dispatch(self, call: Call) -> ToolResult:
        """Run the call and tell the reviewer. The result brings the AGENTS.md of each folder that it first reaches."""
        journal = self.workspace.journal
        changes_before = len(journal.made)
        lost = self._definitions_lost_by(call)
        if lost:
            result = ToolResult(wording.ONLY_A_PART.format(names=first_few(lost, 5)), failed=True)
        else:
            result = self.agent.call_function(self.tools, call)
        touched = [change.path for change in work_changes(journal.made[changes_before:])]
        if call.name != "finish":
            self.reviewer.note(call, result)
        instructions = self.instructions.for_files(touched + self._files_named_in(call))
        if instructions:  # The model must read them before it may finish.
            result = replace(result, instructions=tuple(instructions), went_well=False)
        return replace(result, content=self.workspace.mask(result.content))

    def _definitions_lost_by(self, call: Call) -> list[str]:
        """A model that is made to write down the code that it showed may give one function as the whole file."""
        if call.name != "write_file" or not self.reviewer.has_required_a_call:
            return []
        args = call.args_for_history
        with suppress(OSError, Refusal):
            path = self.workspace.file(str(args.get("file_path")))
            old = names_defined(TextFile.read(path).text)
            new = names_defined(str(args.get("content")))
            if new < old and self.workspace.name(path) in self.workspace.files_at_start:
                return sorted(old - new)
        return []

    def _files_named_in(self, call: Call) -> list[str]:
        given = call.args_for_history.get("file_path")
        if isinstance(given, str):
            with suppress(Refusal):
                return [self.workspace.name(resolve(self.workspace.root, given))]
        return []
