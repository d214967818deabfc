"""--mcp: starts and ends the servers. The SDK is asynchronous, and is reached through anyio's blocking portal."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from corral.engine.messages import Json
from corral.engine.tools import ToolRegistry
from corral.errors import ConfigurationError
from corral.providers.connection import network_settings
from corral.sandbox.environment import CERTIFICATES
from corral.secrets.credentials import is_credential
from corral.secrets.mask import Mask
from corral.task.mcp_tools import Server, reason_for
from corral.text.excerpt import clip
from corral.workspace.workspace import Limits

START_TIMEOUT = 60
ENTRY_KEYS = ("command", "args", "env", "cwd", "url", "headers")
NETWORK = re.compile(f"{CERTIFICATES.pattern}|(?i:(https?|no|all)_proxy)|NODE_USE_(ENV_PROXY|SYSTEM_CA)")
"""The user's variables that every server gets, beside the SDK's few."""
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
WATCHDOG = """
import os, signal, subprocess, sys
corral = os.getppid()
server = subprocess.Popen(sys.argv[1:])
os.close(0)
os.close(1)
while server.poll() is None and os.getppid() == corral:
    try:
        server.wait(0.2)
    except subprocess.TimeoutExpired:
        pass
os.killpg(0, signal.SIGKILL)
"""
"""A program that starts a server, and ends it and its children even if Corral is killed."""
T = TypeVar("T")


@contextmanager
def serving(
    path: Path, tools: ToolRegistry, keys: Collection[str], mask: Mask, limits: Limits, read_only: bool
) -> Iterator[str]:
    """Adds the servers' tools to `tools`, and gives their instructions."""
    entries = _read(path)
    instructions = ""
    with start_blocking_portal() as portal, ExitStack() as stack:
        for name, entry in entries.items():
            log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            try:
                client = _connect(portal, stack, _with_variables(entry, keys, mask), log)
                server = Server(name, client, portal, mask, limits)
                for tool in server.tools(read_only):
                    tools.add(tool)
                instructions += server.instructions
            except Exception as error:
                log.seek(0)
                said = clip(mask(f"{reason_for(error)}\n{log.read()}").strip(), 1500)
                raise ConfigurationError(f"The MCP server {name} did not start: {said}") from None
        yield instructions


def _read(path: Path) -> dict[str, Json]:
    try:
        servers = {name: dict(server) for name, server in json.loads(path.read_bytes())["mcpServers"].items()}
    except (OSError, RecursionError, ValueError) as error:
        raise ConfigurationError(f"--mcp {path}: {error}") from None
    except (AttributeError, LookupError, TypeError):
        raise ConfigurationError(
            f'--mcp {path} must look like {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.'
        ) from None
    return {name: server for name, server in servers.items() if not server.get("disabled")}


def _with_variables(entry: Json, keys: Collection[str], mask: Mask) -> Json:
    """Fill in ${NAME} and ${NAME:-default}. The mask learns every credential that the server gets."""

    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        value = os.environ.get(name) if default is None else os.environ.get(name) or default
        if value is None:
            raise ValueError(f"the variable {name} is not set")
        if value.strip() in keys:
            raise ValueError(f"{name} is Corral's own key, which no server gets")
        if is_credential(name, value):
            mask.learn([value])
        return value

    def expanded(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: expanded(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(expanded, value))
        return VARIABLE.sub(value_of, str(value))

    entry = {"env": {}, "headers": {}} | {key: expanded(entry[key]) for key in ENTRY_KEYS if entry.get(key)}
    for section in ("env", "headers"):
        mask.learn(text.split()[-1] for name, text in entry[section].items() if is_credential(name, text))
    return entry


def _connect(portal: BlockingPortal, stack: ExitStack, entry: Json, log: TextIO) -> Client:
    def enter(manager: AbstractAsyncContextManager[T]) -> T:
        wrapped = portal.wrap_async_context_manager(manager)
        entered = wrapped.__enter__()

        @stack.callback
        def leave() -> None:
            with suppress(Exception):  # A server that has died cannot be closed in good order.
                wrapped.__exit__(None, None, None)

        return entered

    if "url" in entry:
        timeout = httpx2.Timeout(START_TIMEOUT, read=None)
        http = enter(httpx2.AsyncClient(headers=entry["headers"], timeout=timeout, **network_settings(entry["url"])))
        transport = streamable_http_client(entry["url"], http_client=http)
    elif "command" in entry:
        transport = stdio_client(_process(entry), errlog=log)
    else:
        raise ValueError('it has no "command" and no "url"')
    # The SDK would throw a result away, after the tool has run, if it cannot read the tool's output schema.
    return enter(Client(transport, read_timeout_seconds=START_TIMEOUT, validate_tool_results=False))


def _process(entry: Json) -> StdioServerParameters:
    program = entry["command"]
    if os.sep not in program and not shutil.which(program, path=entry["env"].get("PATH")):
        raise ValueError(f"there is no program {program}")
    command = [program, *entry.get("args", ())]
    if sys.platform != "win32":
        command = [sys.executable, "-I", "-S", "-c", WATCHDOG, *command]
    # Programs differ in whether https_proxy or HTTPS_PROXY wins, so the entry's own replaces both.
    own = set(map(str.upper, entry["env"]))
    network = {name: os.environ[name] for name in os.environ if NETWORK.fullmatch(name) and name.upper() not in own}
    return StdioServerParameters(command=command[0], args=command[1:], env=network | entry["env"], cwd=entry.get("cwd"))
