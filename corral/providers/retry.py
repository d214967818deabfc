"""One policy for every service: wait out what may pass, and go on with another model when one cannot be had."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from corral.engine.context import tokens_in
from corral.engine.events import FallingBack, Retrying, Sink
from corral.engine.model import TOO_LARGE, Model, Reply, Request
from corral.errors import ModelUnavailableError, ServiceError
from corral.providers.endpoint import GEMINI_WINDOW, Endpoint, Provider
from corral.providers.failures import ATTEMPTS, TransientError
from corral.providers.sendable import sendable
from corral.secrets.mask import Mask
from corral.text.excerpt import clip

LONGEST_MESSAGE = 1200
LONGEST_BACKOFF = 30
LONGEST_WAIT = 300
MINUTE = 60
SMALLEST_QUOTA = 6000
"""Tokens in a minute, on any plan that we know of."""


class RetryingModel:
    def __init__(self, endpoints: Sequence[Endpoint], connect: Callable[[Endpoint], Model], emit: Sink, mask: Mask):
        """The mask is for a service that quotes the key in a complaint."""
        self.use(endpoints)
        self._connect = connect
        self._emit = emit
        self._mask = mask

    def use(self, endpoints: Sequence[Endpoint]) -> None:
        """Those after the first are fallbacks."""
        self.endpoint, *self._fallbacks = endpoints

    def connect(self) -> Model:
        return self._connect(self.endpoint)

    @property
    def name(self) -> str:
        return self.endpoint.model

    @property
    def thinking(self) -> str | None:
        return self.endpoint.thinking

    @property
    def window(self) -> int | None:
        """Gemini's is known before its SDK has loaded."""
        if self.endpoint.provider in (Provider.GEMINI, Provider.VERTEX):
            return self.endpoint.window or GEMINI_WINDOW
        return self.connect().window

    def fall_back(self, reason: str) -> bool:
        if not self._fallbacks:
            return False
        self.endpoint = self._fallbacks.pop(0)
        self._emit(FallingBack(self.name, reason))
        return True

    def ask(self, request: Request) -> Reply:
        """Each cause of failure has its own count of tries."""
        tries = Counter[int | None]()
        waited_for_tokens = 0.0
        while True:
            try:
                return sendable(replace(self.connect().ask(request), model=self.name))
            except ServiceError as error:
                error.args = (clip(self._mask(str(error)), LONGEST_MESSAGE),)
                if not isinstance(error, TransientError):
                    raise
                if _is_over_the_quota(request, error, waited_for_tokens):
                    raise ModelUnavailableError(f"{error}\nOne request is over the quota.", TOO_LARGE) from None
                tries[error.status] += 1
                seconds = self._seconds_to_wait(error, tries)
                self._emit(Retrying(tries.total(), seconds, str(error)))
                time.sleep(seconds)
                if error.token_quota is not None:
                    waited_for_tokens += seconds

    def _seconds_to_wait(self, error: TransientError, tries: Counter[int | None]) -> float:
        """Raises ModelUnavailableError if another try is not worth the wait."""
        attempt = tries[error.status]
        seconds: float = max(min(2 ** (tries.total() - 1), LONGEST_BACKOFF), error.delay or 0)
        if seconds > LONGEST_WAIT:
            raise ModelUnavailableError(f"{error}\nIt asks for a wait of {seconds:.0f} s. Go on later.") from None
        if attempt >= error.attempts or (self._fallbacks and attempt >= ATTEMPTS):
            raise ModelUnavailableError(f"{error}\nGave up after {attempt} tries. Go on later.", error.status) from None
        return round(seconds, 3)


def _is_over_the_quota(request: Request, error: TransientError, waited: float) -> bool:
    """By the service's count or our estimate. Where that leaves a doubt, by a minute's wait that has not helped."""
    quota = error.token_quota
    if quota is None:
        return False
    if quota and error.tokens_requested:
        return quota < error.tokens_requested
    tokens = tokens_in(request)
    return 0 < quota < tokens or (waited >= MINUTE and tokens > (quota / 2 or SMALLEST_QUOTA))
