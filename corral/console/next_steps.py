"""The commands that are offered at the end of a run: to undo it, to keep it, or to go on with it."""

import os
import shlex
import sys
from collections.abc import Iterator

from corral.secrets.credentials import credentials_in
from corral.task.options import Options, flag_of
from corral.task.result import RunResult, TaskResult

NOT_RECORDED = (
    "allow_host",
    "allow_network",
    "no_sandbox",
    "script_timeout",
    "token_budget",
    "max_cost",
    "time_limit",
    "allow_read",
    "allow_write",
    "env",
    "mcp",
    "atomic",
    "commit",
    "read_only",
)
"""A record has no limits, and never widens the sandbox or starts a program, so --resume needs these again.

The last is recorded, but also keeps the grants of the user's own file from applying.
"""


def next_steps(result: RunResult, options: Options) -> Iterator[str]:
    program = _program(options)
    if result.taken_back:
        yield f"Review it: {program} --diff {result.taken_back}"
        yield f"Keep it: {program} --redo {result.run_id}"
    if result.is_undoable:
        yield f"Undo: {program} --undo {result.run_id}"
    if isinstance(result, TaskResult) and result.is_resumable:
        yield " ".join(["Resume:", program, *map(shlex.quote, _flags_to_repeat(options)), f"--resume {result.run_id}"])


def _program(options: Options) -> str:
    """Corral as it was started, in the same workspace."""
    script = sys.argv[0]
    if not script.endswith(".py"):
        words = ["corral"]
    elif "UV" in os.environ:
        words = ["uv", "run", script]
    else:
        words = ["python", script]
    workspace = options.workspace or os.environ.get("WORKING_DIRECTORY")
    if workspace:
        words += ["-C", workspace]
    return shlex.join(words)


def _flags_to_repeat(options: Options) -> Iterator[str]:
    for name, value in options.items():
        if name not in NOT_RECORDED or (name, value) in options.from_own_file:
            continue
        if name == "env" and credentials_in(str(value)):  # Show the name alone, which takes it from the environment.
            value = str(value).partition("=")[0]
        yield flag_of(name) if value is True else f"{flag_of(name)}={value}"
    for name in sorted(options.switched_off):
        yield "--sandbox" if name == "no_sandbox" else flag_of(f"no_{name}")
