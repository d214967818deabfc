"""What an error from a Chat Completions server means: wait and try again, or stop and do what."""

import re
from functools import partial

import httpx2

from corral.engine.model import CONTEXT_FULL, TOO_LARGE
from corral.errors import ModelUnavailableError, ServiceError
from corral.providers.endpoint import SERVER_KEY
from corral.providers.failures import NO_CREDIT, NO_SUCH_MODEL, TransientError, http_failure, typed_failure

NO_TOOLS = "This model, or the way its server was started, does not support tools. Choose one that does."
KEY_REFUSED = f"The server refused the key. Set {SERVER_KEY}."
WORDED_CAUSES = (
    (404, r"model.{0,200}(not found|does not exist)", ModelUnavailableError, NO_SUCH_MODEL),
    (429, r"spending cap", ServiceError, NO_CREDIT),
    (
        429,
        r"(?s)PerDay|^(?!.*again in).*per.day",
        ModelUnavailableError,
        "The daily quota for this model is used up. Go on tomorrow.",
    ),
    (500, r"requires --jinja", ServiceError, NO_TOOLS),
    (500, r"context size", partial(ServiceError, status=TOO_LARGE), CONTEXT_FULL),
)
"""Where only words tell a cause from the others of its status: a pattern, the error, and what to do about it."""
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
    if code not in (401, 403) and (typed := typed_failure(text, answered)):
        return typed
    for status, pattern, failure, advice in WORDED_CAUSES:
        if code == status and re.search(pattern, text[:2000], re.I):
            return failure(f"{advice}\n{answered}")
    if code in ADVICE:
        return ServiceError(f"{ADVICE[code]}\n{answered}", code)
    if code == 200:
        return TransientError(f"The server's answer is not a chat completion: {text}", attempts=2)
    return http_failure(code, text, text, response.headers)
