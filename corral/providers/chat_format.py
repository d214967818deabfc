"""Messages and replies in the Chat Completions format, with what each server adds to it."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from corral.engine.messages import Call, Json, Media, Message, Text, turns
from corral.engine.model import Flaw, Reply, Usage

FLAWS = {
    **dict.fromkeys(["stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", ""], None),
    **dict.fromkeys(["length", "model_length", "max_tokens"], Flaw.CUT_OFF),
    "content_filter": Flaw.BLOCKED,
}
"""Any other reason is no success either."""
THINKING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)|\A(?:(?!<think>).)*?(?<!`)</think>\s*", re.S)
"""Some templates open it themselves, so that only its end arrives."""
UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


def messages(history: Sequence[Message], provider: str, model: str) -> Iterator[Json]:
    for turn, (message, results) in enumerate(turns(history)):
        attached = message.provider_details if message.provider == provider else {}
        # Some templates insist on nine letters or digits, so that is the form of an id that we make up.
        ids = [call.id or f"c{turn:05}{number:03}" for number, call in enumerate(message.calls)]
        yield _message(message, ids, attached, model.lower())
        for id_, result in zip(ids, results, strict=True):
            yield {"role": "tool", "tool_call_id": id_, "content": "Error: " * result.failed + result.content}
        if media := [part for result in results for part in result.media]:  # A result can hold only text.
            yield {"role": "user", "content": [*map(_media, media)]}


def _message(message: Message, ids: list[str], attached: Json, model: str) -> Json:
    content: Any = message.content
    if message.media:
        content = [*map(_media, message.media), {"type": "text", "text": content}]
    sent: Json = {"role": message.role, "content": content} | attached.get("message", {})
    if not message.calls:
        return sent
    extras = attached.get("calls")
    if not extras:  # Another model made these calls, or they were written as text. Two servers miss their own marks.
        sent = ({"reasoning_content": ""} if "deepseek" in model else {}) | sent | {"content": content}
        extras = [UNSIGNED if "gemini" in model else {}] * len(ids)
    calls = [
        {"id": id_, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.args_for_history)}}
        | extra
        for id_, call, extra in zip(ids, message.calls, extras, strict=True)
    ]
    return sent | {"tool_calls": calls}


def _media(media: Media) -> Json:
    url = f"data:{media.mime_type};base64,{media.base64}"
    if media.mime_type == "application/pdf":
        return {"type": "file", "file": {"filename": media.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def reply(body: Json, provider: str) -> Reply:
    choice = body["choices"][0]
    if choice.get("error"):
        raise ValueError("a failure inside a 200")
    content = choice["message"].get("content") or ""
    received = choice["message"].get("tool_calls") or ()
    calls = [
        Call(str(call["function"]["name"]), _decoded(call["function"].get("arguments")), call.get("id") or None)
        for call in received
    ]
    understood = ("role", "tool_calls", *(["content"] if isinstance(content, str) else []))
    details = {
        "message": _without(choice["message"], *understood),
        "calls": [_without(call, "id", "index", "type", "function") for call in received],
    }
    if isinstance(content, list):
        content = "".join(chunk["text"] for chunk in content if chunk["type"] == "text")
    text = THINKING.sub("", content)
    reason = str(choice.get("finish_reason") or "")
    flaw = FLAWS.get(reason.lower(), Flaw.WITHHELD) or (None if calls or text.strip() else Flaw.EMPTY)
    message = Message("assistant", (Text(text), *calls), provider=provider, provider_details=details)
    return Reply(message, _usage(body.get("usage") or {}), flaw, reason)


def _without(received: Json, *understood: str) -> Json:
    return {name: value for name, value in received.items() if name not in understood and value not in (None, [])}


def _decoded(arguments: Any) -> Json | str:
    try:
        args = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except (RecursionError, ValueError):
        return str(arguments)
    return args if isinstance(args, dict) else str(arguments)


def _usage(counts: Json) -> Usage:
    prompt = int(counts.get("prompt_tokens") or 0)
    completion = int(counts.get("completion_tokens") or 0)
    cached = int((counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    thinking = int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    return Usage(prompt, cached, max(completion - thinking, 0), thinking, prompt + completion)
