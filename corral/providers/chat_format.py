"""Messages and replies in the Chat Completions format, with what each server adds to it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from corral.engine.messages import Call, Json, Media, Message, Text, turns
from corral.engine.model import Flaw, Reply, Usage

UNEXPECTED_JSON = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What is raised on reading JSON that is broken, or has another shape than it should."""
FLAWS = {
    **dict.fromkeys(["stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", ""], None),
    **dict.fromkeys(["length", "model_length", "max_tokens"], Flaw.CUT_OFF),
    "content_filter": Flaw.BLOCKED,
}
"""By finish reason. Any other counts as withheld."""
THINKING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)|\A(?:(?!<think>).)*?(?<!`)</think>\s*", re.S)
"""Some templates open it themselves, so that only its end arrives."""
FOREIGN_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""What Gemini accepts in place of a signature on a call that another model made."""


def messages(history: Sequence[Message], provider: str, model: str) -> Iterator[Json]:
    for turn, (message, results) in enumerate(turns(history)):
        attached = message.provider_details if message.provider == provider else {}
        # Some templates insist on nine letters or digits, so that is the form of an id that we make up.
        ids = [call.id or f"c{turn:05}{number:03}" for number, call in enumerate(message.calls)]
        yield _message(message, ids, attached, model.lower())
        for call_id, result in zip(ids, results, strict=True):
            content = f"Error: {result.content}" if result.failed else result.content
            yield {"role": "tool", "tool_call_id": call_id, "content": content}
        media = [_media(part) for result in results for part in result.media]
        if media:  # A result can hold only text.
            yield {"role": "user", "content": media}


def _message(message: Message, ids: list[str], attached: Json, model: str) -> Json:
    """`attached` is what this server sent with the message and with each of its calls, and wants back."""
    content: Any = message.content
    if message.media:
        content = [*map(_media, message.media), {"type": "text", "text": content}]
    sent: Json = {"role": message.role, "content": content} | attached.get("message", {})
    if not message.calls:
        return sent
    extras = attached.get("calls")
    if not extras:  # Another model made these calls, or they were written as text.
        sent["content"] = content
        if "deepseek" in model:  # It refuses calls that come without this field.
            sent = {"reasoning_content": ""} | sent
        extras = [FOREIGN_SIGNATURE if "gemini" in model else {}] * len(ids)
    sent["tool_calls"] = list(map(_call, message.calls, ids, extras))
    return sent


def _call(call: Call, call_id: str, extra: Json) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.args_for_history)}
    return {"id": call_id, "type": "function", "function": function} | extra


def _media(media: Media) -> Json:
    url = f"data:{media.mime_type};base64,{media.base64}"
    if media.mime_type == "application/pdf":
        return {"type": "file", "file": {"filename": media.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def reply(body: Json, provider: str) -> Reply:
    choice = body["choices"][0]
    if choice.get("error"):
        raise ValueError("a failure inside a 200")
    reason = str(choice.get("finish_reason") or "")
    flaw = FLAWS.get(reason.lower(), Flaw.WITHHELD)
    return Reply(_received_message(choice["message"], provider), _usage(body.get("usage") or {}), flaw, reason)


def _received_message(received: Json, provider: str) -> Message:
    tool_calls = received.get("tool_calls") or ()
    calls = [
        Call(
            str(call["function"]["name"]), decoded_arguments(call["function"].get("arguments")), call.get("id") or None
        )
        for call in tool_calls
    ]
    content = received.get("content") or ""
    understood = ["role", "tool_calls"]
    if isinstance(content, list):  # Mistral's chunks hold its thinking too, so they go back as they came.
        content = "".join(chunk["text"] for chunk in content if chunk["type"] == "text")
    else:
        understood.append("content")
    details = {
        "message": _without(received, *understood),
        "calls": [_without(call, "id", "index", "type", "function") for call in tool_calls],
    }
    text = Text(THINKING.sub("", content))
    return Message("assistant", (text, *calls), provider=provider, provider_details=details)


def _without(received: Json, *understood: str) -> Json:
    return {name: value for name, value in received.items() if name not in understood and value not in (None, [])}


def decoded_arguments(arguments: Any) -> Json | str:
    """The arguments as an object, or else as the text that the model gave."""
    decoded = arguments or {}
    if isinstance(decoded, str):
        with suppress(RecursionError, ValueError):
            decoded = json.loads(decoded)
    return decoded if isinstance(decoded, dict) else str(arguments)


def _usage(counts: Json) -> Usage:
    prompt = int(counts.get("prompt_tokens") or 0)
    completion = int(counts.get("completion_tokens") or 0)
    cached = int((counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    thinking = int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    total = max(int(counts.get("total_tokens") or 0), prompt + completion)
    if total > prompt + completion:  # Some servers count thinking only in the total.
        return Usage(prompt, cached, completion, total - prompt - completion, total)
    return Usage(prompt, cached, max(completion - thinking, 0), thinking, total)
