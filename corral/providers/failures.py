"""What a failure means at any service: its status, the wait that it states, and the quota that it names."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial

from corral.engine.model import CONTEXT_FULL, TOO_LARGE
from corral.errors import ModelUnavailableError, ServiceError

ATTEMPTS = 6
ATTEMPTS_BY_STATUS = {408: 2, 429: 8, 499: 2, 503: 14, 504: 2, 529: 14}
"""With no stated wait, 8 take a minute and a half, and 14 four and a half."""
NO_CREDIT = "The account's quota is used up. Add credit, then go on."
NO_SUCH_MODEL = "The server does not have this model. Name one that it has with -m."
TYPED_CAUSES = (
    ("API_KEY_INVALID|invalid_api_key", ServiceError, "The API key was refused."),
    ("FAILED_PRECONDITION", ServiceError, "The service is not offered here on this plan."),
    ("content_filter|content_policy_violation|invalid_prompt", ServiceError, "The service has blocked the prompt."),
    ("insufficient_quota|billing_hard_limit_reached|billing_error", ModelUnavailableError, NO_CREDIT),
    ("model_not_found|model_decommissioned", ModelUnavailableError, NO_SUCH_MODEL),
    ("context_length_exceeded|exceed_context_size_error", partial(ServiceError, status=TOO_LARGE), CONTEXT_FULL),
)
"""The values of a field such as `code`, the error that they mean, and what to do about it."""
STATED_WAIT = re.compile(
    r"(?i)(?:(?:retry|again)[ _-]?(?:in|after|delay)(?:_seconds)?|\bwait(?: for)?)\W{1,4}"
    r"(\d[\d.]*+(?![-:])(?: ?(?:ms|h|m|s)[a-z]* ?[\d.]*){0,3})"
)
DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|mill|h|m|)")
SECONDS = {"ms": 0.001, "mill": 0.001, "h": 3600, "m": 60, "": 1}
ABOUT_TOKENS = re.compile(r"(?i)(?<!output)(?<!output )tokens.{0,12}per.?min|\bTPM\b")
QUOTA = re.compile(r'(?:quotaValue": ?"?|Limit )(\d{1,12})|(\d{1,12}) (?:input )?tokens per min')
REQUESTED = re.compile(r"Requested ~?(\d{1,12})")


class TransientError(ServiceError):
    """A failure that may pass."""

    def __init__(self, message: str, attempts: int, status: int | None = None, delay: float | None = None) -> None:
        super().__init__(message, status)
        self.attempts = attempts
        self.delay = delay
        """How long the service asked us to wait."""
        self.token_quota: int | None = None
        """For a minute, if that is what ran out. This and the next are 0 where the service gives no number."""
        self.tokens_requested = 0


def typed_failure(body: str, answered: str) -> ServiceError | None:
    for values, failure, advice in TYPED_CAUSES:
        if re.search(f'"(code|type|status|reason)": ?"({values})"', body):
            return failure(f"{advice}\n{answered}")
    return None


def http_failure(code: int, message: str, body: str = "", headers: Mapping[str, str] | None = None) -> ServiceError:
    """For a response that names no cause which is particular to its service."""
    text = f"The service answered {code}: {message}"
    if code == TOO_LARGE:
        return ServiceError(f"{CONTEXT_FULL}\n{text}", code)
    if code < 500 and code not in ATTEMPTS_BY_STATUS:
        return ServiceError(text, code)
    body = re.sub(r"(?<=\d),(?=\d{3})", "", body[:20_000])
    in_headers = _wait_in_headers({name.lower(): value for name, value in (headers or {}).items()})
    delay = max(in_headers or 0, _wait_in(body) or 0) or (60 if "PerMinute" in body else None)
    error = TransientError(text, ATTEMPTS_BY_STATUS.get(code, ATTEMPTS), code, delay)
    if code == 429 and ABOUT_TOKENS.search(body):
        error.token_quota = max((int("".join(found)) for found in QUOTA.findall(body)), default=0)
        error.tokens_requested = max(map(int, REQUESTED.findall(body)), default=0)
    return error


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
    return None
