"""Just enough of the formats that other agents speak to play them a script."""

import json

from tests.support import wire
from tests.support.loopback import Loopback
from tests.support.script import Raw


def stream(*events):
    text = ""
    for event in events:
        if "type" in event:
            text += f"event: {event['type']}\n"
        text += f"data: {json.dumps(event)}\n\n"
    return Raw(200, text.encode(), {"Content-Type": "text/event-stream"})


def responses(turn, number):
    """OpenAI's Responses API."""
    items = [
        {"type": "function_call", "call_id": f"call_{number}_{n}", "name": name, "arguments": json.dumps(args)}
        for n, (name, args) in enumerate(turn.calls)
    ] or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn.text}]}]
    response = {"id": f"resp_{number}"}
    return stream(
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": response},
    )


def messages(turn, number):
    """Anthropic's Messages API."""
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{number}_{n}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(args)},
        )
        for n, (name, args) in enumerate(turn.calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": turn.text})]
    usage = {"input_tokens": 100, "output_tokens": 20}
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    events = [{"type": "message_start", "message": message}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": "tool_use" if turn.calls else "end_turn"}
    return stream(*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"})


class Lenient(wire.Gemini):
    def check(self, path, headers, body):
        """Peers spell their requests in their own ways."""


class Service(Loopback):
    """Answers in the format that the path asks for."""

    def deliver(self, turn, request):
        if "/responses" in request.path:
            return responses(turn, len(self.requests))
        if "/messages" in request.path:
            return messages(turn, len(self.requests))
        answer = super().deliver(turn, request)
        return stream(answer.body) if "streamGenerateContent" in request.path else answer
