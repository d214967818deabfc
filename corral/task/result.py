"""How a run ended. This is the one table from outcome to status and exit code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from corral.engine.model import Reply, Usage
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
from corral.providers.endpoint import Endpoint
from corral.sandbox.result import CommandResult
from corral.task.changed import Changed
from corral.task.signals import Interrupted, OutOfTime
from corral.verdict.events import Checked
from corral.verdict.evidence import Finding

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


@dataclass(frozen=True)
class Result:
    ending: Ending = field(default_factory=Ending)
    answer: str | None = None
    remark: str | None = None
    """Corral's own word on what it did, where no model was asked."""
    run_id: str | None = None
    endpoint: Endpoint | None = None
    replies: Sequence[Reply] = ()
    answer_is_json: bool = False
    runner_changes: Sequence[str] = ()
    """The changed files that decide how the tests are run."""
    last_test: CommandResult | None = None
    commit: str | None = None
    taken_back: str | None = None
    """The ID by which --diff shows what --atomic took back."""
    changed: Changed = field(default_factory=Changed)
    check: Checked | None = None
    finding: Finding = field(default_factory=Finding)
    patch: Iterable[bytes] | None = None
    is_of_a_run: bool = False
    """Rather than of a look at a past one."""
    undoable: bool = False
    resumable: bool = False

    @property
    def usage(self) -> Usage:
        return sum((reply.usage for reply in self.replies), Usage())
