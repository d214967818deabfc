"""How a command ended."""

from collections.abc import Sequence
from dataclasses import dataclass

LAST_LINES = 12


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    """None if it ran out of time."""
    output: str
    timeout: float
    notes: Sequence[str] = ()
    """What the sandbox refused or undid."""
    refused_hosts: Sequence[str] = ()
    """Each as --allow-host would name it."""
    rewrote_protected_file: bool = False
    """Such a file has been put back."""
    command: str = ""
    whole_output: str = ""
    """`output` before it was cut to size."""
    failed_stage: int | None = None
    """The exit code of an earlier stage of its last pipeline, if that failed and the pipeline did not."""

    @property
    def passed(self) -> bool:
        """Code that rewrites a protected test as it runs must not pass by that."""
        return self.exit_code == 0 and not self.rewrote_protected_file

    @property
    def went_well(self) -> bool:
        return self.passed and self.failed_stage is None

    @property
    def ending(self) -> str:
        if self.exit_code is None:
            return f"Timed out after {self.timeout:g} s and was stopped"
        if self.failed_stage:
            return f"Exit code {self.exit_code}, but an earlier stage of the pipeline failed with {self.failed_stage}"
        return f"Exit code {self.exit_code}"

    @property
    def last_line(self) -> str:
        return self.whole_output.rstrip().rpartition("\n")[2].strip()[:200]

    @property
    def last_lines(self) -> str:
        lines = [line[:200] for line in self.whole_output.splitlines() if line.strip()]
        return "\n".join([*lines[-LAST_LINES:], self.ending])

    def report(self) -> str:
        """What the model reads."""
        notes = [f"[sandbox] {note}" for note in self.notes]
        return "\n".join([self.ending, self.output.rstrip() or "(no output)", *notes])
