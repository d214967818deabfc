"""OpenAI's Responses and Anthropic's Messages, as their documentation gives them. Neither is the real service."""

import base64
import hashlib
import itertools
import json
import re

from tests.support.script import Raw, Turn
from tests.support.wire import USAGE, require

CACHE_WRITE = 30
"""Of the prompt's tokens, at Anthropic."""


class Hosted:
    pages = ()

    def __init__(self):
        self.turns = []
        """The model and the items of each reply that has been given."""
        self._numbers = itertools.count(1)

    def note(self, body):
        pass

    def seal(self, number):
        return base64.b64encode(hashlib.sha512(f"{self.name} {number}".encode()).digest() * 3).decode()

    def check_tools(self, body, names):
        self._model = body["model"]
        require(":" not in body["model"], "the prefix is no part of a model's id")
        require(not {"temperature", "top_p", "top_k"} & body.keys(), "a sampling setting")
        require(all(re.fullmatch(r"[\w-]{1,64}", tool["name"]) for tool in body.get("tools", [])), "a tool's name")
        require("tools" in body or "tool_choice" not in body, "a choice with no tools")
        require({tool["name"] for tool in body.get("tools", [])}.issuperset(names), "a chosen tool is not declared")


def text_in(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Responses(Hosted):
    name, model, key_name, key = "openai", "openai:gpt-5.6-sol", "OPENAI_API_KEY", "test-key-for-openai-0123"

    @staticmethod
    def error(status, message="synthetic", code=None, headers=None):
        body = {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}
        return Raw(status, body, headers or {})

    def history(self, body):
        return body["input"]

    def texts(self, body):
        return [text_in(item["content"]) for item in body["input"] if item.get("role") == "user"]

    def results(self, body):
        texts = (text_in(item["output"]) for item in body["input"] if item.get("type") == "function_call_output")
        return [json.loads(text) if text.startswith('{"error":') else {"output": text} for text in texts]

    def allows_calls(self, body):
        return body.get("tool_choice") != "none"

    def requires_a_call(self, body):
        return body.get("tool_choice", "auto") not in ("auto", "none")

    def check(self, path, headers, body):
        require(path == "/v1/responses", f"no such method {path}")
        require(headers.get("authorization") == f"Bearer {self.key}", "not this service's key")
        require(not {"x-api-key", "x-goog-api-key"} & headers.keys(), "another service's key")
        require(body["store"] is False, "the conversation would be stored")
        require(not {"previous_response_id", "conversation"} & body.keys(), "nothing is stored to refer to")
        require("reasoning.encrypted_content" in body["include"], "the reasoning would be lost")
        choice = body.get("tool_choice")
        chosen = choice.get("tools", [choice]) if isinstance(choice, dict) else []
        self.check_tools(body, [tool["name"] for tool in chosen])
        require(body["input"][-1].get("role") != "assistant", "the history ends with the model")
        self._check_calls(body["input"])
        self._check_reasoning(body["input"], body["model"])

    def _check_calls(self, items):
        calls = [item for item in items if item.get("type") == "function_call"]
        outputs = [item for item in items if item.get("type") == "function_call_output"]
        ids = [call["call_id"] for call in calls]
        require(ids == [output["call_id"] for output in outputs], "No tool output found for function call")
        require(len(set(ids)) == len(ids), "a call's id is repeated")
        require(all(0 < len(call_id) <= 64 for call_id in ids), "a call's id is empty or too long")
        require(all(isinstance(json.loads(call["arguments"]), dict) for call in calls), "arguments are no object")

    def _check_reasoning(self, items, model):
        """Items that have an id go back to the model that made them, whole and in order."""
        ids = [item.get("id") for item in items]
        known = {item["id"]: (author, turn) for author, turn in self.turns for item in turn}
        for item_id in filter(None, ids):
            author, turn = known[item_id]
            require(author == model, "another model's reasoning")
            start = ids.index(turn[0]["id"])
            require(ids[start : start + len(turn)] == [item["id"] for item in turn], "an item without its reasoning")
            for given, sent in zip(turn, items[start:], strict=False):
                kept = ("encrypted_content", "summary", "call_id", "phase")
                require(all(sent.get(name) == given.get(name) for name in kept), "an item has been changed")
        require(all(item.get("id") for item in items if item.get("type") == "reasoning"), "reasoning of another's")

    def answer(self, turn: Turn, _):
        number = next(self._numbers)
        summary = [{"type": "summary_text", "text": text} for text in ("Hm.", "Well.")]
        output = [
            {"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": self.seal(number)}
        ]
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
            output.append(message | {"content": content, "phase": "commentary" if turn.calls else "final_answer"})
        for index, (name, args) in enumerate(turn.calls):
            ids = {"id": f"fc_{number}x{index}", "call_id": f"call_{number}x{index}"}
            output.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(args)})
        self.turns.append((self._model, output))
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1_800_000_000,
            "model": self._model,
            "status": "incomplete" if turn.cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if turn.cut_off else None,
            "output": output,
            "usage": {
                "input_tokens": USAGE["prompt"],
                "input_tokens_details": {"cached_tokens": USAGE["cached"]},
                "output_tokens": USAGE["output"] + USAGE["thinking"],
                "output_tokens_details": {"reasoning_tokens": USAGE["thinking"]},
                "total_tokens": USAGE["prompt"] + USAGE["output"] + USAGE["thinking"],
            },
        }

    def blocked(self):
        ending = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
        return Raw(200, self.answer(Turn(), 0) | ending)


