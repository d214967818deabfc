"""How a command ended."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    """None if it ran out of time."""
    output: str
    timeout: float
    notes: Sequence[str] = ()
    """What the sandbox refused or undid."""
    tampered: Sequence[str] = ()
    """The protected files that it rewrote, and that were put back."""
    command: str = ""
    whole_output: str = ""
    """`output` before it was cut to size."""

    @property
    def ending(self) -> str:
        if self.exit_code is None:
            return f"Timed out after {self.timeout:g} s and was stopped"
        return f"Exit code {self.exit_code}"

    @property
    def last_line(self) -> str:
        return self.whole_output.rstrip().rpartition("\n")[2].strip()[:200]

    def report(self) -> str:
        """What the model reads."""
        return "\n".join([self.ending, self.output.rstrip() or "(no output)", *(f"[sandbox] {n}" for n in self.notes)])
