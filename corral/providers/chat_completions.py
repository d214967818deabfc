"""Any server that speaks OpenAI's Chat Completions: llama.cpp, Ollama, vLLM or a hosted one."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import httpx2

from corral.engine.messages import Call, Json, Message, Text, turns
from corral.engine.model import CONTEXT_FULL, REQUEST_TIMEOUT, Flaw, Reply, Request, Usage
from corral.errors import ServiceError
from corral.providers.endpoint import SERVER_KEY, Endpoint
from corral.providers.retry import TransientError, http_failure

FLAWS = {
    "length": Flaw.CUT_OFF,
    "content_filter": Flaw.BLOCKED,
    "abort": Flaw.WITHHELD,
    "error": Flaw.WITHHELD,
}
NO_TOOLS = "This model, or the way its server was started, does not support tools. Choose one that does."
CAUSES = {
    r"exceed_context_size|context_length_exceeded|(maximum|exceeds? the).{0,20} context": CONTEXT_FULL,
    r"does not support tools|requires --jinja|--enable-auto-tool-choice|support tool use": NO_TOOLS,
    r"model_not_found|model.{0,200}(not found|does not exist)": (
        "The server does not have this model. Name one that it has with -m."
    ),
    r"insufficient_quota": "The account's quota is used up. Add credit, then go on.",
}
ADVICE = {
    401: f"The server refused the key. Set {SERVER_KEY}.",
    403: f"The server refused the key. Set {SERVER_KEY}.",
    404: "The server has nothing at this address. A base URL usually ends in /v1.",
}
CALL_AS_TEXT = re.compile(r'<tool_call>\s*[\[{<]|\A\s*(```\w*\s*)?\[?\s*\{\s*"name":\s*"\w+",\s*"(argu|param)')
"""A call that the server failed to parse. Taken for an answer, it would end the run as a success."""


class ChatCompletions:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._name = f"{endpoint.provider} {endpoint.base_url}"  # One server may refuse what another attached.
        url = httpx2.URL(str(endpoint.base_url))
        self._url = url.copy_with(path=url.path.rstrip("/") + "/chat/completions")
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
            timeout=httpx2.Timeout(REQUEST_TIMEOUT, connect=10),
            # A proxy named in the environment must not see what is meant to stay on this machine.
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1") or url.scheme == "https",
        )

    def ask(self, request: Request) -> Reply:
        try:
            response = self._client.post(self._url, json=self._body(request))
        except httpx2.HTTPError as error:
            problem = f"Cannot reach {self._endpoint.base_url} ({error or type(error).__name__})."
            raise TransientError(f"{problem} Is the server running?", attempts=3) from None
        if response.status_code != 200:
            raise self._failure(response)
        try:
            reply = _reply(response.json(), self._name)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._failure(response) from None
        is_llama = response.headers.get("Server") == "llama.cpp"
        if is_llama and request.tools and not reply.message.calls and self._drops_tools:
            raise ServiceError(f"{NO_TOOLS} For llama-server: --jinja, and a chat template that has tools.")
        return reply

    @cached_property
    def _drops_tools(self) -> bool:
        """llama-server says nothing when a template has no place for tools. The model then only talks."""
        try:
            root = self._url.path.removesuffix("/chat/completions").removesuffix("/v1")
            properties = self._client.get(self._url.copy_with(path=f"{root}/props")).json()
            return properties["chat_template_caps"]["supports_tools"] is False
        except (httpx2.HTTPError, LookupError, TypeError, ValueError):
            return False

    def _body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body = {
            "model": self._endpoint.model,
            "messages": [*system, *_messages(request.messages, self._name)],
            "tools": [{"type": "function", "function": tool} for tool in request.tools],
            "tool_choice": "none" if request.tools and not request.allow_calls else None,
            "max_tokens": self._endpoint.max_tokens,
            "reasoning_effort": self._endpoint.thinking,
        }
        return {key: value for key, value in body.items() if value}

    def _failure(self, response: httpx2.Response) -> ServiceError:
        code, text = response.status_code, response.text.strip()
        causes = (advice for sign, advice in CAUSES.items() if re.search(sign, text[:2000], re.I))
        if advice := next(causes, ADVICE.get(code)):
            return ServiceError(f"{advice}\nThe server answered {code}: {text}")
        if code == 200:
            return TransientError(f"The server's answer is not a chat completion: {text}", attempts=2)
        wait = response.headers.get("Retry-After", "")
        return http_failure(code, text, int(wait) if wait.isdecimal() else None)


def _messages(messages: Sequence[Message], provider: str) -> Iterator[Json]:
    for turn, (message, results) in enumerate(turns(messages)):
        attached = message.provider_details if message.provider == provider else {}
        # Some templates insist on nine letters or digits, so that is the form of an id that we make up.
        ids = [call.id or f"c{turn:05}{number:03}" for number, call in enumerate(message.calls)]
        calls = [
            {
                "id": id_,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.args_for_history)},
            }
            for id_, call in zip(ids, message.calls, strict=True)
        ]
        for call, extra in zip(calls, attached.get("calls", ()), strict=False):
            call.update(extra)
        own = {"role": message.role, "content": message.content} | ({"tool_calls": calls} if calls else {})
        yield own | attached.get("message", {})
        for id_, result in zip(ids, results, strict=True):
            content = f"Error: {result.content}" if result.failed else result.content
            yield {"role": "tool", "tool_call_id": id_, "content": content}


def _decoded(arguments: Any) -> Json | str:
    try:
        args = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except ValueError:
        return str(arguments)
    return args if isinstance(args, dict) else str(arguments)


def _attached(received: Json, *understood: str) -> Json:
    return {name: value for name, value in received.items() if name not in understood and value not in (None, [])}


def _reply(body: Json, provider: str) -> Reply:
    choice = body["choices"][0]
    received = choice["message"].get("tool_calls") or ()
    calls = [
        Call(str(call["function"]["name"]), _decoded(call["function"].get("arguments")), call.get("id") or None)
        for call in received
    ]
    details = {
        "message": _attached(choice["message"], "role", "content", "tool_calls"),
        "calls": [_attached(call, "id", "index", "type", "function") for call in received],
    }
    text = re.sub(r"\A\s*<think>.*?(</think>\s*|\Z)", "", choice["message"].get("content") or "", flags=re.S)
    reason = str(choice.get("finish_reason"))
    flaw = FLAWS.get(reason)
    if not flaw and not calls:
        flaw = Flaw.MALFORMED if CALL_AS_TEXT.search(text) else None if text.strip() else Flaw.EMPTY
    message = Message("assistant", (Text(text), *calls), provider=provider, provider_details=details)
    return Reply(message, _usage(body.get("usage") or {}), flaw, reason)


def _usage(counts: Json) -> Usage:
    prompt, completion = int(counts.get("prompt_tokens") or 0), int(counts.get("completion_tokens") or 0)
    cached = int((counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    thinking = int((counts.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    return Usage(prompt, cached, max(completion - thinking, 0), thinking, prompt + completion)
