"""From an endpoint to a model. Only the provider that is used gets imported."""

import threading
from contextlib import suppress
from functools import cache

from corral.engine.model import Model
from corral.errors import ConfigurationError
from corral.providers.endpoint import PREFIX_KEYS, Endpoint, Provider


class Connections:
    """Called with an endpoint, it gives the one model for that."""

    def __init__(self) -> None:
        self._connect_once = cache(_connect)
        self._lock = threading.Lock()

    def __call__(self, endpoint: Endpoint) -> Model:
        with self._lock:
            return self._connect_once(endpoint)

    def prepare(self, endpoint: Endpoint) -> None:
        """Connect in the background, because the import of the SDK is most of a short run."""

        def connect() -> None:
            with suppress(Exception):  # It fails again when it is asked for.
                self(endpoint)

        threading.Thread(target=connect, daemon=True).start()


def _connect(endpoint: Endpoint) -> Model:
    try:
        if endpoint.provider is Provider.CHAT_COMPLETIONS:
            from corral.providers.chat_completions import ChatCompletions

            return ChatCompletions(endpoint)
        if endpoint.provider in PREFIX_KEYS:
            from corral.providers.openai_anthropic import OpenAIOrAnthropic

            return OpenAIOrAnthropic(endpoint)
        return _gemini(endpoint)
    except (ImportError, OSError, ValueError) as error:
        raise ConfigurationError(
            f"Cannot set up the connection: {error}. Check the proxy variables and SSL_CERT_FILE."
        ) from error


def _gemini(endpoint: Endpoint) -> Model:
    """Left to itself the SDK loads the certificates twice. Here they load once, while it is imported."""
    from concurrent.futures import ThreadPoolExecutor

    import httpcore2  # noqa: F401  # Needed in the thread, and slower to import there.
    import httpx2

    with ThreadPoolExecutor(1) as pool:
        tls = pool.submit(httpx2.create_ssl_context)
        from corral.providers.gemini import Gemini

        return Gemini(endpoint, tls.result())
