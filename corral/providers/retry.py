"""One policy for every service: wait out what may pass, and go on with another model when one cannot be had."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from corral.engine.events import FallingBack, Retrying, Sink
from corral.engine.model import Model, Reply, Request
from corral.errors import ModelUnavailableError, ServiceError
from corral.providers.endpoint import GEMINI_WINDOW, Endpoint, Provider
from corral.providers.sendable import sendable
from corral.secrets.mask import Mask
from corral.text.excerpt import clip

LONGEST_MESSAGE = 1200
ATTEMPTS = 6
ATTEMPTS_WHEN_OVERLOADED = 14
"""About four and a half minutes."""
LONGEST_BACKOFF = 30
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
    if code in (503, 529):
        return TransientError(text, delay, ATTEMPTS_WHEN_OVERLOADED)
    if code == 429 or code >= 500:
        return TransientError(text, delay)
    return ServiceError(text)


class RetryingModel:
    def __init__(self, endpoints: Sequence[Endpoint], connect: Callable[[Endpoint], Model], emit: Sink, mask: Mask):
        """The endpoints after the first are fallbacks. The mask is for a service that quotes the key in a complaint."""
        self.endpoint, *self._fallbacks = endpoints
        self._connect = connect
        self._emit = emit
        self._mask = mask

    def connect(self) -> Model:
        return self._connect(self.endpoint)

    @property
    def window(self) -> int | None:
        """Gemini's is known before its SDK has loaded."""
        if self.endpoint.provider not in (Provider.GEMINI, Provider.VERTEX):
            return self.connect().window
        return self.endpoint.window or GEMINI_WINDOW

    def ask(self, request: Request) -> Reply:
        while True:
            try:
                reply = self._ask_with_retries(request)
                return sendable(replace(reply, model=self.endpoint.model))
            except ModelUnavailableError as error:
                if not self._fallbacks:
                    raise
                self.endpoint = self._fallbacks.pop(0)
                self._emit(FallingBack(self.endpoint.model, str(error)))

    def _ask_with_retries(self, request: Request) -> Reply:
        attempt = 1
        while True:
            try:
                return self.connect().ask(request)
            except ServiceError as error:
                error.args = (clip(self._mask(str(error)), LONGEST_MESSAGE),)
                if isinstance(error, TransientError):
                    self._wait(error, attempt)
                    attempt += 1
                elif type(error) is ServiceError and request.required_tools:  # Not every server can require a call.
                    request = replace(request, required_tools=())
                else:
                    raise

    def _wait(self, error: TransientError, attempt: int) -> None:
        """Raises ModelUnavailableError if another try is not worth the wait."""
        seconds = error.delay
        if seconds is None:
            seconds = min(2 ** (attempt - 1), LONGEST_BACKOFF)
        if seconds > LONGEST_WAIT:
            raise ModelUnavailableError(f"{error}\nIt asks for a wait of {seconds:.0f} s. Go on later.") from None
        if attempt >= error.attempts or (self._fallbacks and attempt >= ATTEMPTS):
            raise ModelUnavailableError(f"{error}\nGave up after {attempt} tries. Go on later.") from None
        self._emit(Retrying(attempt, seconds, str(error)))
        time.sleep(seconds)
