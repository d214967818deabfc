"""Gemini, through google-genai. The rules it keeps are listed in docs/models.md."""

import ssl
from collections.abc import Iterator, Sequence
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types

from corral.engine.messages import Call, Json, Message, Text, turns
from corral.engine.model import REQUEST_TIMEOUT, Flaw, Reply, Request, Usage
from corral.providers.endpoint import Endpoint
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
        options = types.HttpOptions(
            api_version="v1beta",
            timeout=REQUEST_TIMEOUT * 1000,
            client_args={
                "verify": tls,
                "follow_redirects": False,  # A redirect would take the key along.
                "limits": httpx2.Limits(keepalive_expiry=120),
            },
            async_client_args={"verify": tls, "ssl": tls},
        )
        self._client = genai.Client(api_key=endpoint.key, vertexai=False, http_options=options)

    def ask(self, request: Request) -> Reply:
        contents: Any = list(_contents(request.messages, self._endpoint.provider))
        try:
            response = self._client.models.generate_content(
                model=self._endpoint.model, contents=contents, config=self._config(request)
            )
            return _reply(response, self._endpoint.provider)
        except errors.APIError as error:
            raise explain(error.code, error.details, self._endpoint) from None
        except (httpx2.HTTPError, AttributeError, TypeError, ValueError) as error:  # The SDK trusts any JSON.
            raise TransientError(
                f"No usable answer from Gemini ({type(error).__name__}: {error}).", attempts=4
            ) from None

    def _config(self, request: Request) -> Any:
        config: Json = {
            "system_instruction": request.system or None,
            "max_output_tokens": self._endpoint.max_tokens,
            "automatic_function_calling": {"disable": True},
            "automatic_continuation": False,  # It makes requests without limit.
        }
        if self._endpoint.thinking:
            config["thinking_config"] = {"thinking_level": self._endpoint.thinking.upper()}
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
        return config


def _contents(messages: Sequence[Message], provider: str) -> Iterator[Json]:
    for message, results in turns(messages):
        parts = message.provider_details.get("parts") if message.provider == provider else None
        yield {"role": "user" if message.role == "user" else "model", "parts": parts or _parts(message)}
        if results:
            responses = [
                {"name": call.name, "id": call.id, "response": {"error" if r.failed else "output": r.content}}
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
    return [{"text": message.content}, *calls] if message.content else calls or [{"text": " "}]


def _reply(response: types.GenerateContentResponse, provider: str) -> Reply:
    candidate = response.candidates[0] if response.candidates else types.Candidate()
    parts = (candidate.content and candidate.content.parts) or []
    text = Text("".join(part.text for part in parts if part.text and not part.thought))
    calls = [Call(c.name or "", c.args or {}, c.id) for part in parts if (c := part.function_call)]
    as_sent = [dumped for part in parts if (dumped := part.model_dump(mode="json", exclude_none=True))]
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
    output, thinking = counts.candidates_token_count or 0, counts.thoughts_token_count or 0
    return Usage(prompt, counts.cached_content_token_count or 0, output, thinking, prompt + output + thinking)
