"""What the loop itself says to the model."""

from agent.model import Flaw

FEW_ITERATIONS = 4

NUDGE = "[You keep making the same call and getting the same result. Try something else, or stop and report.]"
GO_ON = "Go on with the task from where you stopped."
NO_REPLY = "[No complete reply.]"
CUT_OFF_CALL = "This call was interrupted and may have done part of its work. Check before you repeat it."
SKIPPED_CALL = "This call was not run, because the work was interrupted before it."
ADVICE = {
    Flaw.CUT_OFF: "Your reply was cut off at the output limit, and none of its calls was run. "
    "Take smaller steps: shorter edits, and a shorter answer.",
    Flaw.MALFORMED: "Your tool call was malformed and was not run. Call one of the declared tools "
    "through the tool interface, with valid and smaller arguments, or answer in plain words.",
}


def countdown(left: int) -> str:
    if left == 1:
        return "[This is the last iteration: no more calls. Say what you did and what remains to be done.]"
    return f"[{left} iterations left; the last allows no calls.]" if left <= FEW_ITERATIONS else ""


def ends_in_countdown(text: str) -> bool:
    return any(text.endswith(countdown(left)) for left in range(1, FEW_ITERATIONS + 1))


def joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
