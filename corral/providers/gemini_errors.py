"""What an error from Gemini means: wait and try again, or stop and do what."""

import json
import re

from corral.engine.model import CONTEXT_FULL
from corral.errors import ContextFullError, ModelUnavailableError, ServiceError
from corral.providers.endpoint import KEY_HELP, Endpoint
from corral.providers.retry import http_failure

ROOMIER_MODEL = "use a model with a larger free quota: -m gemini-3.5-flash-lite"
ADVICE = {
    401: f"The API key was refused. {KEY_HELP}",
    402: "The prepaid credit is used up. Add credit to the key's project.",
    403: "The key may not use this API. Check its project, or make a new key.",
    404: "The model is unknown or retired. Choose another with -m or GEMINI_MODEL.",
}


def explain(code: int, body: object, endpoint: Endpoint) -> ServiceError:
    error = body.get("error", body) if isinstance(body, dict) else body
    message = str(error.get("message", error) if isinstance(error, dict) else error)
    # Details come in any order and in several shapes, so they are searched as text.
    details = json.dumps(body, default=str)
    if advice := _final_advice(code, details, endpoint.model):
        is_of_the_model = code == 404 or (code == 429 and "spending cap" not in details)
        kind = (
            ContextFullError if advice == CONTEXT_FULL else ModelUnavailableError if is_of_the_model else ServiceError
        )
        return kind(f"{advice}\nGemini answered {code}: {message}")
    if delay := re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', details):
        return http_failure(code, message, float(delay[1]) + 1)  # The service rounds its figure down.
    return http_failure(code, message, 60 if "PerMinute" in details else None)


def _final_advice(code: int, details: str, model: str) -> str | None:
    """What to do about an error that no short wait will cure, whatever delay it offers."""
    if code == 429 and "spending cap" in details:
        return "The project has reached its monthly spending cap. Raise it in AI Studio, or go on next month."
    if code == 429 and re.search(r"limit: 0\b", details):
        return f"This plan has no quota for {model}. Turn on billing and go on later, or {ROOMIER_MODEL}"
    if code == 429 and "PerDay" in details:
        return f"The daily quota for {model} is used up. Go on after midnight Pacific time, or {ROOMIER_MODEL}"
    if "API_KEY_INVALID" in details:
        return ADVICE[401]
    if "exceeds the maximum number of tokens" in details:
        return CONTEXT_FULL
    if "FAILED_PRECONDITION" in details:
        return "Gemini is not served here on this plan. Turn on billing, or use a local model (--base-url)."
    return ADVICE.get(code)
