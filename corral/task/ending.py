"""How a run ended. This is the one table from outcome to status and exit code."""

from dataclasses import dataclass

from corral.errors import (
    BlockedError,
    CheckFailedError,
    ConfigurationError,
    ConversationError,
    LimitError,
    NeedsReviewError,
    NoAnswerError,
    Refusal,
    ServiceError,
    StateError,
)
from corral.task.signals import Interrupted, OutOfTime

ENDINGS: dict[tuple[type[BaseException], ...], tuple[str, int]] = {
    (StateError, ConversationError, OSError): ("error", 1),
    (ConfigurationError, Refusal): ("usage", 2),
    (LimitError, NoAnswerError, OutOfTime): ("limit", 3),
    (ServiceError,): ("api_error", 4),
    (CheckFailedError,): ("check_failed", 5),
    (BlockedError,): ("blocked", 6),
    (NeedsReviewError,): ("needs_review", 7),
}


@dataclass(frozen=True)
class Ending:
    status: str = "done"
    exit_code: int = 0
    error: str | None = None
    fault: BaseException | None = None
    """An exception that we did not expect. --verbose shows its traceback."""

    @classmethod
    def of(cls, error: BaseException) -> "Ending":
        if isinstance(error, Interrupted):
            return cls("interrupted", 128 + error.number, str(error))
        for kinds, (status, exit_code) in ENDINGS.items():
            if isinstance(error, kinds):
                return cls(status, exit_code, str(error))
        return cls("error", 1, f"A fault in Corral: {type(error).__name__}: {error}. --verbose shows where.", error)

    @classmethod
    def failure(cls, message: str) -> "Ending":
        return cls("error", 1, message)
