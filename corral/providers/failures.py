"""What a failure means at any service: its status, the wait that it states, and the quota that it names."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from corral.engine.model import CONTEXT_FULL, TOO_LARGE
from corral.errors import ServiceError

ATTEMPTS = 6
ATTEMPTS_BY_STATUS = {408: 2, 429: 8, 499: 2, 503: 14, 504: 2, 529: 14}
"""With no stated wait, 8 take a minute and a half, and 14 four and a half."""
STATED_WAIT = re.compile(r"(?i)(?:retry|again)[ _-]?(?:in|after|delay)\W{1,4}(\d[\d.]*(?: ?[a-z]+ ?[\d.]*){0,3})")
DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|mill|h|m|)")
SECONDS = {"ms": 0.001, "mill": 0.001, "h": 3600, "m": 60, "": 1}
ABOUT_TOKENS = re.compile(r"(?i)tokens.{0,12}per.?min|\bTPM\b")
QUOTA = re.compile(r'(?i)(?:quotaValue": ?"?|\blimit:? )(\d{1,12})|(\d[\d,]{0,14}) input tokens per')


class TransientError(ServiceError):
    """A failure that may pass."""

    def __init__(
        self,
        message: str,
        attempts: int,
        status: int | None = None,
        delay: float | None = None,
        token_quota: int | None = None,
    ) -> None:
        super().__init__(message, status)
        self.attempts = attempts
        self.delay = delay
        """How long the service asked us to wait."""
        self.token_quota = token_quota
        """For a minute, if that is what ran out. It is 0 where the service gives no number."""


def http_failure(code: int, message: str, body: str = "", headers: Mapping[str, str] | None = None) -> ServiceError:
    """For a response that names no cause which is particular to its service."""
    text = f"The service answered {code}: {message}"
    if code == TOO_LARGE:
        return ServiceError(f"{CONTEXT_FULL}\n{text}", code)
    if code < 500 and code not in ATTEMPTS_BY_STATUS:
        return ServiceError(text, code)
    body = body[:20_000]
    quota = None
    if code == 429 and ABOUT_TOKENS.search(body):
        quota = max((int("".join(found).replace(",", "")) for found in QUOTA.findall(body)), default=0)
    delay = _wait_in_headers({name.lower(): value for name, value in (headers or {}).items()}) or _wait_in(body)
    return TransientError(text, ATTEMPTS_BY_STATUS.get(code, ATTEMPTS), code, delay, quota)


def _wait_in_headers(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, OverflowError, TypeError, ValueError):
        return (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds()
    return None


def _wait_in(body: str) -> float | None:
    """Such as "retryDelay": "48s", or "try again in 1m2.5s". The last is taken, because details follow the message."""
    stated = STATED_WAIT.findall(body)
    if stated:
        seconds = sum(float(number) * SECONDS[unit] for number, unit in DURATION.findall(stated[-1].lower()))
        return seconds + 1  # Gemini rounds its figure down.
    return 60 if "PerMinute" in body else None
