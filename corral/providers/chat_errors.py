"""What an error from a Chat Completions server means: wait and try again, or stop and do what."""

import re

import httpx2

from corral.engine.model import CONTEXT_FULL, TOO_LARGE
from corral.errors import ModelUnavailableError, ServiceError
from corral.providers.endpoint import SERVER_KEY
from corral.providers.failures import TransientError, http_failure

NO_TOOLS = "This model, or the way its server was started, does not support tools. Choose one that does."
KEY_REFUSED = f"The server refused the key. Set {SERVER_KEY}."
NO_SUCH_MODEL = "The server does not have this model. Name one that it has with -m."
NO_CREDIT = "The account's quota is used up. Add credit, then go on."
TYPED_CAUSES = {
    "API_KEY_INVALID": (ServiceError, KEY_REFUSED),
    "FAILED_PRECONDITION": (ServiceError, "The service is not offered here on this plan."),
    "insufficient_quota": (ServiceError, NO_CREDIT),
    "model_decommissioned": (ModelUnavailableError, NO_SUCH_MODEL),
    "model_not_found": (ModelUnavailableError, NO_SUCH_MODEL),
}
"""The value of a field such as `code`, the error that it means, and what to do about it."""
WORDED_CAUSES = (
    (404, r"model.{0,200}(not found|does not exist)", ModelUnavailableError, NO_SUCH_MODEL),
    (429, r"spending cap", ServiceError, NO_CREDIT),
    (429, r"per.?day", ModelUnavailableError, "The daily quota for this model is used up. Go on tomorrow."),
    (500, r"requires --jinja", ServiceError, NO_TOOLS),
)
"""The same where only words tell a cause from the others of its status. None is a refusal of the request's content."""
TOO_LONG = re.compile(r'"(context_length_exceeded|exceed_context_size_error)"')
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
    for value, (kind, advice) in TYPED_CAUSES.items():
        if f'"{value}"' in text:
            return kind(f"{advice}\n{answered}")
    for status, pattern, kind, advice in WORDED_CAUSES:
        if code == status and re.search(pattern, text[:2000], re.I):
            return kind(f"{advice}\n{answered}")
    if TOO_LONG.search(text) or (code == 500 and "context size" in text.lower()):  # The last is an older llama-server.
        return ServiceError(f"{CONTEXT_FULL}\n{answered}", TOO_LARGE)
    if code in ADVICE:
        return ServiceError(f"{ADVICE[code]}\n{answered}", code)
    if code == 200:
        return TransientError(f"The server's answer is not a chat completion: {text}", attempts=2)
    return http_failure(code, text, text, response.headers)
