"""Which model to talk to, where, and with what key."""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from agent.errors import ConfigurationError
from agent.model import Model

DEFAULT_MODEL = "gemini-helium"
GEMINI_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
SERVER_KEY = "CORRAL_API_KEY"
KEY_HELP = "Get a key at https://aistudio.google.com/apikey and set GEMINI_API_KEY, or put it in .env."
SHORTEST_SECRET = 8
"""Anything shorter is a placeholder, and masking it would mangle ordinary text."""


class Variables:
    """The environment, and behind it `.env`, which may be a stranger's and so is only looked up by name."""

    def __init__(self) -> None:
        self._sources = (os.environ, _read_dotenv(Path(".env")))

    def every(self, *names: str) -> list[str]:
        values = ((source.get(name) or "").strip() for source in self._sources for name in names)
        return [value for value in values if value]

    def first(self, *names: str) -> str | None:
        return next(iter(self.every(*names)), None)


def _read_dotenv(path: Path) -> Mapping[str, str | None]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        data = path.read_bytes()
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from error
    text = data.decode(json.detect_encoding(data), errors="replace")
    # Expanding ${NAME} would let the file copy any secret of the environment into a request.
    return dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)


def mask(text: str, keys: Iterable[str | None]) -> str:
    for key in keys:
        if key and len(key) >= SHORTEST_SECRET:
            text = text.replace(key, "[key hidden]")
    return text


@dataclass(frozen=True)
class Endpoint:
    model: str
    key: str | None = field(repr=False)
    base_url: str | None = None
    """An OpenAI-compatible server. None means Gemini."""
    thinking: str | None = None
    max_tokens: int | None = None

    def connect(self) -> Model:
        try:
            if self.base_url:
                from agent.chat_completions import ChatCompletions

                return ChatCompletions(self)
            return self._gemini()
        except (ImportError, OSError, ValueError) as error:
            raise ConfigurationError(
                f"Cannot set up the connection: {error}. Check the proxy variables and SSL_CERT_FILE."
            ) from error

    def _gemini(self) -> Model:
        """Left to itself the SDK loads the certificates twice. Here they load once, while it is imported."""
        from concurrent.futures import ThreadPoolExecutor

        import httpcore2  # noqa: F401  # Needed in the thread, and slower to import there.
        import httpx2

        with ThreadPoolExecutor(1) as pool:
            tls = pool.submit(httpx2.create_ssl_context)
            from agent.gemini import Gemini

            return Gemini(self, tls.result())


def find_endpoint(
    variables: Variables,
    *,
    model: str | None = None,
    key: str | None = None,
    base_url: str | None = None,
    thinking: str | None = None,
    max_tokens: int | None = None,
) -> Endpoint:
    """Fill in what was not given from the variables, and refuse what cannot work."""
    if base_url is None:
        model = model or variables.first("GEMINI_MODEL") or DEFAULT_MODEL
        key = key or variables.first(*GEMINI_KEYS)
        if not key:
            raise ConfigurationError(f"No API key. {KEY_HELP}")
        if not re.fullmatch(r"(\w+/)?\w[\w.-]*", model, re.ASCII):
            raise ConfigurationError(f"{model!r} is not a Gemini model id, such as {DEFAULT_MODEL}.")
    else:
        _check_url(base_url)
        key = key or variables.first(SERVER_KEY)
        if not model:
            raise ConfigurationError("A base URL needs a model too: name one that the server has (-m).")
    key = key and key.strip()
    if key and not re.fullmatch(r"[!-~]+", key):
        raise ConfigurationError("The API key holds a space, a curly quote or the like. Copy it again.")
    return Endpoint(model, key, base_url, thinking, max_tokens)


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
