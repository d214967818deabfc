"""What an error from a Chat Completions server means: wait and try again, or stop and do what."""

import re

import httpx2

from corral.engine.model import CONTEXT_FULL
from corral.errors import ContextFullError, ModelUnavailableError, ServiceError
from corral.providers.endpoint import SERVER_KEY
from corral.providers.retry import TransientError, http_failure

NO_TOOLS = "This model, or the way its server was started, does not support tools. Choose one that does."
CAUSES = (
    (
        r"exceed_context_size|context_length_exceeded|(maximum|exceeds? the).{0,20} context",
        ContextFullError,
        CONTEXT_FULL,
    ),
    (r"does not support tools|requires --jinja|--enable-auto-tool-choice|support tool use", ServiceError, NO_TOOLS),
    (
        r"model_not_found|model_decommissioned|model.{0,200}(not found|does not exist)",
        ModelUnavailableError,
        "The server does not have this model. Name one that it has with -m.",
    ),
    (r"insufficient_quota|spending cap", ServiceError, "The account's quota is used up. Add credit, then go on."),
    (r"PerDay|per.day", ModelUnavailableError, "The daily quota for this model is used up. Go on tomorrow."),
)
"""A pattern in the server's complaint, the error that it means, and what to do about it."""
KEY_REFUSED = f"The server refused the key. Set {SERVER_KEY}."
ADVICE = {
    401: KEY_REFUSED,
    403: KEY_REFUSED,
    404: "The server has nothing at this address. A base URL usually ends in /v1.",
}
INNER_STATUS = re.compile(r'"error": ?\{.{0,2000}?"code": ?"?([45]\d\d)\b', re.S)
"""OpenRouter reports a provider's failure inside a 200."""


def explain(response: httpx2.Response) -> ServiceError:
    code = response.status_code
    text = response.text.strip()
    inner = INNER_STATUS.search(text[:5000])
    if code == 200 and inner:
        code = int(inner[1])
    answered = f"The server answered {code}: {text}"
    for pattern, kind, advice in CAUSES:
        if re.search(pattern, text[:2000], re.I):
            return kind(f"{advice}\n{answered}")
    if code in ADVICE:
        return ServiceError(f"{ADVICE[code]}\n{answered}")
    if "reasoning_effort" in text:
        return ServiceError(f"The server refuses this level of thinking. Try --thinking none.\n{answered}")
    if code == 200:
        return TransientError(f"The server's answer is not a chat completion: {text}", attempts=2)
    wait = response.headers.get("Retry-After", "")
    return http_failure(code, text, int(wait) if wait.isdecimal() else None)
