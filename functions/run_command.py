from dataclasses import replace

from corral.engine.tools import ToolResult
from corral.errors import Refusal
from corral.workspace.workspace import Workspace


def run_command(workspace: Workspace, command: str, timeout: float | None = None) -> ToolResult:
    """Run a shell command in the workspace."""
    if not command.strip():
        raise Refusal("The command is empty.")
    command = workspace.mask.reveal(command)
    longest = workspace.limits.longest_timeout
    seconds = workspace.limits.timeout
    if timeout and timeout > 0:
        seconds = min(timeout, longest)
    result = workspace.shell.run(command, seconds, watch_pipeline=True)
    if result.exit_code is None:
        advice = "The user can raise --script-timeout."
        if seconds < longest:
            advice = f"Give a timeout of up to {longest:g}."
        result = replace(result, notes=[*result.notes, f"If it only needs more time: {advice}"])
    return ToolResult(result.report(), details=result, went_well=result.went_well)
