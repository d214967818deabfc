from corral.engine.tools import ToolResult
from corral.errors import Refusal
from corral.workspace.workspace import Workspace


def run_command(workspace: Workspace, command: str) -> ToolResult:
    """Run a shell command from the workspace's root, with no stdin. Gives the exit code and output."""
    if not command.strip():
        raise Refusal("The command is empty.")
    result = workspace.shell.run(command, workspace.script_timeout)
    return ToolResult(result.report(), details=result)
