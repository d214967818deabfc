"""What the user asks for, as data. Flags, configuration files and `run_task` all give their values to this."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from corral.errors import ConfigurationError

WantedRun = str | Literal[True]
"""A run's ID, or True for the latest."""
NUMBERS = {
    "max_iterations": int,
    "token_budget": int,
    "context": int,
    "max_cost": float,
    "time_limit": float,
    "script_timeout": float,
}
LARGEST_NUMBER = 2**31
ONLY_FOR_ONE_TASK = ("json", "schema", "attach", "atomic", "commit")
THINKING_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh")


@dataclass(frozen=True)
class Options:
    """Each is named after its flag. docs/command.md says what they mean."""

    prompt: str | None = None
    workspace: str | None = None
    model: str | None = None
    check: str | None = None
    prove: bool = False
    protect: tuple[str, ...] = ()
    dry_run: bool = False
    verbose: bool = False

    diff: WantedRun | None = None
    undo: WantedRun | None = None
    redo: WantedRun | None = None
    resume: str | None = None
    runs: bool = False
    exec: str | None = None
    force: bool = False

    json: bool = False
    schema: str | None = None
    attach: tuple[str, ...] = ()
    atomic: bool = False
    commit: bool = False
    config: str | None = None
    mcp: str | None = None

    read_only: bool = False
    allow_host: tuple[str, ...] = ()
    allow_network: bool = False
    allow_read: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    no_sandbox: bool = False

    max_iterations: int | None = None
    token_budget: int | None = None
    max_cost: float | None = None
    time_limit: float | None = None
    script_timeout: float | None = None

    thinking: str | None = None
    fallback_model: tuple[str, ...] = ()
    base_url: str | None = None
    vertex: bool = False
    context: int | None = None

    from_own_file: frozenset[tuple[str, object]] = frozenset()
    """The names and values that come from the user's own file alone. No flag gives this, nor the next."""
    switched_off: frozenset[str] = frozenset()
    """By a flag such as --no-read-only."""

    @property
    def is_about_past_runs(self) -> bool:
        return bool(self.runs or self.diff or self.undo or self.redo)

    @property
    def is_interactive(self) -> bool:
        return self.prompt is None and not (self.is_about_past_runs or self.resume or self.exec)

    def with_values(self, values: Mapping[str, object]) -> "Options":
        """A repeatable option is added to, and any other is replaced."""
        checked: dict[str, Any] = {}
        for name, value in values.items():
            if name not in vars(self) or isinstance(getattr(self, name), frozenset):
                raise ConfigurationError(f"There is no option {name!r}.")
            if isinstance(so_far := getattr(self, name), tuple):
                items = value if isinstance(value, list | tuple) else [value]
                checked[name] = (*so_far, *(_checked(name, item) for item in items))
            else:
                checked[name] = _checked(name, value)
        return replace(self, **checked)

    def items(self) -> Iterator[tuple[str, object]]:
        """Each option's name with its value, or with each of its values in turn."""
        for name, value in vars(self).items():
            for item in value if isinstance(value, tuple) else [value]:
                if item:
                    yield name, item

    def with_no_meaning_here(self) -> Iterator[str]:
        """The options that cannot go with this kind of command. Dropping one never loosens a restriction."""
        if self.dry_run or self.read_only:
            yield from ("commit", "atomic", "allow_write", "no_sandbox")
        if self.resume:  # The run's record has these.
            yield from ("model", "base_url", "vertex", "thinking", "context", "check", "prove", "schema", "attach")
        if self.exec:
            yield from ("commit", "prove")
        if self.read_only or not self.check:
            yield "prove"
        if self.base_url:
            yield "vertex"
        if self.is_interactive and _is_at_a_terminal():
            yield from ONLY_FOR_ONE_TASK

    def refuse_conflicts(self) -> None:
        if sum(map(bool, (self.diff, self.undo, self.redo, self.resume, self.runs, self.exec))) > 1:
            raise ConfigurationError("Give only one of --diff, --undo, --redo, --resume, --runs and --exec.")
        if self.is_about_past_runs and (self.prompt is not None or self.dry_run or self.read_only):
            raise ConfigurationError("--runs, --diff, --undo and --redo take no prompt, --dry-run or --read-only.")
        if self.exec and (self.prompt is not None or self.commit or self.prove):
            raise ConfigurationError("--exec takes no prompt, --commit or --prove (put the command in quotes).")
        if self.force and not (self.undo or self.redo):
            raise ConfigurationError("--force goes with --undo or --redo.")
        if self.prompt == "-" and "-" in self.attach:
            raise ConfigurationError("stdin cannot be both the prompt and an attachment.")
        if self.dry_run and self.resume:
            raise ConfigurationError("--dry-run cannot go with --resume: a dry run keeps no record.")
        if (self.dry_run or self.read_only) and (self.commit or self.atomic):
            raise ConfigurationError("--commit and --atomic cannot go with --dry-run or --read-only: nothing changes.")
        if self.vertex and self.base_url:
            raise ConfigurationError("--vertex cannot go with --base-url.")
        is_one_task = any(getattr(self, name) for name in ONLY_FOR_ONE_TASK)
        if self.is_interactive and (is_one_task or not _is_at_a_terminal()):
            raise ConfigurationError('Please give a prompt, such as "run the tests", or - to read one from stdin.')


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_at_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _checked(name: str, value: object) -> object:
    is_switch = getattr(Options, name) is False
    if isinstance(value, bool) and (is_switch or name in ("diff", "undo", "redo")):
        return value
    if is_switch or type(value) not in (str, int, float):
        raise ConfigurationError(f"{flag_of(name)} has a value of the wrong kind.")
    text = str(value)
    if name in NUMBERS:
        return _positive_number(name, text)
    # An unset shell variable must not quietly turn `--check "$CMD"` into no check.
    if not text.strip() and name != "prompt":
        raise ConfigurationError(f"{flag_of(name)} must not be empty.")
    if name == "thinking" and text.lower() not in THINKING_LEVELS:
        raise ConfigurationError(f"--thinking takes one of {', '.join(THINKING_LEVELS)}.")
    return text.lower() if name == "thinking" else text


def _positive_number(name: str, text: str) -> float:
    try:
        number: float = NUMBERS[name](text)
    except ValueError:
        number = 0
    if not 0 < number <= LARGEST_NUMBER:
        kind = "whole number" if NUMBERS[name] is int else "number"
        raise ConfigurationError(f"{flag_of(name)} must be a {kind} above 0 and at most {LARGEST_NUMBER}.")
    return number
