"""Run a coding task from Python.

The program runs in a process of its own: it sets signal handlers and tunes the collector, and its
modules (`config`, `prompts`) have names that the caller's project may use too.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

from corral.engine.messages import Json
from corral.entry_point import APP
from corral.errors import AgentError
from corral.providers.endpoint import GEMINI_KEYS, SERVER_KEY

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
    flags = [flag for name, value in {"workspace": workspace, **options}.items() for flag in as_flags(name, value)]
    key = dict.fromkeys([SERVER_KEY] if options.get("base_url") else GEMINI_KEYS, api_key) if api_key else {}
    finished = subprocess.run(
        [sys.executable, os.path.join(APP, "main.py"), "--json", *flags, *(["-"] if prompt else [])],
        input=prompt.encode(errors="replace"),
        capture_output=True,
        env=os.environ | key,
    )
    try:
        last = {event["type"]: event for event in map(json.loads, finished.stdout.splitlines())}
        return dict(last["result"]) | ({"patch": last["patch"]["patch"]} if "patch" in last else {})
    except (KeyError, ValueError):
        detail = finished.stderr.decode(errors="replace")[-2000:]
        raise AgentError(f"Corral ended with code {finished.returncode} and no result. {detail}") from None


def as_flags(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    return [f"{flag}={item}" for item in (value if isinstance(value, list | tuple) else [value])]
