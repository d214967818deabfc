"""What the model sees of an MCP server that has started: its instructions, its tools and their results."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from anyio.from_thread import BlockingPortal
from mcp import Client
from mcp.types import ContentBlock
from mcp.types import Tool as ListedTool

from corral.engine.json_schema import schema_validator
from corral.engine.messages import Media
from corral.engine.signature import Validator
from corral.engine.tools import Tool, ToolResult
from corral.errors import ConfigurationError, ToolError
from corral.providers.connection import certificate_advice
from corral.secrets.mask import Mask
from corral.text.command_output import shortened
from corral.text.excerpt import clip
from corral.text.media import LARGEST_MEDIA, SIGNATURES
from corral.workspace.workspace import Limits

MOST_PAGES = 100
LONGEST_NAME = 64


@dataclass(frozen=True)
class Server:
    name: str
    client: Client
    portal: BlockingPortal
    mask: Mask
    limits: Limits

    @property
    def instructions(self) -> str:
        if not self.client.instructions:
            return ""
        text = clip(self.mask(self.client.instructions), self.limits.characters // 4)
        return f"\n\n# What the MCP server {self.name} says of its tools\n{text}"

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
        validate: Validator = dict  # The server checks the arguments too, so a schema that we cannot read may pass.
        with suppress(ConfigurationError):
            validate = schema_validator(listed.input_schema, drops_nulls=True)
        name = _tool_name(self.name, listed.name)
        description = self.mask(listed.description or "")
        parameters = {key: value for key, value in listed.input_schema.items() if key != "$schema"}
        return Tool(name, description, parameters, partial(self._call, listed.name), validate, takes_null=True)

    def _call(self, tool: str, /, **arguments: object) -> ToolResult:
        pending = self.portal.start_task_soon(self.client.call_tool, tool, arguments, self.limits.timeout)
        try:
            result = pending.result(self.limits.timeout + 5)
        except Exception as error:
            raise ToolError(f"The server failed: {clip(self.mask(reason_for(error)), 1000)}") from None
        finally:
            pending.cancel()
        texts = []
        media = []
        for item in result.content:
            if item.type == "image" and item.mime_type in SIGNATURES and len(item.data) <= LARGEST_MEDIA:
                media.append(Media(tool, item.mime_type, item.data))
            else:
                texts.append(_as_text(item))
        structured = result.structured_content
        if structured is not None and not (texts and _is_repeated(structured, texts)):
            texts.append(json.dumps(structured, ensure_ascii=False))
        text = shortened(self.mask("\n".join(texts) or "(no text)"), self.limits.characters)
        return ToolResult(text, failed=bool(result.is_error), media=tuple(media))


def _tool_name(server: str, tool: str) -> str:
    """A name that two tools could share ends in a digest. It depends on no other tool, so it holds after a resume."""
    name = f"mcp__{server}__{tool}"
    allowed = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:LONGEST_NAME]
    if allowed == name and "__" not in f"{server}_":  # Else it is unclear where the server's name ends.
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()
    return f"{allowed[: LONGEST_NAME - 9]}_{digest[:8]}"


def _as_text(item: ContentBlock) -> str:
    if item.type == "text":
        return item.text
    content = item.resource if item.type == "resource" else item
    facts = content.model_dump_json(include={"uri", "name", "description", "mime_type"}, exclude_none=True)
    return f"[{item.type} {facts}]\n{getattr(content, 'text', '(content not shown)')}"


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Servers send the same value as text too. SDKs wrap a plain value in one key, and give each item a text."""
    values = list(map(_value_of, texts))
    forms = [*texts, *values, values]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += [dict.fromkeys(structured, form) for form in forms]
    return structured in forms


def _value_of(text: str) -> object:
    with suppress(RecursionError, ValueError):
        return json.loads(text)
    return text


def reason_for(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{str(error) or type(error).__name__} {certificate_advice(error)}".strip()
