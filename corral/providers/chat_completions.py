"""Any server that speaks OpenAI's Chat Completions: llama.cpp, Ollama, vLLM or a hosted one."""

from functools import cached_property

import httpx2

from corral.engine.messages import Json, Message
from corral.engine.model import Flaw, Reply, Request, Usage
from corral.errors import ServiceError
from corral.providers import chat_format, written_calls
from corral.providers.chat_errors import NO_TOOLS, explain
from corral.providers.chat_format import UNEXPECTED_JSON
from corral.providers.chat_server import ChatServer
from corral.providers.connection import REQUEST_TIMEOUT, client_settings, within_deadline
from corral.providers.endpoint import Endpoint
from corral.providers.failures import TransientError


class ChatCompletions:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._name = f"{endpoint.provider} {endpoint.base_url}"  # One server may refuse what another attached.
        url = httpx2.URL(str(endpoint.base_url))
        self._url = url.copy_with(path=url.path.rstrip("/") + "/chat/completions")
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
            timeout=httpx2.Timeout(REQUEST_TIMEOUT, connect=10),
            **client_settings(str(url)),
        )
        self._server = ChatServer(self._client, url, endpoint.model)
        self._is_llama = False
        self._limit_name = "max_tokens"
        self._default_effort: str | None = None

    @cached_property
    def window(self) -> int | None:
        """The smaller of what the user and the server say: Ollama keeps to its own, and does not complain."""
        return min(filter(None, (self._endpoint.window, self._server.window(self._endpoint.window))), default=None)

    def ask(self, request: Request) -> Reply:
        response = self._post(request)
        if response.status_code == 400:
            if "tool_use_failed" in response.text:  # Groq's way to report a malformed call.
                return Reply(Message("assistant", ()), Usage(), Flaw.MALFORMED, "tool_use_failed")
            if self._adapt(request, response.text):
                return self.ask(request)
        try:
            reply = chat_format.reply(response.raise_for_status().json(), self._name)
        except (httpx2.HTTPError, *UNEXPECTED_JSON):
            raise explain(response) from None
        if self._is_llama and request.required_tools:
            reply = written_calls.with_formatted_calls(reply)
        if request.tools and request.allow_calls:
            reply = written_calls.with_written_calls(reply, request)
        self._is_llama = response.headers.get("Server") == "llama.cpp"
        if self._is_llama and request.tools and not reply.message.calls and self._server.drops_tools:
            raise ServiceError(f"{NO_TOOLS} For llama-server: --jinja, and a chat template that has tools.")
        return reply

    def _post(self, request: Request) -> httpx2.Response:
        try:
            return within_deadline(lambda: self._client.post(self._url, json=self._body(request)))
        except httpx2.HTTPError as error:
            if self.window is None:  # Ask for it again once the server is up.
                del self.window
            problem = f"Cannot reach {self._endpoint.base_url} ({error})."
            raise TransientError(f"{problem} Is the server running?", attempts=3) from None

    def _body(self, request: Request) -> Json:
        messages = list(chat_format.messages(request.messages, self._name, self._endpoint.model))
        if request.system:
            messages.insert(0, {"role": "system", "content": request.system})
        tools = [{"type": "function", "function": tool} for tool in request.tools]
        body: Json = {"model": self._endpoint.model, "messages": messages, "tools": tools}
        if tools and not request.allow_calls:
            body["tool_choice"] = "none"
        elif request.required_tools and self._is_llama:
            body["response_format"] = written_calls.call_format(request)
        elif request.required_tools:
            body["tool_choice"] = "required"
        body[self._limit_name] = self._endpoint.max_tokens
        body["reasoning_effort"] = request.thinking or self._default_effort
        return {key: value for key, value in body.items() if value}

    def _adapt(self, request: Request, complaint: str) -> bool:
        """OpenAI's later models want two fields that no plainer request would have. Each is added only once."""
        if "max_completion_tokens" in complaint and self._endpoint.max_tokens and self._limit_name == "max_tokens":
            self._limit_name = "max_completion_tokens"
        elif "reasoning_effort" in complaint and not (request.thinking or self._default_effort):
            self._default_effort = "none"
        else:
            return False
        return True
