import shlex
import subprocess
import sys
from collections.abc import Sequence

from corral.engine.tools import ToolResult
from corral.errors import Refusal
from corral.workspace.workspace import Workspace
from functions.run_command import run_command

PYTHON = "python" if sys.platform == "win32" else "python3"
"""Looked up on the command's PATH, where the workspace's own environment comes first."""


def run_python_file(
    workspace: Workspace, file_path: str, args: Sequence[str] = (), timeout: float | None = None
) -> ToolResult:
    """Run a Python file."""
    path = workspace.file(file_path)
    if path.suffix != ".py":
        raise Refusal(f"{file_path!r} is not a .py file. Use run_command for other programs.")
    quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return run_command(workspace, quote([PYTHON, "--", workspace.name(path), *args]), timeout)
