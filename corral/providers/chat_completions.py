"""Any server that speaks OpenAI's Chat Completions: llama.cpp, Ollama, vLLM or a hosted one."""

import re
from dataclasses import replace
from functools import cached_property

import httpx2

from corral.engine.messages import Json, Message
from corral.engine.model import CONTEXT_FULL, Flaw, Reply, Request, Usage
from corral.errors import ContextFullError, ModelUnavailableError, ServiceError
from corral.providers import chat_format, written_calls
from corral.providers.chat_server import ChatServer
from corral.providers.connection import REQUEST_TIMEOUT, client_settings, sendable, within_deadline
from corral.providers.endpoint import SERVER_KEY, Endpoint
from corral.providers.retry import TransientError, http_failure

NO_TOOLS = "This model, or the way its server was started, does not support tools. Choose one that does."
CAUSES = {
    r"exceed_context_size|context_length_exceeded|(maximum|exceeds? the).{0,20} context": (
        ContextFullError,
        CONTEXT_FULL,
    ),
    r"does not support tools|requires --jinja|--enable-auto-tool-choice|support tool use": (ServiceError, NO_TOOLS),
    r"model_not_found|model_decommissioned|model.{0,200}(not found|does not exist)": (
        ModelUnavailableError,
        "The server does not have this model. Name one that it has with -m.",
    ),
    r"insufficient_quota|spending cap": (ServiceError, "The account's quota is used up. Add credit, then go on."),
    r"PerDay|per.day": (ModelUnavailableError, "The daily quota for this model is used up. Go on tomorrow."),
}
ADVICE = {
    401: f"The server refused the key. Set {SERVER_KEY}.",
    403: f"The server refused the key. Set {SERVER_KEY}.",
    404: "The server has nothing at this address. A base URL usually ends in /v1.",
}
NEAREST_EFFORT = {"minimal": "low", "xhigh": "high"}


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
            **client_settings(),
        )
        self._server = ChatServer(self._client, url, endpoint.model)
        self._is_llama = False
        self._settings: Json = {"max_tokens": endpoint.max_tokens, "reasoning_effort": endpoint.thinking}

    @cached_property
    def window(self) -> int | None:
        """The smaller of what the user and the server say: Ollama keeps to its own, and does not complain."""
        return min(filter(None, (self._endpoint.window, self._server.window())), default=None)

    def ask(self, request: Request) -> Reply:
        try:
            response = within_deadline(lambda: self._client.post(self._url, json=self._body(request)))
        except httpx2.HTTPError as error:
            if self.window is None:  # It may say, once it is up.
                del self.window
            problem = f"Cannot reach {self._endpoint.base_url} ({error or type(error).__name__})."
            raise TransientError(f"{problem} Is the server running?", attempts=3) from None
        if response.status_code == 400 and "tool_use_failed" in response.text:  # Groq.
            return Reply(Message("assistant", ()), Usage(), Flaw.MALFORMED, "tool_use_failed", self._endpoint.model)
        if response.status_code == 400 and self._adapt(response.text):
            return self.ask(request)
        try:
            reply = chat_format.reply(response.raise_for_status().json(), self._name)
        except (httpx2.HTTPError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise self._failure(response) from None
        if self._is_llama and request.required_tools:
            reply = written_calls.with_formatted_call(reply)
        if request.tools and request.allow_calls:
            reply = written_calls.with_written_calls(reply, request)
        self._is_llama = response.headers.get("Server") == "llama.cpp"
        if self._is_llama and request.tools and not reply.message.calls and self._server.drops_tools:
            raise ServiceError(f"{NO_TOOLS} For llama-server: --jinja, and a chat template that has tools.")
        return sendable(replace(reply, model=self._endpoint.model))

    def _body(self, request: Request) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body = {
            "model": self._endpoint.model,
            "messages": [*system, *chat_format.messages(request.messages, self._name, self._endpoint.model)],
            "tools": [{"type": "function", "function": tool} for tool in request.tools],
            **self._choice(request),
            **self._settings,
        }
        return {key: value for key, value in body.items() if value}

    def _choice(self, request: Request) -> Json:
        if request.tools and not request.allow_calls:
            return {"tool_choice": "none"}
        if request.required_tools and self._is_llama:
            return {"response_format": written_calls.call_format(request)}
        return {"tool_choice": "required"} if request.required_tools else {}

    def _adapt(self, complaint: str) -> bool:
        """Change a setting that this server refuses, to the nearest that it takes. Each can change only once."""
        settings = self._settings
        effort = self._settings["reasoning_effort"]
        if "max_completion_tokens" in complaint and settings["max_tokens"]:
            settings |= {"max_tokens": None, "max_completion_tokens": settings["max_tokens"]}
        elif effort in NEAREST_EFFORT and re.search("(?i)reasoning|think", complaint):
            settings["reasoning_effort"] = NEAREST_EFFORT[effort]
        elif not effort and "reasoning_effort" in complaint:  # OpenAI's later models take tools only without it.
            settings["reasoning_effort"] = "none"
        else:
            return False
        return True

    def _failure(self, response: httpx2.Response) -> ServiceError:
        code = response.status_code
        text = response.text.strip()
        if code == 200 and (inner := re.search(r'"error": ?\{.{0,2000}?"code": ?"?([45]\d\d)\b', text[:5000], re.S)):
            code = int(inner[1])  # OpenRouter reports a provider's failure inside a 200.
        causes = (cause for sign, cause in CAUSES.items() if re.search(sign, text[:2000], re.I))
        kind, advice = next(causes, (ServiceError, ADVICE.get(code)))
        if "reasoning_effort" in text and not advice:
            advice = "The server refuses this level of thinking. Try --thinking none."
        if advice:
            return kind(f"{advice}\nThe server answered {code}: {text}")
        if code == 200:
            return TransientError(f"The server's answer is not a chat completion: {text}", attempts=2)
        wait = response.headers.get("Retry-After", "")
        return http_failure(code, text, int(wait) if wait.isdecimal() else None)
