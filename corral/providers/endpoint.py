"""Which model to talk to, where, and with what key."""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from importlib.util import find_spec
from urllib.parse import urlsplit

from corral.errors import ConfigurationError
from corral.providers.variables import Variables

DEFAULT_MODEL = "gemini-helium"
GEMINI_WINDOW = 1_048_576
"""Tokens, for every current model."""
GEMINI_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
SERVER_KEY = "CORRAL_API_KEY"
VERTEX_HELP = "Vertex AI needs GOOGLE_CLOUD_PROJECT with application default credentials, or a key in GOOGLE_API_KEY."
KEY_HELP = "Get a key at https://aistudio.google.com/apikey and set GEMINI_API_KEY, or put it in .env."
PREFIX_HELP = "For another service, give -m openai:MODEL or -m anthropic:MODEL."
EXTRA_HELP = 'the extra corral-agent[models]. In a clone: uv tool install ".[models]", or uv sync --extra models'


class Provider(StrEnum):
    GEMINI = "gemini"
    VERTEX = "vertex"
    CHAT_COMPLETIONS = "chat-completions"
    OPENAI = "openai"
    ANTHROPIC = "anthropic"


PREFIX_KEYS = {Provider.OPENAI: "OPENAI_API_KEY", Provider.ANTHROPIC: "ANTHROPIC_API_KEY"}
"""The providers that are chosen by a prefix, as in `openai:MODEL`, and the variable that holds each one's key."""


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    model: str
    """As the user names it, with its prefix."""
    key: str | None = field(repr=False)
    base_url: str | None = None
    thinking: str | None = None
    max_tokens: int | None = None
    window: int | None = None
    """The model's context in tokens, if the user has said."""
    project: str | None = None

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.base_url or "").hostname or ""
        with suppress(ValueError):
            return not ipaddress.ip_address(host).is_global
        return bool(host) and ("." not in host or host.endswith((".local", ".internal")))


def prefix_of(model: str) -> Provider | None:
    return next((provider for provider in PREFIX_KEYS if model.startswith(f"{provider}:")), None)


def find_endpoint(
    variables: Variables,
    *,
    model: str | None = None,
    key: str | None = None,
    base_url: str | None = None,
    thinking: str | None = None,
    max_tokens: int | None = None,
    window: int | None = None,
    vertex: bool = False,
) -> Endpoint:
    """Fill in what was not given from the variables, and refuse what cannot work."""
    project = None
    if base_url is not None:
        provider = Provider.CHAT_COMPLETIONS
        _check_url(base_url)
        key = key or variables.first(SERVER_KEY)
        if not model:
            raise ConfigurationError("A base URL needs a model too: name one that the server has (-m).")
    elif model and (prefix := prefix_of(model)):
        provider = prefix
        _check_prefixed(model, provider)
        key = key or variables.first(PREFIX_KEYS[provider])
        if not key:
            raise ConfigurationError(f"No API key for {model}. Set {PREFIX_KEYS[provider]}, or put it in .env.")
    elif vertex:
        provider = Provider.VERTEX
        # A stranger's .env must not choose the project that the user's own credentials are spent on.
        project = os.environ.get("GOOGLE_CLOUD_PROJECT")
        key = None if project else key or variables.first(*reversed(GEMINI_KEYS))
        if not (key or project):
            raise ConfigurationError(VERTEX_HELP)
        model = _gemini_model(model, variables)
    else:
        provider = Provider.GEMINI
        key = key or variables.first(*GEMINI_KEYS)
        if not key:
            raise ConfigurationError(f"No API key. {KEY_HELP} {PREFIX_HELP}")
        model = _gemini_model(model, variables)
    key = key and key.strip()
    if key and not re.fullmatch(r"[!-~]+", key):
        raise ConfigurationError("The API key holds a space, a curly quote or the like. Copy it again.")
    return Endpoint(provider, model, key, base_url, thinking, max_tokens, window, project)


def _gemini_model(given: str | None, variables: Variables) -> str:
    model = given or variables.first("GEMINI_MODEL") or DEFAULT_MODEL
    if not re.fullmatch(r"(\w+/)?\w[\w.-]*", model, re.ASCII):
        raise ConfigurationError(f"{model!r} is not a Gemini model id, such as {DEFAULT_MODEL}. {PREFIX_HELP}")
    return model


def _check_prefixed(model: str, provider: Provider) -> None:
    """Nothing is imported yet, since the model may be a fallback that is never needed."""
    if not re.fullmatch(r"\w+:[!-~]+", model):
        raise ConfigurationError(f"{model!r} needs a model's id right after the colon.")
    if not (find_spec("pydantic_ai") and find_spec(provider)):
        raise ConfigurationError(f"{model} needs {EXTRA_HELP}")


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable():
        raise ConfigurationError("The base URL must look like http://localhost:8080/v1.")
    if parts.username or parts.password:
        raise ConfigurationError(f"The base URL is shown and stored, so give its key in {SERVER_KEY}.")
