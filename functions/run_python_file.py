import sys
from collections.abc import Sequence

from workspace.errors import Refusal
from workspace.guarded import Workspace

PYTHON = "python" if sys.platform == "win32" else "python3"
"""Looked up on the command's PATH, where the workspace's own environment comes first."""


def run_python_file(workspace: Workspace, file_path: str, args: Sequence[str] = ()) -> str:
    """Run a Python file from the workspace's root, with its .venv if it has one. Gives the exit code and output."""
    path = workspace.file(file_path)
    if path.suffix != ".py":
        raise Refusal(f"{file_path!r} is not a .py file. Use run_command for other programs.")
    return workspace.shell.run([PYTHON, "--", workspace.name(path), *args], workspace.script_timeout).report()
