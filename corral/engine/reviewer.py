"""The points at which the loop's caller has a say in when the work ends."""

from collections.abc import Collection, Sequence

from corral.engine.model import Reply
from corral.engine.tools import Answer, ToolResult


class Reviewer:
    """This one accepts any answer. A subclass overrides what it needs."""

    def before_request(self) -> None:
        """Raises LimitError if no more may be spent."""

    def required_tools(self) -> Collection[str]:
        """The tools of which the next reply must call one, if it must."""
        return ()

    def note_reply(self, reply: Reply) -> None:
        """Told of every reply, usable or not, before its calls are run."""

    def objection_to_turn(self, results: Sequence[ToolResult]) -> str | None:
        """Asked when a turn of calls offers an answer: an objection if it must see these results first."""
        return None

    def objection_to_answer(self, answer: Answer) -> str | None:
        """An objection goes back to the model, and the work goes on."""
        return None
