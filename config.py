"""Settings and limits. Each setting comes from its flag, else the environment, else .env, else the default."""

import json
import os
import sys
from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent.endpoint import GEMINI_KEYS, SERVER_KEY, Endpoint, Variables, find_endpoint
from agent.errors import ConfigurationError
from agent.loop import MAX_ITERATIONS
from agent.messages import Json
from workspace.sandbox.policy import Permissions
from workspace.secrets import SECRET_FOLDERS

DEFAULT_WORKSPACE = "calculator"
SCRIPT_TIMEOUT = 30
CHECK_TIMEOUT = 600
SEARCH_SECONDS = 5
MAX_CHARACTERS = 10_000
"""The most that one result shows of a file, a listing or a search."""
MAX_PROMPT_BYTES = 4_000_000


@dataclass(frozen=True)
class Task:
    """The settings that a run's record keeps. A resumed run takes them up, unless a flag says otherwise."""

    model: str | None
    base_url: str | None
    thinking: str | None
    check: str | None
    protect: list[str]
    read_only: bool

    def over(self, recorded: Json) -> "Task":
        if self.base_url and self.base_url != recorded["base_url"]:  # Another server has other models.
            recorded = recorded | {"model": None, "thinking": None}
        kept = {name: value or recorded[name] for name, value in vars(self).items()}
        return replace(Task(**kept), protect=list(dict.fromkeys(recorded["protect"] + self.protect)))


@dataclass(frozen=True)
class Settings:
    workspace: Path
    task: Task
    max_iterations: int
    token_budget: int | None
    time_limit: float | None
    script_timeout: float
    dry_run: bool
    resume: str | None
    permissions: Permissions
    variables: Variables = field(repr=False)

    @property
    def keys(self) -> list[str]:
        """Every key that we know of, in use or not. None may be shown, sent to a model or stored."""
        return self.variables.every(*GEMINI_KEYS, SERVER_KEY)

    def endpoint(self, task: Task) -> Endpoint:
        return find_endpoint(self.variables, model=task.model, base_url=task.base_url, thinking=task.thinking)


def load_settings(flags: Namespace) -> Settings:
    if flags.mistake:
        raise ConfigurationError(flags.mistake)
    if flags.dry_run and flags.resume:
        raise ConfigurationError("--dry-run cannot go with --resume: a dry run keeps no record.")
    variables = Variables()
    workspace = _workspace(flags.workspace or variables.first("WORKING_DIRECTORY"))
    return Settings(
        workspace=workspace,
        task=Task(flags.model, flags.base_url, flags.thinking, flags.check, flags.protect, flags.read_only),
        max_iterations=flags.max_iterations or MAX_ITERATIONS,
        token_budget=flags.token_budget,
        time_limit=flags.time_limit,
        script_timeout=flags.script_timeout or SCRIPT_TIMEOUT,
        dry_run=flags.dry_run,
        resume=flags.resume,
        permissions=Permissions(
            network=flags.allow_network,
            readable=[path for given in flags.allow_read for path in _readable(given, workspace)],
            sandboxed=not flags.no_sandbox,
        ),
        variables=variables,
    )


def read_prompt(given: str | None) -> str | None:
    if given == "-":
        data = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1) if sys.stdin else b""
        if len(data) > MAX_PROMPT_BYTES:
            raise ConfigurationError(f"The prompt is over {MAX_PROMPT_BYTES:,} bytes. Put it in a file and name that.")
        given = data.decode(json.detect_encoding(data), errors="replace")
    if given is not None and not given.strip():
        raise ConfigurationError("The prompt is empty.")
    return given


def _workspace(given: str | None) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(given or DEFAULT_WORKSPACE)))
    if not os.path.isdir(path):
        what = "The workspace" if given else "The default workspace"
        raise ConfigurationError(f"{what} {path} is not a directory. Name one with -C, such as -C . for this one.")
    if path == path.parent or Path.home().resolve().is_relative_to(path):
        raise ConfigurationError(f"{path} is too wide for a workspace. Name a project's directory with -C.")
    if private := next((part for part in path.parts if part in (*SECRET_FOLDERS, ".git")), None):
        raise ConfigurationError(f"A workspace cannot be inside {private}. Name a project's directory with -C.")
    return path


def _readable(given: str, workspace: Path) -> list[Path]:
    """The path and where it leads. A relative one is looked for in the workspace first."""
    for base in (workspace, Path.cwd()):
        path = Path(os.path.abspath(base / os.path.expanduser(given)))
        if os.path.exists(path):
            return list(dict.fromkeys([path, path.resolve()]))
    raise ConfigurationError(f"--allow-read {given}: there is no such file or directory.")
