"""One retry policy for every service."""

import time
from dataclasses import dataclass

from corral.engine.events import Retrying, Sink
from corral.engine.model import Model, Reply, Request
from corral.errors import ServiceError
from corral.text.excerpt import clip
from corral.text.mask import Mask

LONGEST_MESSAGE = 1200
ATTEMPTS = 6
LONGEST_WAIT = 300


class TransientError(ServiceError):
    """A failure that may pass. `delay` is how long the service asked us to wait."""

    def __init__(self, message: str, delay: float | None = None, attempts: int = ATTEMPTS) -> None:
        super().__init__(message)
        self.delay = delay
        self.attempts = attempts


def http_failure(code: int, message: str, delay: float | None = None) -> ServiceError:
    """The failure that an HTTP status means when the body says nothing more particular."""
    text = f"The service answered {code}: {message}"
    if code in (408, 499, 504):
        return TransientError(text, delay, attempts=2)
    if code == 429 or code >= 500:
        return TransientError(text, delay)
    return ServiceError(text)


@dataclass(frozen=True)
class RetryingModel:
    """A model that waits out the failures that may pass."""

    model: Model
    emit: Sink
    mask: Mask
    """A service may quote the key in its complaint."""

    def ask(self, request: Request) -> Reply:
        attempt = 1
        while True:
            try:
                return self.model.ask(request)
            except ServiceError as error:
                error.args = (clip(self.mask(str(error)), LONGEST_MESSAGE),)
                if not isinstance(error, TransientError):
                    raise
                wait = 2 ** (attempt - 1) if error.delay is None else error.delay
                if wait > LONGEST_WAIT:
                    raise ServiceError(f"{error}\nIt asks for a wait of {wait:.0f} s. Go on later.") from None
                if attempt >= error.attempts:
                    raise ServiceError(f"{error}\nGave up after {attempt} tries. Go on later.") from None
                self.emit(Retrying(attempt, wait, str(error)))
                time.sleep(wait)
                attempt += 1
