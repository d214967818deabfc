"""Gemini and Chat Completions: how each reads, what each service would refuse, and how each answers."""

import base64
import json
import re

from tests.support.script import Raw, Turn

USAGE = {"prompt": 100, "cached": 40, "output": 20, "thinking": 7}


class Negotiable(Exception):
    """A refusal that a client can know of only by getting it."""


def require(condition, complaint):
    if not condition:
        raise ValueError(complaint)


def decoded(signature):
    return base64.urlsafe_b64decode(signature.replace("+", "-").replace("/", "_") + "==")


class Gemini:
    name, pages = "gemini", ()

    def __init__(self):
        self.signatures = {b"skip_thought_signature_validator"}

    def history(self, body):
        return body["contents"]

    def texts(self, body):
        return [p["text"] for c in body["contents"] if c["role"] == "user" for p in c["parts"] if "text" in p]

    def results(self, body):
        parts = (part for content in body["contents"] for part in content["parts"])
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    def allows_calls(self, body):
        return body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") != "NONE"

    def requires_a_call(self, body):
        return body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") == "ANY"

    def check(self, path, headers, body):
        is_vertex = re.match(r"/v1beta1/(projects/[^/]+/locations/[^/]+/)?publishers/google/models/", path)
        require((is_vertex or path.startswith("/v1beta/models/")) and path.endswith(":generateContent"), f"no {path}")
        require(headers.get("x-goog-api-key") or (is_vertex and headers.get("authorization")), "no key")
        require(not {"temperature", "topP", "topK"} & body.get("generationConfig", {}).keys(), "deprecated setting")
        require("tools" in body or "toolConfig" not in body, "a mode with no declarations")
        allowed = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("allowedFunctionNames", [])
        declared = {tool["name"] for group in body.get("tools", []) for tool in group["functionDeclarations"]}
        require(declared.issuperset(allowed), "an allowed function is not declared")
        require(body["contents"][-1]["role"] == "user", "Requests ending with a model turn")
        open_calls = []
        for content in body["contents"]:
            parts = content["parts"]
            require(content["role"] in ("user", "model"), f"Role {content['role']!r} is not supported")
            require(parts and all(parts), "an empty turn or part")
            responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
            require([(r["name"], r.get("id")) for r in responses] == open_calls, "responses do not match calls")
            require(not responses or len(responses) == len(parts), "text in a response turn")
            require(not responses or content["role"] == "user", "responses in a model turn")
            require(all(list(r["response"]) in (["output"], ["error"]) for r in responses), "odd response")
            calls = [part for part in parts if "functionCall" in part]
            open_calls = [(part["functionCall"]["name"], part["functionCall"].get("id")) for part in calls]
            if calls:
                signature = decoded(calls[0].get("thoughtSignature", ""))
                require(signature in self.signatures, "Function call is missing a thought_signature")

    def blocked(self):
        return Raw(200, {"candidates": [{"finishReason": "SAFETY"}]})

    def note(self, body):
        """Remember the signatures of a recorded reply. Older models gave none."""
        candidates = body.get("candidates") if isinstance(body, dict) else None
        for candidate in candidates if isinstance(candidates, list) else []:
            calls = [part for part in candidate.get("content", {}).get("parts", []) if "functionCall" in part]
            self.signatures |= {decoded(part.get("thoughtSignature", "")) for part in calls[:1]}

    def answer(self, turn: Turn, number):
        parts = [{"text": turn.text}] if turn.text else []
        parts += [
            {"functionCall": {"name": name, "args": args, "id": f"id{number}x{index}"}}
            for index, (name, args) in enumerate(turn.calls)
        ]
        if parts:
            signature = b"\xfb\xff signed %d" % number
            self.signatures.add(signature)
            parts[-max(len(turn.calls), 1)]["thoughtSignature"] = base64.b64encode(signature).decode()
        return {
            "candidates": [
                {"content": {"role": "model", "parts": parts}, "finishReason": "MAX_TOKENS" if turn.cut_off else "STOP"}
            ],
            "usageMetadata": {
                "promptTokenCount": USAGE["prompt"],
                "cachedContentTokenCount": USAGE["cached"],
                "candidatesTokenCount": USAGE["output"],
                "thoughtsTokenCount": USAGE["thinking"],
                "totalTokenCount": USAGE["prompt"] + USAGE["output"] + USAGE["thinking"],
            },
        }


class Chat:
    name, pages, roles_with_parts = "chat", (), ("user",)

    def history(self, body):
        return body["messages"]

    def texts(self, body):
        contents = (message["content"] for message in body["messages"] if message["role"] == "user")
        return [c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents]

    def results(self, body):
        texts = (message["content"] for message in body["messages"] if message["role"] == "tool")
        return [{"error": text[7:]} if text.startswith("Error: ") else {"output": text} for text in texts]

    def allows_calls(self, body):
        return body.get("tool_choice") != "none"

    def requires_a_call(self, body):
        return body.get("tool_choice") == "required"

    def check(self, path, headers, body):
        require(path == "/v1/chat/completions", f"no such method {path}")
        require("x-goog-api-key" not in headers, "a Gemini key")
        require(all(tool["type"] == "function" and tool["function"]["name"] for tool in body.get("tools", [])), "tools")
        follows = {"user": (None, "system", "assistant"), "assistant": ("user", "tool"), "system": (None,)}
        open_ids, previous = [], None
        for message in body["messages"]:
            has_parts = isinstance(message["content"], list) and message["role"] in self.roles_with_parts
            require(has_parts or isinstance(message["content"], str), "content must be text")
            previous = "assistant" if has_parts and (previous, message["role"]) == ("tool", "user") else previous
            if message["role"] == "tool":
                require(open_ids and open_ids.pop(0) == message["tool_call_id"], "a result answers no call")
            else:
                require(not open_ids and previous in follows[message["role"]], "roles must alternate")
                for call in message.get("tool_calls", []):
                    require(call["id"] and isinstance(json.loads(call["function"]["arguments"]), dict), "bad call")
                    open_ids.append(call["id"])
            previous = message["role"]
        require(not open_ids and previous != "assistant", "the history must end with the user or a result")

    def blocked(self):
        return Raw(200, {"choices": [{"message": {}, "finish_reason": "content_filter"}]})

    def note(self, body):
        pass

    def answer(self, turn: Turn, number):
        message = {"role": "assistant", "content": turn.text or None}
        if turn.calls:
            message["tool_calls"] = [
                {
                    "id": f"id{number}x{index}",
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(args)},
                }
                for index, (name, args) in enumerate(turn.calls)
            ]
        reason = "length" if turn.cut_off else "tool_calls" if turn.calls else "stop"
        return {
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": USAGE["prompt"],
                "completion_tokens": USAGE["output"] + USAGE["thinking"],
                "prompt_tokens_details": {"cached_tokens": USAGE["cached"]},
                "completion_tokens_details": {"reasoning_tokens": USAGE["thinking"]},
            },
        }
