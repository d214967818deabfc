"""Every way in which Corral fails. Each message says what happened and what to do next."""


class AgentError(Exception):
    """The parent of all the library's exceptions."""


class ConfigurationError(AgentError):
    """A setting is missing or unusable."""


class ServiceError(AgentError):
    """The model's service refused, stayed down or gave nothing usable."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """HTTP's, unless the failure has a known cause that no change to the request would cure."""


class ModelUnavailableError(ServiceError):
    """This model cannot be had for now, though another may be."""


class LimitError(AgentError):
    """The work ran out of iterations, tokens or time, or kept repeating itself."""


class IterationLimitError(LimitError):
    """The last iteration is spent. `account` is the model's report of what it did."""

    def __init__(self, message: str, account: str = "") -> None:
        super().__init__(message)
        self.account = account


class ToolError(AgentError):
    """A tool is unknown, was given the wrong arguments, or failed."""


class ConversationError(AgentError):
    """A conversation could not be saved or loaded."""


class CheckFailedError(AgentError):
    """The model has finished, and the check fails or gives no proof."""


class NeedsReviewError(AgentError):
    """The work would be proved, but that the old tests fail on it."""


class BlockedError(AgentError):
    """The model says that it could not do the task, for this `reason`."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class NoAnswerError(AgentError):
    """The model keeps giving an answer that cannot be accepted. No check makes up for that."""


class Refusal(ValueError):
    """This cannot be done, and nothing has changed."""


class StateError(Exception):
    """Corral's own records cannot be read or written, so the run must stop."""
