"""Settings from the environment, and behind it from `.env`."""

import io
import os
from collections.abc import Mapping
from pathlib import Path

from corral.errors import ConfigurationError, Refusal
from corral.text.reading import decode


class Variables:
    """`.env` may be a stranger's, so it is only looked up by name and never put into the environment."""

    def __init__(self) -> None:
        self._sources = (os.environ, _read_dotenv(Path(".env")))

    def every(self, *names: str) -> list[str]:
        values = ((source.get(name) or "").strip() for source in self._sources for name in names)
        return list(filter(None, values))

    def first(self, *names: str) -> str | None:
        return next(iter(self.every(*names)), None)


def _read_dotenv(path: Path) -> Mapping[str, str | None]:
    if not os.path.isfile(path):
        return {}
    from dotenv import dotenv_values

    try:
        text = decode(path.read_bytes(), "replace")
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from error
    except Refusal as refusal:
        raise ConfigurationError(f"Cannot read {path}. {refusal} Save it as UTF-8.") from None
    # Expanding ${NAME} would let the file copy any secret of the environment into a request.
    return dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)
