"""Gemini, through google-genai. The rules it keeps are listed in docs/models.md."""

import base64
import os
import ssl
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai import errors, types

from corral.engine.messages import Call, Json, Message, Text, turns
from corral.engine.model import Flaw, Reply, Request, Usage
from corral.errors import ConfigurationError
from corral.providers.connection import REQUEST_TIMEOUT, client_settings, within_deadline
from corral.providers.endpoint import GEMINI_WINDOW, VERTEX_HELP, Endpoint, Provider
from corral.providers.failures import TransientError
from corral.providers.gemini_errors import explain

FOREIGN_SIGNATURE = b"skip_thought_signature_validator"
"""What Gemini accepts in place of a signature on a call that another model made."""
FLAWS = {
    **dict.fromkeys(["STOP", "FINISH_REASON_UNSPECIFIED"], None),
    **dict.fromkeys(["MAX_TOKENS", "CONTINUATION"], Flaw.CUT_OFF),
    **dict.fromkeys(["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"], Flaw.MALFORMED),
    **dict.fromkeys(["SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"], Flaw.BLOCKED),
    **dict.fromkeys(["ESCALATION", "MODEL_ARMOR", "PUP_LIMITED_DISABLED"], Flaw.BLOCKED),
    **dict.fromkeys(["MISSING_THOUGHT_SIGNATURE", "TOO_MANY_TOOL_CALLS"], Flaw.BLOCKED),
}
"""By finish reason. Any other counts as withheld."""


class Gemini:
    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext) -> None:
        self._endpoint = endpoint
        self.window = endpoint.window or GEMINI_WINDOW
        is_vertex = endpoint.provider is Provider.VERTEX
        options = types.HttpOptions(
            api_version="v1beta1" if is_vertex else "v1beta",
            timeout=REQUEST_TIMEOUT * 1000,
            client_args=client_settings(tls=tls),
            async_client_args={"verify": tls, "ssl": tls},
        )
        location = endpoint.project and (os.environ.get("GOOGLE_CLOUD_LOCATION") or "global")
        self._client = genai.Client(
            api_key=endpoint.key, vertexai=is_vertex, project=endpoint.project, location=location, http_options=options
        )
        # A finish reason that the SDK does not know is reported as a flaw of the reply.
        warnings.filterwarnings("ignore", r"\w+ is not a valid \w+", UserWarning, r"google\.genai")

    def ask(self, request: Request) -> Reply:
        endpoint = self._endpoint
        config = self._config(request)
        contents: Any = list(_contents(request.messages, endpoint.provider))
        try:
            response = within_deadline(
                lambda: self._client.models.generate_content(model=endpoint.model, contents=contents, config=config)
            )
            return _reply(response, endpoint.provider)
        except errors.APIError as error:
            raise explain(error.code, error.details, error.response.headers, endpoint.model) from None
        except (httpx2.HTTPError, TransportError, AttributeError, RecursionError, TypeError, ValueError) as error:
            problem = f"No usable answer from Gemini ({type(error).__name__}: {error})."  # The SDK trusts any JSON.
            raise TransientError(problem, attempts=4) from None
        except GoogleAuthError as error:
            raise ConfigurationError(f"{VERTEX_HELP} {error}") from None

    def _config(self, request: Request) -> Any:
        config: Json = {
            "system_instruction": request.system or None,
            "max_output_tokens": self._endpoint.max_tokens,
            "automatic_function_calling": {"disable": True},
            "automatic_continuation": False,  # It makes requests without limit.
        }
        level = request.thinking
        if level == "none":  # Gemini cannot turn thinking off.
            level = "minimal"
        if level:
            config["thinking_config"] = {"thinking_level": level.upper()}
        if request.tools:
            config["tools"] = [{"function_declarations": list(map(_declaration, request.tools))}]
            if not request.allow_calls:
                config["tool_config"] = {"function_calling_config": {"mode": "NONE"}}
            elif request.required_tools:
                mode = {"mode": "ANY", "allowed_function_names": list(request.required_tools)}
                config["tool_config"] = {"function_calling_config": mode}
        return config


def _declaration(tool: Json) -> Json:
    return {"name": tool["name"], "description": tool["description"], "parameters_json_schema": tool["parameters"]}


def _contents(messages: Sequence[Message], provider: str) -> Iterator[Json]:
    for message, results in turns(messages):
        yield {"role": "user" if message.role == "user" else "model", "parts": _parts(message, provider)}
        if results:
            yield {"role": "user", "parts": list(map(_function_response, message.calls, results))}


def _parts(message: Message, provider: str) -> Any:
    """This service's own reply goes back as it came, unless a stored history gives it calls that it did not make."""
    original = message.provider_details.get("parts") if message.provider == provider else None
    if original and sum("function_call" in part for part in original) == len(message.calls):
        return original
    parts = _media(message)
    if message.content:
        parts.append({"text": message.content})
    for call in message.calls:
        function_call = {"name": call.name, "id": call.id, "args": call.args_for_history}
        parts.append({"function_call": function_call, "thought_signature": FOREIGN_SIGNATURE})
    return parts or [{"text": " "}]


def _function_response(call: Call, result: Message) -> Json:
    key = "error" if result.failed else "output"
    response: Json = {"name": call.name, "id": call.id, "response": {key: result.content}}
    if result.media:
        response["parts"] = _media(result)
    return {"function_response": response}


def _media(message: Message) -> list[Json]:
    return [
        {"inline_data": {"mime_type": media.mime_type, "data": base64.b64decode(media.base64)}}
        for media in message.media
    ]


def _reply(response: types.GenerateContentResponse, provider: str) -> Reply:
    candidate = response.candidates[0] if response.candidates else types.Candidate()
    message = _message((candidate.content and candidate.content.parts) or [], provider)
    usage = _usage(response.usage_metadata or types.GenerateContentResponseUsageMetadata())
    feedback = response.prompt_feedback
    if feedback and feedback.block_reason:
        return Reply(message, usage, Flaw.BLOCKED, f"the prompt was refused: {feedback.block_reason.value}")
    reason = candidate.finish_reason.value if candidate.finish_reason else "STOP"
    flaw = FLAWS.get(reason, Flaw.WITHHELD)
    if candidate.finish_message:
        reason += f": {candidate.finish_message}"
    return Reply(message, usage, flaw, reason)


def _message(parts: list[types.Part], provider: str) -> Message:
    text = Text("".join(part.text for part in parts if part.text and not part.thought))
    function_calls = filter(None, (part.function_call for part in parts))
    calls = [Call(call.name or "", call.args or {}, call.id) for call in function_calls]
    try:
        original = list(filter(None, (part.model_dump(mode="json", exclude_none=True) for part in parts)))
    except ValueError:  # Half of a surrogate pair.
        original = []
    return Message("assistant", (text, *calls), provider=provider, provider_details={"parts": original})


def _usage(counts: types.GenerateContentResponseUsageMetadata) -> Usage:
    prompt = (counts.prompt_token_count or 0) + (counts.tool_use_prompt_token_count or 0)
    output = counts.candidates_token_count or 0
    thinking = counts.thoughts_token_count or 0
    return Usage(prompt, counts.cached_content_token_count or 0, output, thinking, prompt + output + thinking)
