from workspace.errors import Refusal
from workspace.guarded import Workspace


def run_command(workspace: Workspace, command: str) -> str:
    """Run a shell command from the workspace's root, with no stdin. Gives the exit code and output."""
    if not command.strip():
        raise Refusal("The command is empty.")
    return workspace.shell.run(command, workspace.script_timeout).report()
