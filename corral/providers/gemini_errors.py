"""What an error from Gemini means: wait and try again, or stop and do what."""

import json
import re
from collections.abc import Mapping

from corral.errors import ModelUnavailableError, ServiceError
from corral.providers.endpoint import KEY_HELP
from corral.providers.failures import http_failure

LARGER_QUOTA = "use a model with a larger free quota: -m gemini-3.5-flash-lite"
ADVICE = {
    401: f"The API key was refused. {KEY_HELP}",
    402: "The prepaid credit is used up. Add credit to the key's project.",
    403: "The key may not use this API. Check its project, or make a new key.",
    404: "The model is unknown or retired. Choose another with -m or GEMINI_MODEL.",
}


def explain(code: int, body: object, headers: Mapping[str, str], model: str) -> ServiceError:
    message = _message_in(body)
    # Details come in any order and in several shapes, so they are searched as text.
    details = json.dumps(body, default=str)
    advice = _final_advice(code, details, model)
    if not advice:
        return http_failure(code, message, details, headers)
    text = f"{advice}\nGemini answered {code}: {message}"
    if code == 404 or (code == 429 and "spending cap" not in details):
        return ModelUnavailableError(text)
    return ServiceError(text)


def _message_in(body: object) -> str:
    for key in ("error", "message"):
        if isinstance(body, dict):
            body = body.get(key, body)
    return str(body)


def _final_advice(code: int, details: str, model: str) -> str | None:
    """What to do about an error that no short wait will cure, whatever delay it offers."""
    if code == 429 and "spending cap" in details:
        return "The project has reached its monthly spending cap. Raise it in AI Studio, or go on next month."
    if code == 429 and re.search(r"limit: 0\b", details):
        return f"This plan has no quota for {model}. Turn on billing and go on later, or {LARGER_QUOTA}"
    if code == 429 and "PerDay" in details:
        return f"The daily quota for {model} is used up. Go on after midnight Pacific time, or {LARGER_QUOTA}"
    if '"API_KEY_INVALID"' in details:
        return ADVICE[401]
    if '"FAILED_PRECONDITION"' in details:
        return "Gemini is not served here on this plan. Turn on billing, or use a local model (--base-url)."
    return ADVICE.get(code)
