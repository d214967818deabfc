"""The defaults of the flags, and the settings of a run: from the options, else the environment, else .env."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from call_function import call_function, coding_tools
from corral.engine.loop import MAX_ITERATIONS
from corral.errors import ConfigurationError
from corral.files.repository import find_repository
from corral.files.secrets import SECRET_FOLDERS
from corral.program import APP
from corral.providers.variables import Variables
from corral.sandbox.hosts import Host, Hosts
from corral.sandbox.policy import Grants
from corral.task.config_files import own_config_file
from corral.task.options import Options
from corral.task.settings import Agent, Settings, Task
from corral.verdict.schema import read_schema
from corral.workspace.workspace import Limits
from prompts import INTERACTIVE_PROMPT, SYSTEM_PROMPT

DEFAULT_WORKSPACE = "calculator"
SCRIPT_TIMEOUT = 120
LONGEST_SCRIPT_TIMEOUT = 600
"""What the model may ask for."""
CHECK_TIMEOUT = 600
MAX_READ = 40_000
"""The most characters that one result shows of a file."""
T = TypeVar("T")


def load_settings(options: Options) -> Settings:
    options.refuse_conflicts()
    variables = Variables()
    workspace = _workspace(options.workspace or _working_directory(variables))
    if ("commit", True) in options.from_own_file and not find_repository(workspace):
        options = replace(options, commit=False)
    timeout = options.script_timeout
    return Settings(
        options,
        Agent(INTERACTIVE_PROMPT if options.is_interactive else SYSTEM_PROMPT, coding_tools, call_function),
        _task(options),
        _grants(options, workspace),
        Limits(timeout or SCRIPT_TIMEOUT, timeout or LONGEST_SCRIPT_TIMEOUT, MAX_READ),
        max_iterations=options.max_iterations or MAX_ITERATIONS,
        check_timeout=max(CHECK_TIMEOUT, timeout or 0),
        mcp_file=Path(os.path.expanduser(options.mcp)) if options.mcp else None,
        variables=variables,
    )


def _task(options: Options) -> Task:
    return Task(
        options.model,
        options.base_url,
        options.thinking,
        options.check,
        options.protect,
        options.read_only,
        options.vertex,
        options.context,
        read_schema(Path(os.path.expanduser(options.schema))) if options.schema else None,
        options.prove,
    )


def _grants(options: Options, workspace: Path) -> Grants:
    settings_files = set()
    for given in filter(None, (str(own_config_file()), options.config, options.schema, options.mcp)):
        file = Path(os.path.expanduser(given))
        settings_files |= {str(file.resolve()), str(file.parent.resolve() / file.name)}  # Both names, if it is a link.
    hosts = Hosts([_host(given) for given in options.allow_host])
    return Grants(
        str(workspace),
        readable=[str(path) for paths in _usable(options, "allow_read", _readable, workspace) for path in paths],
        writable=[str(path) for paths in _usable(options, "allow_write", _writable, workspace) for path in paths],
        settings_files=sorted(settings_files),
        variables=dict(_usable(options, "env", _variable)),
        network=options.allow_network,
        hosts=Hosts() if options.allow_network or options.no_sandbox else hosts,
        sandboxed=not options.no_sandbox,
    )


def _usable(options: Options, name: str, convert: Callable[..., T], *arguments: object) -> Iterator[T]:
    """Convert each value of a grant. One from the user's own file may be meant for another project."""
    for given in getattr(options, name):
        try:
            yield convert(given, *arguments)
        except ConfigurationError:
            if (name, given) not in options.from_own_file:
                raise


def _working_directory(variables: Variables) -> str | None:
    """A project's .env may be a stranger's, so only that in Corral's own checkout may name a folder elsewhere."""
    given = variables.first("WORKING_DIRECTORY")
    here = Path.cwd()
    is_the_users = os.environ.get("WORKING_DIRECTORY", "").strip() or here == Path(APP)
    if given and not is_the_users and not Path(os.path.realpath(os.path.expanduser(given))).is_relative_to(here):
        raise ConfigurationError(
            f"WORKING_DIRECTORY in .env leads out of this folder. If you mean that, give -C {given}"
        )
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


def _host(given: str) -> Host:
    try:
        return Host.parse(given)
    except ValueError:
        examples = "pypi.org, '*.example.org', localhost:5432 or '[::1]:8080'"
        raise ConfigurationError(f"--allow-host {given!r} is not HOST or HOST:PORT, such as {examples}.") from None


def _variable(given: str) -> tuple[str, str]:
    name, has_value, value = given.partition("=")
    if not name or (not has_value and name not in os.environ):
        raise ConfigurationError(f"--env {name}: there is no such variable. Give it as NAME=VALUE.")
    return name, value if has_value else os.environ[name]
