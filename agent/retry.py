"""One retry policy for every service."""

import time

from agent.errors import ServiceError
from agent.events import Retrying, Sink
from agent.model import Model, Reply, Request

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


def ask_patiently(model: Model, request: Request, emit: Sink) -> Reply:
    attempt = 1
    while True:
        try:
            return model.ask(request)
        except TransientError as error:
            wait = 2 ** (attempt - 1) if error.delay is None else error.delay
            if wait > LONGEST_WAIT:
                raise ServiceError(f"{error}\nIt asks for a wait of {wait:.0f} s. Go on later.") from None
            if attempt >= error.attempts:
                raise ServiceError(f"{error}\nGave up after {attempt} tries. Go on later.") from None
            emit(Retrying(attempt, wait, str(error)))
            time.sleep(wait)
            attempt += 1
