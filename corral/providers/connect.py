"""From an endpoint to a model. Only the provider that is used gets imported."""

from corral.engine.model import Model
from corral.errors import ConfigurationError
from corral.providers.endpoint import Endpoint, Provider


def connect(endpoint: Endpoint) -> Model:
    try:
        if endpoint.provider is Provider.CHAT_COMPLETIONS:
            from corral.providers.chat_completions import ChatCompletions

            return ChatCompletions(endpoint)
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
