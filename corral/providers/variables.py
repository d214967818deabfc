"""Settings from the environment, and behind it from `.env`."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path

from corral.errors import ConfigurationError


class Variables:
    """`.env` may be a stranger's, so it is only looked up by name and never put into the environment."""

    def __init__(self) -> None:
        self._sources = (os.environ, _read_dotenv(Path(".env")))

    def every(self, *names: str) -> list[str]:
        values = ((source.get(name) or "").strip() for source in self._sources for name in names)
        return [value for value in values if value]

    def first(self, *names: str) -> str | None:
        return next(iter(self.every(*names)), None)


def _read_dotenv(path: Path) -> Mapping[str, str | None]:
    if not os.path.isfile(path):
        return {}
    from dotenv import dotenv_values

    try:
        data = path.read_bytes()
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from error
    text = data.decode(json.detect_encoding(data), errors="replace")
    # Expanding ${NAME} would let the file copy any secret of the environment into a request.
    return dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)
