"""Gemini, through google-genai. The rules it keeps are listed in docs/models.md."""

import base64
import os
import ssl
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai import errors, types

from corral.engine.messages import Call, Json, Message, Text, turns
from corral.engine.model import Flaw, Reply, Request, Usage
from corral.errors import ConfigurationError
from corral.providers.connection import REQUEST_TIMEOUT, client_settings, sendable, within_deadline
from corral.providers.endpoint import GEMINI_WINDOW, VERTEX_HELP, Endpoint, Provider
from corral.providers.gemini_errors import explain
from corral.providers.retry import TransientError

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


class Gemini:
    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext) -> None:
        self._endpoint = endpoint
        self.window = endpoint.window or GEMINI_WINDOW
        is_vertex = endpoint.provider is Provider.VERTEX
        options = types.HttpOptions(
            api_version="v1beta1" if is_vertex else "v1beta",
            timeout=REQUEST_TIMEOUT * 1000,
            client_args={"verify": tls, **client_settings()},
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
            return sendable(replace(_reply(response, endpoint.provider), model=endpoint.model))
        except errors.APIError as error:
            raise explain(error.code, error.details, endpoint) from None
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
        if self._endpoint.thinking:
            level = "minimal" if self._endpoint.thinking == "none" else self._endpoint.thinking  # It has no less.
            config["thinking_config"] = {"thinking_level": level.upper()}
        if request.tools:
            declarations = [
                {
                    "name": t["name"],
                    "description": t["description"],
                    "parameters_json_schema": t["parameters"],
                }
                for t in request.tools
            ]
            config["tools"] = [{"function_declarations": declarations}]
            if not request.allow_calls:
                config["tool_config"] = {"function_calling_config": {"mode": "NONE"}}
            elif request.required_tools:
                mode = {"mode": "ANY", "allowed_function_names": list(request.required_tools)}
                config["tool_config"] = {"function_calling_config": mode}
        return config


def _contents(messages: Sequence[Message], provider: str) -> Iterator[Json]:
    for message, results in turns(messages):
        parts = message.provider_details.get("parts", []) if message.provider == provider else []
        if sum("function_call" in part for part in parts) != len(message.calls):  # Corral 0.2.0 made calls of text.
            parts = []
        yield {"role": "user" if message.role == "user" else "model", "parts": parts or _parts(message)}
        if results:
            responses = [
                {"name": call.name, "id": call.id, "response": {"error" if r.failed else "output": r.content}}
                | ({"parts": _media(r)} if r.media else {})
                for call, r in zip(message.calls, results, strict=True)
            ]
            yield {"role": "user", "parts": [{"function_response": response} for response in responses]}


def _parts(message: Message) -> list[Json]:
    calls: list[Json] = [
        {
            "function_call": {"name": c.name, "id": c.id, "args": c.args_for_history},
            "thought_signature": FOREIGN_SIGNATURE,
        }
        for c in message.calls
    ]
    return [*_media(message), *([{"text": message.content}] if message.content else []), *calls] or [{"text": " "}]


def _media(message: Message) -> list[Json]:
    return [{"inline_data": {"mime_type": m.mime_type, "data": base64.b64decode(m.base64)}} for m in message.media]


def _reply(response: types.GenerateContentResponse, provider: str) -> Reply:
    candidate = response.candidates[0] if response.candidates else types.Candidate()
    parts = (candidate.content and candidate.content.parts) or []
    text = Text("".join(part.text for part in parts if part.text and not part.thought))
    calls = [Call(c.name or "", c.args or {}, c.id) for part in parts if (c := part.function_call)]
    try:
        as_sent = [dumped for part in parts if (dumped := part.model_dump(mode="json", exclude_none=True))]
    except ValueError:  # Half of a surrogate pair.
        as_sent = []
    message = Message("assistant", (text, *calls), provider=provider, provider_details={"parts": as_sent})
    usage = _usage(response.usage_metadata or types.GenerateContentResponseUsageMetadata())
    if response.prompt_feedback and (blocked := response.prompt_feedback.block_reason):
        return Reply(message, usage, Flaw.BLOCKED, f"the prompt was refused: {blocked.value}")
    reason = candidate.finish_reason.value if candidate.finish_reason else "STOP"
    flaw = FLAWS.get(reason, Flaw.WITHHELD)
    if not (flaw or message.calls or message.content.strip()):
        flaw = Flaw.EMPTY
    return Reply(message, usage, flaw, ": ".join(filter(None, [reason, candidate.finish_message])))


def _usage(counts: types.GenerateContentResponseUsageMetadata) -> Usage:
    prompt = (counts.prompt_token_count or 0) + (counts.tool_use_prompt_token_count or 0)
    output = counts.candidates_token_count or 0
    thinking = counts.thoughts_token_count or 0
    return Usage(prompt, counts.cached_content_token_count or 0, output, thinking, prompt + output + thinking)
