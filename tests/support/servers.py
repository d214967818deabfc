"""Chat Completions servers, each with what it attaches to a turn and what it refuses."""

from tests.support.script import Raw
from tests.support.wire import Chat, Negotiable, require


class Attaching(Chat):
    """Wants each turn with calls back with what it had attached, and takes no field that it does not know."""

    model, to_message, to_call = "local", (), ()
    needed = ()
    """What it wants even on a turn whose calls it did not make."""

    def __init__(self):
        self.given = {}

    def answer(self, turn, number):
        body = super().answer(turn, number)
        message = body["choices"][0]["message"]
        message |= {name: self.value(name, number) for name in self.to_message}
        for call in message.get("tool_calls", []):
            call |= {name: self.value(name, number) for name in self.to_call}
            self.given[call["id"]] = (message, call)
        return body

    def value(self, name, number):
        return f"{name} {number}" if name.endswith("content") and name != "extra_content" else [{"data": number}]

    def check(self, path, headers, body):
        super().check(path, headers, body)
        for message in body["messages"]:
            require(message.keys() <= {"role", "content", "tool_calls", "tool_call_id", *self.to_message}, "odd field")
            for call in message.get("tool_calls", []):
                if call["id"] in self.given:
                    given, given_call = self.given[call["id"]]
                    require(all(message[name] == given[name] for name in self.to_message), "not sent back")
                    require(all(call[name] == given_call[name] for name in self.to_call), "not sent back")
                else:
                    require(
                        all(name in message for name in self.needed) and all(n in call for n in self.to_call), "bare"
                    )


class DeepSeek(Attaching):
    model, to_message, needed = "deepseek-reasoner", ("reasoning_content",), ("reasoning_content",)


class GeminiCompatible(Attaching):
    model, to_call = "gemini-helium", ("extra_content",)


class OpenRouter(Attaching):
    to_message = ("reasoning_details",)


class OpenAI(Attaching):
    def check(self, path, headers, body):
        super().check(path, headers, body)
        if "max_tokens" in body:
            raise Negotiable("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if body.get("tools") and body.get("reasoning_effort") != "none":
            raise Negotiable("Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'.")


class Mistral(Attaching):
    roles_with_parts = ("user", "assistant")

    def answer(self, turn, number):
        body = super().answer(turn, number)
        choice = body["choices"][0]
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
        choice["message"]["content"] = [thinking, {"type": "text", "text": turn.text}]
        choice["finish_reason"] = "model_length" if turn.cut_off else choice["finish_reason"]
        return body

    def check(self, path, headers, body):
        super().check(path, headers, body)
        for message in body["messages"]:
            if any(call["id"] in self.given for call in message.get("tool_calls", [])):
                require(message["content"][0]["type"] == "thinking", "not sent back")


class Groq(Attaching):
    to_message = ("reasoning",)


class Ollama(Attaching):
    """The real one cuts a long history without a word. This one fails the test."""

    pages = (
        ("/api/ps", Raw(200, {"models": [{"name": "local:latest", "context_length": 4096}]})),
        ("/api/generate", Raw(200, {"done": True})),
    )

    def check(self, path, headers, body):
        super().check(path, headers, body)
        require(len(str([body["messages"], body.get("tools")])) < 4096 * 4, "the start of the history was dropped")
        if body.get("reasoning_effort") in ("minimal", "xhigh"):
            raise Negotiable('invalid reasoning value (must be "high", "medium", "low" or "none")')


SERVERS = [DeepSeek, GeminiCompatible, OpenRouter, OpenAI, Mistral, Groq, Ollama]