class Messages(Hosted):
    name, model = "anthropic", "anthropic:claude-sonnet-4-6"
    key_name, key = "ANTHROPIC_API_KEY", "test-key-for-anthropic-0123"

    @staticmethod
    def error(status, message="synthetic", code="invalid_request_error", headers=None):
        return Raw(status, {"type": "error", "error": {"type": code, "message": message}}, headers or {})

    def history(self, body):
        return body["messages"]

    def blocks(self, body, kind):
        return [block for message in body["messages"] for block in message["content"] if block["type"] == kind]

    def texts(self, body):
        texts = (text_in(message["content"]) for message in body["messages"] if message["role"] == "user")
        return list(filter(None, texts))

    def results(self, body):
        blocks = self.blocks(body, "tool_result")
        return [{"error" if block.get("is_error") else "output": text_in(block["content"])} for block in blocks]

    def allows_calls(self, body):
        return body.get("tool_choice", {}).get("type") != "none"

    def requires_a_call(self, body):
        return body.get("tool_choice", {}).get("type") in ("any", "tool")

    def check(self, path, headers, body):
        require(path.partition("?")[0] == "/v1/messages", f"no such method {path}")
        keys = [headers[name] for name in ("x-api-key", "authorization", "x-goog-api-key") if name in headers]
        require(keys in ([self.key], [f"Bearer {self.key}"]), "not this service's key alone")
        require(headers.get("anthropic-version"), "no version")
        self.check_tools(body, filter(None, [body.get("tool_choice", {}).get("name")]))
        require(all(tool["input_schema"]["type"] == "object" for tool in body.get("tools", [])), "a tool's schema")
        thinking = body.get("thinking", {})
        require(body["max_tokens"] > thinking.get("budget_tokens", 0), "max_tokens must be above the budget")
        refuses_force = thinking.get("type") == "enabled" or body["model"].endswith("-5-6")
        require(not (refuses_force and self.requires_a_call(body)), "a forced tool together with thinking")
        require(json.dumps(body).count('"cache_control":') <= 4, "at most four blocks may have cache_control")
        nested = [part for block in self.blocks(body, "tool_result") for part in block["content"] or []]
        texts = [block["text"] for block in self.blocks(body, "text") + nested if block["type"] == "text"]
        require(all(text.strip() for text in texts), "text content blocks must contain non-whitespace text")
        ids = [block["id"] for block in self.blocks(body, "tool_use")]
        require(len(set(ids)) == len(ids), "tool_use ids must be unique")
        require(all(re.fullmatch(r"[\w-]+", call_id) for call_id in ids), "a tool_use id has an odd character")
        self._check_turns(body["messages"], body["model"])

    def _check_turns(self, messages, model):
        require(messages[0]["role"] == messages[-1]["role"] == "user", "the user must be first and last")
        open_ids = []
        for message in messages:
            blocks = message["content"]
            require(blocks, "all messages must have non-empty content")
            answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            require(answered == open_ids, "tool_use ids without tool_result blocks immediately after")
            require(all(block["type"] == "tool_result" for block in blocks[: len(answered)]), "results come first")
            open_ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if any("thinking" in block["type"] or block.get("id", "").startswith("toolu_") for block in blocks):
                require((model, blocks) in self.turns, "thinking blocks must go back to their model as they were")

    def answer(self, turn: Turn, _):
        number = next(self._numbers)
        content = [
            {"type": "thinking", "thinking": "Hm.", "signature": self.seal(number)},
            {"type": "redacted_thinking", "data": self.seal(-number)},
        ]
        if turn.text:
            content.append({"type": "text", "text": turn.text})
        for index, (name, args) in enumerate(turn.calls):
            content.append({"type": "tool_use", "id": f"toolu_{number}x{index}", "name": name, "input": args})
        self.turns.append((self._model, content))
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": content,
            "stop_reason": "max_tokens" if turn.cut_off else "tool_use" if turn.calls else "end_turn",
            "usage": {
                "input_tokens": USAGE["prompt"] - USAGE["cached"] - CACHE_WRITE,
                "cache_read_input_tokens": USAGE["cached"],
                "cache_creation_input_tokens": CACHE_WRITE,
                "output_tokens": USAGE["output"] + USAGE["thinking"],
                "output_tokens_details": {"thinking_tokens": USAGE["thinking"]},
            },
        }

    def stopped(self, reason):
        return event_stream(self.events(self.answer(Turn("Half"), 0) | {"stop_reason": reason}))

    def blocked(self):
        return self.stopped("refusal")

    def events(self, answer):
        usage = answer["usage"]
        start = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": answer | start}
        yield {"type": "ping"}
        for index, block in enumerate(answer["content"]):
            empty, deltas = _in_pieces(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": answer["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}


def _in_pieces(block):
    """What a streamed block lacks at its start, and the deltas that bring it."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "thinking":
        names = ("thinking", "signature")
        return dict.fromkeys(names, ""), [{"type": f"{name}_delta", name: block[name]} for name in names]
    if block["type"] == "tool_use":
        text = json.dumps(block["input"]) if block["input"] else ""
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in (text[:5], text[5:])]
    return {}, []


def event_stream(events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Raw(200, text.encode(), {"Content-Type": "text/event-stream"})


def variables_for(service):
    """Both SDKs are always pointed at loopback, so that no test can reach the real hosts."""
    variables = {"OPENAI_BASE_URL": f"{service.url}/v1", "ANTHROPIC_BASE_URL": service.url}
    if isinstance(service.wire, Hosted):
        variables[service.wire.key_name] = service.wire.key
    return variables
