"""Options from TOML: the user's own config.toml, and the file that --config names. None is looked for in a project."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from corral.errors import ConfigurationError
from corral.task.options import Options
from corral.text.reading import decode

NOT_IN_A_FILE = ("config", "resume", "runs", "diff", "undo", "redo", "force", "exec")
RELATIVE_TO_THE_FILE = ("workspace", "schema", "attach", "mcp")
FOR_PAST_RUNS = ("workspace", "json", "verbose")
"""The other options are about doing a task."""


def own_config_file() -> Path:
    return platformdirs.user_config_path("corral", appauthor=False) / "config.toml"


def read_options(values: Mapping[str, object]) -> Options:
    """These values, over those of the configuration files. None stands for an option that was not given."""
    given = _as_switches({name: value for name, value in values.items() if value is not None})
    asked = Options().with_values(given)
    own = _values_in(own_config_file(), asked) if os.path.exists(own_config_file()) else {}
    named = _values_in(Path(os.path.expanduser(asked.config)), asked) if asked.config else {}

    def over(beneath: Mapping[str, object]) -> Options:
        return Options().with_values(beneath).with_values(named).with_values(given)

    meaningless = set(over(own).with_no_meaning_here())
    options = over({name: value for name, value in own.items() if name not in meaningless})
    return replace(
        options,
        from_own_file=frozenset(options.items()) - frozenset(over({}).items()),
        switched_off=frozenset(name for name, value in (named | given).items() if value is False),
    )


def _as_switches(values: dict[str, Any]) -> dict[str, Any]:
    """A key such as `no_commit` or `sandbox` sets its opposite, as the flag does."""
    for name, value in list(values.items()):
        opposite = name.removeprefix("no_") if name.startswith("no_") else f"no_{name}"
        if isinstance(value, bool) and getattr(Options, opposite, None) is False:
            del values[name]
            values[opposite] = not value
    return values


def _values_in(path: Path, asked: Options) -> dict[str, Any]:
    try:
        values = _as_switches(_read(path))
        Options().with_values(values)  # A mistake is refused even in a value that does not apply.
    except ConfigurationError as error:
        raise ConfigurationError(f"{path}: {error}") from None
    return _applying_to(asked, values)


def _applying_to(asked: Options, values: dict[str, Any]) -> dict[str, Any]:
    """Those of a file's values that have a meaning for the kind of command that was asked for."""
    if asked.is_about_past_runs:
        return {name: value for name, value in values.items() if name in FOR_PAST_RUNS}
    if asked.exec or asked.resume:
        values.pop("prompt", None)
    return values


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        table = tomllib.loads(decode(path.read_bytes()))
    except OSError as error:
        raise ConfigurationError(f"{error.strerror}.") from None
    except (RecursionError, ValueError) as error:
        raise ConfigurationError(f"This is not TOML: {error}") from None
    values = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name in NOT_IN_A_FILE:
            raise ConfigurationError(f"A file cannot give {key!r}. Give it as a flag.")
        if name == "env" and isinstance(value, dict):
            value = [f"{variable}={text}" for variable, text in value.items()]
        if name in RELATIVE_TO_THE_FILE:
            value = _relative_to(path.parent, value)
        values[name] = value
    return values


def _relative_to(folder: Path, value: object) -> object:
    if isinstance(value, list):
        return [_relative_to(folder, item) for item in value]
    if isinstance(value, str) and value != "-":  # A dash is stdin.
        return str(folder / os.path.expanduser(value))
    return value
