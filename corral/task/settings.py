"""What config.py hands to a run: the task, the grants and limits, the system prompt and the tools."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path

from corral.engine.messages import Call, Json
from corral.engine.tools import ToolRegistry, ToolResult
from corral.errors import ConfigurationError
from corral.providers.endpoint import GEMINI_KEYS, PREFIX_KEYS, SERVER_KEY, Endpoint, find_endpoint
from corral.providers.variables import Variables
from corral.sandbox.policy import Grants
from corral.secrets.credentials import is_credential
from corral.secrets.mask import Mask
from corral.task.options import Options
from corral.workspace.workspace import Limits, Workspace


@dataclass(frozen=True)
class Task:
    """The settings that a run's transcript keeps. Each has a default, for transcripts written before it existed."""

    model: str | None = None
    base_url: str | None = None
    thinking: str | None = None
    check: str | None = None
    protect: Sequence[str] = ()
    read_only: bool = False
    vertex: bool = False
    context: int | None = None
    schema: Json | None = None
    prove: bool = False

    def over(self, recorded: Json) -> "Task":
        """A resumed run takes up the recorded settings, unless a flag says otherwise."""
        old = Task(**{f.name: recorded[f.name] for f in fields(self) if f.name in recorded})
        if self.base_url and self.base_url != old.base_url:  # Another server has other models.
            old = replace(old, model=None, thinking=None, context=None)
        given = {name: value for name, value in vars(self).items() if value}
        task = replace(replace(old, **given), protect=list(dict.fromkeys([*old.protect, *self.protect])))
        if task.prove and not task.check:
            raise ConfigurationError("--prove needs --check, with the command that runs the tests.")
        if task.prove and task.read_only:
            raise ConfigurationError("--prove cannot go with --read-only, which allows no fix.")
        return task


@dataclass(frozen=True)
class Agent:
    """What the top of the stack supplies: prompts.py and call_function.py."""

    system_prompt: str
    coding_tools: Callable[[Workspace], ToolRegistry]
    call_function: Callable[[ToolRegistry, Call], ToolResult]


@dataclass(frozen=True)
class Settings:
    """The options, and what config.py has worked out from them."""

    options: Options
    agent: Agent
    task: Task
    grants: Grants
    limits: Limits
    max_iterations: int
    check_timeout: float
    mcp_file: Path | None
    variables: Variables = field(repr=False)

    @property
    def workspace(self) -> Path:
        return Path(self.grants.workspace)

    @property
    def keys(self) -> list[str]:
        """Every key that we know of, in use or not. None may be shown, sent to a model or stored."""
        return self.variables.every(*GEMINI_KEYS, SERVER_KEY, *PREFIX_KEYS.values())

    @property
    def typed_globs(self) -> list[str]:
        """Those of --protect that were given for this run."""
        return [glob for glob in self.options.protect if ("protect", glob) not in self.options.from_own_file]

    def mask(self) -> Mask:
        """It starts out knowing those keys, and the credentials among the variables that commands get."""
        passed = self.grants.variables if self.grants.sandboxed else {**os.environ, **self.grants.variables}
        mask = Mask(self.keys)
        mask.learn(value for name, value in passed.items() if is_credential(name, value))
        return mask

    def endpoints_for(self, task: Task) -> list[Endpoint]:
        """The model, and then its fallbacks."""
        find = partial(
            find_endpoint, self.variables, base_url=task.base_url, thinking=task.thinking, vertex=task.vertex
        )
        return [find(model=model, window=task.context) for model in (task.model, *self.options.fallback_model)]

    def grants_for(self, task: Task) -> Grants:
        changes_nothing = task.read_only or self.options.dry_run
        if changes_nothing and not self.grants.sandboxed:
            raise ConfigurationError("--no-sandbox cannot go with --read-only or --dry-run, which need the sandbox.")
        if changes_nothing and self.grants.writable:
            raise ConfigurationError("--allow-write cannot go with --read-only or --dry-run, which change nothing.")
        return replace(self.grants, workspace_writable=not task.read_only)
