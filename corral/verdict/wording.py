"""What the verdict needs of prompts.py, which has the words."""

from typing import Protocol


class Wording(Protocol):
    CHECK_FAILED: str
    CHECK_NEEDS_RUNNER_CHANGES: str
    NOTHING_CHANGED: str
    EDIT_BY_CALL: str
    NOT_PROVED: str
    REVISED: str
    NOT_FINISHED: str
    FALSELY_CHANGED: str
    MISFIT: str
    QUESTION: str
    CALL_AS_TEXT: str
    CLAIMS_A_CHANGE: str
    CLAIMS_TESTS: str
    ONLY_ANNOUNCES: str
    NO_CHANGE_STANDS: str
    LAST_COMMAND_FAILED: str
