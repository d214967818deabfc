"""What a Chat Completions server tells of itself, beside the protocol. Each kind has an address of its own for it."""

from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any

import httpx2

from corral.errors import ServiceError
from corral.providers.chat_format import UNEXPECTED_JSON
from corral.providers.connection import REQUEST_TIMEOUT, within_deadline

WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length")
"""In a list of models: vLLM, OpenRouter, Groq, Mistral."""
OLLAMA_DEFAULT = 4096
NO_ANSWER = (httpx2.HTTPError, ServiceError, *UNEXPECTED_JSON)
QUESTION_TIMEOUT = 5


class ChatServer:
    def __init__(self, client: httpx2.Client, base: httpx2.URL, model: str) -> None:
        self._client = client
        self._base = base
        self._model = model
        self._api = base.path.rstrip("/")
        self._root = self._api.removesuffix("/v1")

    def window(self, given: int | None) -> int | None:
        """`given` is what the user has said."""
        with suppress(*NO_ANSWER):
            models = self._ask(f"{self._api}/models")["data"]
            if any(model.get("owned_by") == "llamacpp" for model in models):
                return int(self._ask(f"{self._root}/props")["default_generation_settings"]["n_ctx"])
            for model, key in product(models, WINDOW_KEYS):
                if model["id"] == self._model and model.get(key):
                    return int(model[key])
        with suppress(*NO_ANSWER):
            return self._ollama_window(self._ask(f"{self._root}/api/ps")["models"], given)
        return None

    @cached_property
    def drops_tools(self) -> bool:
        """llama-server says nothing when a template has no place for tools. The model then only talks."""
        with suppress(*NO_ANSWER):
            return self._ask(f"{self._root}/props")["chat_template_caps"]["supports_tools"] is False
        return False

    def _ollama_window(self, loaded: list[Any], given: int | None) -> int | None:
        """Only a model that is loaded tells its context. A request with no prompt loads it, as the first would."""
        if self._model.endswith("cloud"):  # It runs elsewhere, with its full context.
            return None
        with suppress(*NO_ANSWER):
            self._ask(f"{self._root}/api/generate", {"model": self._model})
            loaded = self._ask(f"{self._root}/api/ps")["models"]
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        windows = (model.get("context_length") for model in loaded if model.get("name", "").lower() in names)
        return int(next(windows, given) or OLLAMA_DEFAULT)

    def _ask(self, path: str, body: object = None) -> Any:
        method = "POST" if body else "GET"
        seconds = REQUEST_TIMEOUT if body else QUESTION_TIMEOUT
        url = self._base.copy_with(path=path)
        return within_deadline(lambda: self._client.request(method, url, json=body), seconds).raise_for_status().json()
