"""Settings and limits. Each setting comes from its flag, else the environment, else .env, else the default."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path

from corral.console.config_files import config_files
from corral.engine.loop import MAX_ITERATIONS
from corral.errors import ConfigurationError
from corral.files.repository import find_repository
from corral.files.secrets import SECRET_FOLDERS
from corral.providers.variables import Variables
from corral.sandbox.policy import Policy
from corral.task.settings import Settings, Task
from corral.verdict.schema import read_schema
from corral.workspace.workspace import Limits

DEFAULT_WORKSPACE = "calculator"
SCRIPT_TIMEOUT = 120
LONGEST_SCRIPT_TIMEOUT = 600
"""What the model may ask for."""
CHECK_TIMEOUT = 600
SEARCH_SECONDS = 5
MAX_READ = 40_000
"""The most characters that one result shows of a file. A model with a small context gets fewer."""
MAX_CHARACTERS = 10_000
"""The same for a listing or a search."""
MAX_PROMPT_BYTES = 4_000_000


def load_settings(flags: Namespace) -> Settings:
    if flags.mistake:
        raise ConfigurationError(flags.mistake)
    if flags.dry_run and flags.resume:
        raise ConfigurationError("--dry-run cannot go with --resume: a dry run keeps no record.")
    if (flags.dry_run or flags.read_only) and (flags.commit or flags.atomic):
        raise ConfigurationError("--commit and --atomic cannot go with --dry-run or --read-only, which change nothing.")
    if flags.vertex and flags.base_url:
        raise ConfigurationError("--vertex cannot go with --base-url.")
    variables = Variables()
    files = [*config_files(flags.config), *(Path(given).expanduser() for given in (flags.schema, flags.mcp) if given)]
    workspace = _workspace(flags.workspace or variables.first("WORKING_DIRECTORY"))
    return Settings(
        task=Task(
            flags.model,
            flags.base_url,
            flags.thinking,
            flags.check,
            flags.protect,
            flags.read_only,
            flags.vertex,
            flags.context,
            read_schema(Path(flags.schema).expanduser()) if flags.schema else None,
            flags.prove,
        ),
        max_iterations=flags.max_iterations or MAX_ITERATIONS,
        token_budget=flags.token_budget,
        time_limit=flags.time_limit,
        max_cost=flags.max_cost,
        limits=Limits(flags.script_timeout or SCRIPT_TIMEOUT, flags.script_timeout or LONGEST_SCRIPT_TIMEOUT, MAX_READ),
        atomic=flags.atomic,
        commit=flags.commit,
        fallback_models=flags.fallback_model,
        attachments=flags.attach,
        mcp=Path(flags.mcp).expanduser() if flags.mcp else None,
        check_timeout=max(CHECK_TIMEOUT, flags.script_timeout or 0),
        dry_run=flags.dry_run,
        resume=flags.resume,
        policy=Policy(
            str(workspace),
            network=flags.allow_network,
            readable=[str(path) for given in flags.allow_read for path in _readable(given, workspace)],
            writable=[str(path) for given in flags.allow_write for path in _writable(given, workspace)],
            # The model may not change what configures its own run, under either name if that is a link.
            read_only=sorted(
                {str(name) for file in files for name in (file.resolve(), file.parent.resolve() / file.name)}
            ),
            variables=dict(map(_variable, flags.env)),
            sandboxed=not flags.no_sandbox,
        ),
        variables=variables,
    )


def read_prompt(given: str | None) -> str | None:
    if given == "-":
        data = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1) if sys.stdin else b""
        if len(data) > MAX_PROMPT_BYTES:
            raise ConfigurationError(f"The prompt is over {MAX_PROMPT_BYTES:,} bytes. Put it in a file and name that.")
        try:
            given = data.decode(json.detect_encoding(data))
        except UnicodeDecodeError as error:
            raise ConfigurationError(
                f"The prompt on stdin is neither UTF-8 nor UTF-16 (see byte {error.start:,}). Convert it with iconv."
            ) from None
    if given is not None and not given.strip():
        raise ConfigurationError("The prompt is empty.")
    return given


def _workspace(given: str | None) -> Path:
    if not given and not os.path.isdir(DEFAULT_WORKSPACE) and find_repository(Path.cwd()):
        given = "."
    path = Path(os.path.realpath(os.path.expanduser(given or DEFAULT_WORKSPACE)))
    if not os.path.isdir(path):
        what = "The workspace" if given else "The default workspace"
        raise ConfigurationError(f"{what} {path} is not a directory. Name one with -C, such as -C . for this one.")
    if _is_too_wide(path):
        raise ConfigurationError(f"{path} is too wide for a workspace. Name a project's directory with -C.")
    if private := next((part for part in path.parts if part in (*SECRET_FOLDERS, ".git")), None):
        raise ConfigurationError(f"A workspace cannot be inside {private}. Name a project's directory with -C.")
    return path


def _is_too_wide(path: Path) -> bool:
    return path == path.parent or Path.home().resolve().is_relative_to(path)


def _readable(given: str, workspace: Path, flag: str = "--allow-read") -> list[Path]:
    """The path and where it leads. A relative one is looked for in the workspace first."""
    for base in (workspace, Path.cwd()):
        path = Path(os.path.abspath(base / os.path.expanduser(given)))
        if os.path.exists(path):
            return list(dict.fromkeys([path, path.resolve()]))
    raise ConfigurationError(f"{flag} {given}: there is no such file or directory.")


def _writable(given: str, workspace: Path) -> list[Path]:
    if Path(given) == Path(".git") and (repository := find_repository(workspace)) and repository.folders:
        return list(repository.folders)
    path = _readable(given, workspace, "--allow-write")[-1]
    if _is_too_wide(path):
        raise ConfigurationError(f"--allow-write {given} is too wide. Name the folder that commands need.")
    return [] if path.is_relative_to(workspace) and path.name != ".git" else [path]


def _variable(given: str) -> tuple[str, str]:
    name, has_value, value = given.partition("=")
    if not name or (not has_value and name not in os.environ):
        raise ConfigurationError(f"--env {name}: there is no such variable. Give it as NAME=VALUE.")
    return name, value if has_value else os.environ[name]
