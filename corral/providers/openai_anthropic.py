"""OpenAI's Responses and Anthropic's Messages, through pydantic-ai's direct requests."""

import asyncio
import json
import warnings
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai import ModelResponse, ToolDefinition
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import (
    AgentRunError,
    ModelAPIError,
    ModelConnectionError,
    ModelHTTPError,
    ModelOverloadedError,
    UserError,
)
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.providers import infer_provider_class

from corral.engine.model import CONTEXT_FULL, TOO_LARGE, Reply, Request
from corral.errors import ConfigurationError, ModelUnavailableError, ServiceError
from corral.providers import pydantic_format
from corral.providers.chat_format import UNEXPECTED_JSON
from corral.providers.connection import REQUEST_TIMEOUT, client_settings, within_deadline
from corral.providers.endpoint import PREFIX_KEYS, Endpoint, Provider
from corral.providers.failures import TransientError, http_failure, typed_failure


class OpenAIOrAnthropic:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        client = httpx2.AsyncClient(transport=_BlockingTransport(), timeout=httpx2.Timeout(REQUEST_TIMEOUT, connect=10))
        provider: Any = infer_provider_class(endpoint.provider)
        try:
            self._model = infer_model(endpoint.model, lambda _: provider(api_key=endpoint.key, http_client=client))
        except httpx2.InvalidURL as error:
            raise ConfigurationError(f"{error}. Check {endpoint.provider.name}_BASE_URL.") from None
        self.window = endpoint.window or self._model.context_window
        # Its warnings are for programmers, such as that it dropped the thinking from before a history was shortened.
        warnings.filterwarnings("ignore", module=r"pydantic_ai\.models")

    def ask(self, request: Request) -> Reply:
        try:
            reply = pydantic_format.reply(within_deadline(lambda: self._send(request)), self._endpoint.model)
        except (AgentRunError, UserError, httpx2.HTTPError, AssertionError, *UNEXPECTED_JSON) as error:
            if isinstance(error, UserError) and request.required_tools:  # Some models cannot be made to call.
                return self.ask(replace(request, required_tools=()))
            raise _explain(error, self._endpoint) from None
        if reply.reason == "model_context_window_exceeded":
            raise ServiceError(CONTEXT_FULL, TOO_LARGE)
        return reply

    def _send(self, request: Request) -> ModelResponse:
        messages = list(pydantic_format.messages(request, self._endpoint))
        tools = [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["parameters"],
                strict=False,
            )
            for tool in request.tools
        ]
        parameters = ModelRequestParameters(function_tools=tools)
        settings = self._settings(request)
        return asyncio.run(
            model_request(self._model, messages, model_settings=settings, model_request_parameters=parameters)
        )

    def _settings(self, request: Request) -> Any:
        endpoint = self._endpoint
        is_anthropic = endpoint.provider is Provider.ANTHROPIC
        settings: dict[str, object] = {
            "max_tokens": endpoint.max_tokens,
            "thinking": False if request.thinking == "none" else request.thinking,
            "cache": is_anthropic,  # OpenAI caches unasked.
            "openai_store": False,
            "max_retries": 0,
            "framing_announcement": "never",  # It would be added to the system prompt.
        }
        if not request.allow_calls:
            settings["tool_choice"] = "none"
        elif request.required_tools:  # To name them at Anthropic, the others would have to go, and the cache too.
            settings["tool_choice"] = "required" if is_anthropic else list(request.required_tools)
        return {name: value for name, value in settings.items() if value is not None}


class _BlockingTransport(httpx2.AsyncBaseTransport):
    """Each request has a thread and an event loop of its own, and only a blocking connection can outlast those."""

    def __init__(self) -> None:
        self._client = httpx2.Client(**client_settings())

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = self._client.send(request, stream=True)
        return httpx2.Response(response.status_code, headers=response.headers, content=b"".join(response.iter_raw()))


def _explain(error: Exception, endpoint: Endpoint) -> ServiceError:
    match error:
        case ModelAPIError(body={"error": {"message": message}} | {"message": message}):
            pass
        case ModelConnectionError(__cause__=Exception(__cause__=Exception() as cause)):  # OpenAI's SDK leaves it out.
            message = repr(cause)
        case _:
            message = str(error)
    answered = f"{endpoint.model} answered: {message}"
    body = json.dumps(error.body, default=str) if isinstance(error, ModelAPIError) else ""
    match error:
        case ModelHTTPError(status_code=401 | 403):
            return ServiceError(f"The API key was refused. Check {PREFIX_KEYS[endpoint.provider]}.\n{answered}")
        case ModelHTTPError(status_code=404):
            return ModelUnavailableError(f"The model is unknown or retired. Choose another with -m.\n{answered}")
        case _ if typed := typed_failure(body, answered):
            return typed
        case ModelHTTPError():
            return http_failure(error.status_code, message, body, error.headers)
        case ModelOverloadedError():  # Inside a stream that began with 200.
            return http_failure(529, message)
        case UserError():
            return ServiceError(message, 400)
    return TransientError(f"No usable answer from {endpoint.model}: {message}", attempts=4)
