"""The one place where secrets are masked."""

from collections.abc import Iterable
from typing import Any

SHORTEST_SECRET = 8
"""Anything shorter is a placeholder, and masking it would mangle ordinary text."""


class Mask:
    def __init__(self, keys: Iterable[str | None] = ()) -> None:
        self._labels: dict[str, str] = {}
        self.learn(keys, "[key hidden]")

    def learn(self, values: Iterable[str | None], label: str = "[secret]") -> None:
        self._labels |= {value: label for value in values if value and len(value) >= SHORTEST_SECRET}

    def __call__(self, text: str) -> str:
        for value, label in self._labels.items():
            text = text.replace(value, label)
        return text

    def in_json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.in_json(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.in_json(item) for item in value]
        return self(value) if isinstance(value, str) else value
