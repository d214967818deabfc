"""Run a coding task from Python.

The task runs in a process of its own, because it sets signal handlers and tunes the garbage collector, and because its
modules (`config`, `prompts`) have names that the caller's project may use too.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

from corral.engine.messages import Json
from corral.errors import AgentError
from corral.program import APP
from corral.providers.endpoint import GEMINI_KEYS, PREFIX_KEYS, SERVER_KEY, prefix_of

Value = str | float | os.PathLike[str]


def run_task(
    prompt: str = "",
    workspace: str | os.PathLike[str] | None = None,
    *,
    api_key: str | None = None,
    **options: Value | Sequence[Value] | None,
) -> Json:
    """Run one task as the command does, and return the result that --json prints last.

    Each option is a flag: `check="pytest -q"`, `protect=["tests"]`, `max_iterations=5`, `dry_run=True`.
    A task that fails is a result too, so look at its `status`. A dry run adds its `patch`.
    """
    environment = dict(os.environ)
    if api_key:
        variables: Sequence[str] = GEMINI_KEYS
        if options.get("base_url"):
            variables = [SERVER_KEY]
        elif prefix := prefix_of(str(options.get("model"))):
            variables = [PREFIX_KEYS[prefix]]
        environment |= dict.fromkeys(variables, api_key)
    given: Json = {"prompt": "-" if prompt else None, "workspace": workspace}
    given |= {name.replace("-", "_"): value for name, value in options.items() if value is not False}
    finished = subprocess.run(
        [sys.executable, os.path.join(APP, "task_process.py")],
        input=f"{json.dumps(given, default=str)}\n".encode() + prompt.encode(errors="replace"),
        capture_output=True,
        env=environment,
    )
    try:
        return dict(json.loads(finished.stdout))
    except ValueError:
        detail = finished.stderr.decode(errors="replace")[-2000:]
        raise AgentError(f"Corral ended with code {finished.returncode} and no result. {detail}") from None
