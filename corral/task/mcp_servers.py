"""--mcp: tools from MCP servers. The SDK is asynchronous, and is reached through anyio's blocking portal."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO, TypeVar

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Tool as ListedTool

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
def mcp_tools(path: Path, keys: Collection[str], mask: Mask, limits: Limits, read_only: bool) -> Iterator[list[Tool]]:
    entries = _read(path)
    tools: list[Tool] = []
    with start_blocking_portal() as portal, ExitStack() as stack:
        for name, entry in entries.items():
            log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            try:
                client = _connect(portal, stack, _with_variables(entry, keys, mask), log)
                tools += Server(name, client, portal, mask, limits).tools(read_only)
            except Exception as error:
                log.seek(0)
                said = clip(mask(f"{_reason(error)}\n{log.read()}").strip(), 1500)
                raise ConfigurationError(f"The MCP server {name} did not start: {said}") from None
        yield tools


@dataclass(frozen=True)
class Server:
    """One that has started."""

    name: str
    client: Client
    portal: BlockingPortal
    mask: Mask
    limits: Limits

    def tools(self, read_only: bool) -> Iterator[Tool]:
        cursor = None
        for _ in range(MOST_PAGES):
            page = self.portal.call(partial(self.client.list_tools, cursor=cursor))
            for listed in page.tools:
                if not read_only or (listed.annotations and listed.annotations.read_only_hint):
                    yield self._tool(listed)
            cursor = page.next_cursor
            if not cursor:
                return

    def _tool(self, listed: ListedTool) -> Tool:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{self.name}__{listed.name}")[:64]
        schema, validate = from_schema(listed.input_schema)
        parameters = {key: value for key, value in schema.items() if key != "$schema"}
        return Tool(name, listed.description or "", parameters, partial(self._call, listed.name), validate)

    def _call(self, tool: str, /, **arguments: object) -> ToolResult:
        pending = self.portal.start_task_soon(self.client.call_tool, tool, arguments, self.limits.timeout)
        try:
            result = pending.result(self.limits.timeout + 5)
        except Exception as error:
            raise ToolError(f"The server failed: {clip(self.mask(_reason(error)), 1000)}") from None
        finally:
            pending.cancel()
        texts = []
        media = []
        for item in result.content:
            if item.type == "image" and item.mime_type in SIGNATURES and len(item.data) <= LARGEST_MEDIA:
                media.append(Media(tool, item.mime_type, item.data))
            else:
                content = getattr(item, "resource", item)
                texts.append(getattr(content, "text", None) or f"[{item.type}, not shown]")
        text = "\n".join(texts)
        if not text and result.structured_content:
            text = json.dumps(result.structured_content)
        text = shortened(self.mask(text or "(no text)"), self.limits.characters)
        return ToolResult(text, failed=bool(result.is_error), media=tuple(media))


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
        value = os.environ.get(name, default)
        if value is None:
            raise ValueError(f"the variable {name} is not set")
        if value.strip() in keys:
            raise ValueError(f"{name} is Corral's own key, which no server gets")
        if is_credential(name, value):
            mask.learn([value])
        return value

    for section in ("env", "headers"):
        entry[section] = {name: VARIABLE.sub(value_of, str(text)) for name, text in entry.get(section, {}).items()}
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
        http = enter(httpx2.AsyncClient(headers=entry["headers"], timeout=httpx2.Timeout(START_TIMEOUT, read=None)))
        transport = streamable_http_client(entry["url"], http_client=http)
    elif "command" in entry:
        transport = stdio_client(_process(entry), errlog=log)
    else:
        raise ValueError('it has no "command" and no "url"')
    return enter(Client(transport, read_timeout_seconds=START_TIMEOUT))


def _process(entry: Json) -> StdioServerParameters:
    program = entry["command"]
    if os.sep not in program and not shutil.which(program, path=entry["env"].get("PATH")):
        raise ValueError(f"there is no program {program}")
    command = [program, *entry.get("args", ())]
    if sys.platform != "win32":
        command = [sys.executable, "-I", "-S", "-c", WATCHDOG, *command]
    return StdioServerParameters(command=command[0], args=command[1:], env=entry["env"], cwd=entry.get("cwd"))


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
