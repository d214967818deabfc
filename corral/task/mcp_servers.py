"""--mcp: tools from MCP servers. The SDK is asynchronous, and is reached through anyio's blocking portal."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from corral.engine.messages import Json, Media
from corral.engine.signature import from_schema
from corral.engine.tools import Tool, ToolResult
from corral.errors import ConfigurationError, ToolError
from corral.secrets.credentials import is_credential
from corral.secrets.mask import Mask
from corral.text.command_output import shortened
from corral.text.excerpt import clip
from corral.text.media import LARGEST_MEDIA, SIGNATURES
from corral.workspace.workspace import Limits

START_TIMEOUT = 60
MOST_PAGES = 100
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
GUARD = """
import os, signal, subprocess, sys
corral, server = os.getppid(), subprocess.Popen(sys.argv[1:])
os.close(0), os.close(1)
while server.poll() is None and os.getppid() == corral:
    try: server.wait(0.2)
    except subprocess.TimeoutExpired: pass
os.killpg(0, signal.SIGKILL)
"""
"""Stands between Corral and a server, to end it and its children even if Corral is killed."""


@contextmanager
def mcp_tools(path: Path, keys: Collection[str], mask: Mask, limits: Limits, read_only: bool) -> Iterator[list[Tool]]:
    servers = _read(path)
    tools = []
    with start_blocking_portal() as portal, ExitStack() as stack:
        for name, server in servers.items():
            log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            try:
                client = _connect(portal, stack, _expanded(server, keys, mask), log)
                for listed in _listed(portal, client):
                    if not read_only or (listed.annotations and listed.annotations.read_only_hint):
                        call = partial(_call, portal, client, listed.name, mask, limits)
                        tools.append(_tool(f"mcp__{name}__{listed.name}", listed, call))
            except Exception as error:
                log.seek(0)
                said = clip(mask(f"{_reason(error)}\n{log.read()}").strip(), 1500)
                raise ConfigurationError(f"The MCP server {name} did not start: {said}") from None
        yield tools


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


def _expanded(server: Json, keys: Collection[str], mask: Mask) -> Json:
    def value_of(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1], match[2])) is None:
            raise ValueError(f"the variable {match[1]} is not set")
        if value.strip() in keys:
            raise ValueError(f"{match[1]} is Corral's own key, which no server gets")
        mask.learn([value] if is_credential(match[1], value) else [])
        return value

    for section in ("env", "headers"):
        server[section] = {name: VARIABLE.sub(value_of, str(text)) for name, text in server.get(section, {}).items()}
        mask.learn(text.split()[-1] for name, text in server[section].items() if is_credential(name, text))
    return server


def _connect(portal: BlockingPortal, stack: ExitStack, server: Json, log: IO[str]) -> Client:
    transport: Any
    if "url" in server:
        http = httpx2.AsyncClient(headers=server["headers"], timeout=httpx2.Timeout(START_TIMEOUT, read=None))
        _enter(portal, stack, http)
        transport = streamable_http_client(server["url"], http_client=http)
    else:
        if "command" not in server:
            raise ValueError('it has no "command" and no "url"')
        command = [server["command"], *server.get("args", ())]
        if os.sep not in command[0] and not shutil.which(command[0], path=server["env"].get("PATH")):
            raise ValueError(f"there is no program {command[0]}")
        program, *arguments = (
            command if sys.platform == "win32" else [sys.executable, "-I", "-S", "-c", GUARD, *command]
        )
        parameters = StdioServerParameters(command=program, args=arguments, env=server["env"], cwd=server.get("cwd"))
        transport = stdio_client(parameters, errlog=log)  # type: ignore[arg-type]
    client: Client = _enter(portal, stack, Client(transport, read_timeout_seconds=START_TIMEOUT))
    return client


def _enter(portal: BlockingPortal, stack: ExitStack, manager: Any) -> Any:
    wrapped = portal.wrap_async_context_manager(manager)
    entered = wrapped.__enter__()

    def leave() -> None:
        with suppress(Exception):  # A server that has died cannot be closed in good order.
            wrapped.__exit__(None, None, None)

    stack.callback(leave)
    return entered


def _listed(portal: BlockingPortal, client: Client) -> Iterator[Any]:
    cursor = None
    for _ in range(MOST_PAGES):
        page = portal.call(partial(client.list_tools, cursor=cursor))
        yield from page.tools
        if not (cursor := page.next_cursor):
            return


def _tool(name: str, listed: Any, call: Any) -> Tool:
    _, validate = from_schema(listed.input_schema)
    parameters = {key: value for key, value in listed.input_schema.items() if key != "$schema"}
    safe_name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    return Tool(safe_name, listed.description or "", parameters, lambda **arguments: call(arguments), validate)


def _call(portal: BlockingPortal, client: Client, name: str, mask: Mask, limits: Limits, arguments: Json) -> ToolResult:
    pending = portal.start_task_soon(client.call_tool, name, arguments, limits.timeout)
    try:
        result = pending.result(limits.timeout + 5)
    except Exception as error:
        raise ToolError(f"The server failed: {clip(mask(_reason(error)), 1000)}") from None
    finally:
        pending.cancel()
    texts = []
    media = []
    for item in result.content:
        if item.type == "image" and item.mime_type in SIGNATURES and len(item.data) <= LARGEST_MEDIA:
            media.append(Media(name, item.mime_type, item.data))
        else:
            texts.append(getattr(getattr(item, "resource", item), "text", None) or f"[{item.type}, not shown]")
    text = "\n".join(texts) or (json.dumps(result.structured_content) if result.structured_content else "(no text)")
    return ToolResult(shortened(mask(text), limits.characters), failed=bool(result.is_error), media=tuple(media))


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
