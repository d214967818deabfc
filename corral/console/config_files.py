"""Flags from TOML: the user's own config.toml, and the file that --config names. None is looked for in a project."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from corral.library.run_task import as_flags

NOT_IN_A_FILE = ("config", "resume", "runs", "diff", "undo", "redo", "force", "exec", "completion", "mistake")
BESIDE_THE_FILE = ("workspace", "schema", "attach", "mcp")
"""These paths are relative to the file."""


def config_files(given: str | None) -> list[Path]:
    """The weakest first. The first need not exist."""
    own = platformdirs.user_config_path("corral", appauthor=False) / "config.toml"
    return [own, *([Path(given).expanduser()] if given else [])]


def read_configs(given: str | None, known: Mapping[str, object]) -> dict[str, Any]:
    """By each flag's name. `known` has the flags with their defaults. Raises ValueError."""
    own, *named = config_files(given)
    settings: dict[str, Any] = {}
    for path in [own, *named] if os.path.exists(own) else named:
        for name, value in _read(path, known).items():
            both = isinstance(value, list) and isinstance(settings.get(name), list)
            settings[name] = settings[name] + value if both else value
    return settings


def as_arguments(settings: dict[str, Any]) -> list[str]:
    return [flag for name, value in settings.items() if name != "prompt" for flag in as_flags(name, value)]


def _read(path: Path, known: Mapping[str, object]) -> dict[str, Any]:
    import json
    import tomllib

    try:
        data = path.read_bytes()
        settings = tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (RecursionError, ValueError) as error:
        raise ValueError(f"{path} is not TOML: {error}") from None
    read = {}
    for key, value in settings.items():
        if (name := key.replace("-", "_")) not in known or name in NOT_IN_A_FILE:
            raise ValueError(f"{path} has the key {key!r}, which is no flag that a file can give")
        values = [f"{n}={v}" for n, v in value.items()] if name == "env" and isinstance(value, dict) else value
        items = values if isinstance(values, list) else [values]
        kind = bool if known[name] is False else str if name in (*BESIDE_THE_FILE, "prompt") else str | int | float
        is_list_for_one = isinstance(values, list) and not isinstance(known[name], list)
        if is_list_for_one or not all(isinstance(i, kind) and (kind is bool) == isinstance(i, bool) for i in items):
            raise ValueError(f"{path} has a value of the wrong kind for {key!r}")
        if name in BESIDE_THE_FILE:
            items = [item if item == "-" else str(path.parent / os.path.expanduser(item)) for item in items]
        read[name] = items if isinstance(values, list) else items[0]
    return read
