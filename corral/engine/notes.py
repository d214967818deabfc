"""What the loop itself says to the model."""

from corral.engine.messages import Text, note
from corral.engine.model import Flaw

FEW_ITERATIONS = 4

LAST_ITERATION = "[This is the last iteration: no more calls. Say what you did and what remains to be done.]"
NUDGE = note("[You keep making the same call and getting the same result. Try something else, or stop and report.]")
GO_ON = note("Go on with the task from where you stopped.")
NO_REPLY = note("(I was interrupted here.)")
DROPPED = note("[Dropped to make room. Call again if you still need it.]")
BRIEFING_DROPPED = note("[The files that were shown here have been dropped to make room. Read those that you need.]")
NOT_SHOWN = note("[It could not be sent to you.]")
CUT_OFF_CALL = note("This call was interrupted and may have done part of its work. Check before you repeat it.")
SKIPPED_CALL = note("This call was not run, because the work was interrupted before it.")
ADVICE = {
    Flaw.EMPTY: "Your reply was empty. Call a tool, or give your answer.",
    Flaw.WITHHELD: "Your reply was withheld by the service. Put it another way.",
    Flaw.CUT_OFF: "Your reply was cut off at the output limit, and none of its calls was run. "
    "Take smaller steps: shorter edits, and a shorter answer.",
    Flaw.MALFORMED: "Your tool call was malformed and was not run. Call one of the declared tools "
    "through the tool interface, with valid and smaller arguments, or answer in plain words.",
}


def left_out(what: str) -> Text:
    return note(f"[The service refused this request as it was, so this has been left out: {what}. Go on.]")


def countdown(left: int) -> list[Text]:
    if left == 1:
        return [Text(LAST_ITERATION, "countdown")]
    if left <= FEW_ITERATIONS:
        return [Text(f"[{left} iterations left; the last allows no calls.]", "countdown")]
    return []
