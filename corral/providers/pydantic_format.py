"""Messages and replies as pydantic-ai has them. What is stored of a reply is our own JSON, given in docs/formats.md."""

import base64
from collections.abc import Iterator
from dataclasses import replace

import pydantic_ai as ai

from corral.engine.messages import Call, Json, Message, Text, turns
from corral.engine.model import Flaw, Reply, Request, Usage
from corral.providers.chat_format import decoded_arguments
from corral.providers.endpoint import Endpoint

FLAWS = {"stop": None, "tool_call": None, "length": Flaw.CUT_OFF, "content_filter": Flaw.BLOCKED}
"""By finish reason. Any other counts as withheld."""


def messages(request: Request, endpoint: Endpoint) -> Iterator[ai.ModelMessage]:
    system = request.system or None
    for turn, (message, results) in enumerate(turns(request.messages)):
        if message.role == "user":
            yield ai.ModelRequest([ai.UserPromptPart(_content(message))], instructions=system)
            continue
        is_own = message.provider == endpoint.model
        # Another service's ids may be missing, repeated, or of a form that this one refuses.
        calls = [
            ai.ToolCallPart(call.name, call.args_for_history, (is_own and call.id) or f"call_{turn}_{number}")
            for number, call in enumerate(message.calls)
        ]
        stored = message.provider_details.get("parts") if is_own else None
        parts: list[ai.ModelResponsePart] = list(calls)
        if stored and sum(part["type"] == "call" for part in stored) == len(calls):
            parts = list(_restored(stored, iter(calls), endpoint.provider))
        elif message.content.strip():
            parts.insert(0, ai.TextPart(message.content))
        yield ai.ModelResponse(parts, provider_name=endpoint.provider)
        if results:
            yield ai.ModelRequest(list(map(_result, calls, results)), instructions=system)


def _content(message: Message) -> str | list[ai.UserContent]:
    text = message.content if message.content.strip() else "(empty)"  # Anthropic refuses blank text.
    media = [ai.BinaryContent(base64.b64decode(part.base64), media_type=part.mime_type) for part in message.media]
    return [*media, text] if media else text


def _result(call: ai.ToolCallPart, result: Message) -> ai.ToolReturnPart:
    return ai.ToolReturnPart(
        call.tool_name, _content(result), call.tool_call_id, outcome="failed" if result.failed else "success"
    )


def _restored(stored: list[Json], calls: Iterator[ai.ToolCallPart], provider: str) -> Iterator[ai.ModelResponsePart]:
    for part in stored:
        if part["type"] == "thinking":
            yield ai.ThinkingPart(part["text"], id=part["id"], signature=part["signature"], provider_name=provider)
        elif part["type"] == "text":
            details = {"phase": part["phase"]}
            yield ai.TextPart(part["text"], id=part["id"], provider_name=provider, provider_details=details)
        else:
            yield replace(next(calls), id=part["id"], provider_name=provider)


def _stored(response: ai.ModelResponse) -> Iterator[Json]:
    for part in response.parts:
        if isinstance(part, ai.ThinkingPart):
            yield {"type": "thinking", "id": part.id, "text": part.content, "signature": part.signature}
        elif isinstance(part, ai.TextPart):
            phase = (part.provider_details or {}).get("phase")
            yield {"type": "text", "id": part.id, "text": part.content, "phase": phase}
        elif isinstance(part, ai.ToolCallPart):
            yield {"type": "call", "id": part.id}


def reply(response: ai.ModelResponse, model: str) -> Reply:
    calls = [Call(call.tool_name, decoded_arguments(call.args), call.tool_call_id) for call in response.tool_calls]
    details = {"parts": list(_stored(response))}
    message = Message("assistant", (Text(response.text or ""), *calls), provider=model, provider_details=details)
    counts = response.usage
    thinking = counts.output_reasoning_tokens
    output = counts.output_tokens - thinking
    usage = Usage(counts.input_tokens, counts.cache_read_tokens, output, thinking, counts.total_tokens)
    flaw = FLAWS.get(str(response.finish_reason), Flaw.WITHHELD)
    reason = (response.provider_details or {}).get("finish_reason", response.finish_reason)
    return Reply(message, usage, flaw, str(reason), cache_write_tokens=counts.cache_write_tokens)
