"""Checks a value against a JSON Schema."""

import json
import re
import sys
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cache, reduce
from operator import getitem
from typing import Any

from corral.engine.messages import Json
from corral.errors import ConfigurationError

PATTERN_PART = re.compile(r"\\[pP]\{[^}]*\}|\\.|\[(?:\\.|[^\\\]])*\]|\(\?<(?![=!])")
"""A Unicode property, another escape, a character class, or the start of a named group."""


def schema_validator(schema: Json, drops_nulls: bool = False) -> Callable[[Json], Json]:
    """With `drops_nulls`, a property is left out, at any depth, if it is null and the schema does not allow that."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    dialect = jsonschema.validators.validator_for(schema)
    schema = json.loads(json.dumps(schema), object_hook=_with_python_patterns)
    try:
        dialect.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ConfigurationError(f"That is not a JSON Schema: {error.message}") from error
    # The default registry would fetch a $ref from the network.
    checker = dialect(schema, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)

    def validate(args: Json) -> Json:
        try:
            if drops_nulls:
                errors = checker.iter_errors(args)
                args = deepcopy(args)
                _drop_refused_nulls(args, errors)
            problems = [f"{error.json_path}: {error.message:.300}" for error in checker.iter_errors(args)]
        except (RecursionError, Unresolvable) as error:
            raise ValueError(f"the schema cannot be applied: {error}") from None
        if problems:
            raise ValueError("; ".join(problems[:10]))
        return args

    return validate


def _drop_refused_nulls(args: Json, errors: Iterable[Any]) -> None:
    for error in errors:
        _drop_refused_nulls(args, error.context)
        if error.instance is None and error.path:
            *parents, name = error.absolute_path
            if isinstance(name, str):
                reduce(getitem, parents, args).pop(name, None)


def _with_python_patterns(part: Json) -> Json:
    """A schema's patterns are JavaScript's, and jsonschema gives them to `re`, for four different keywords."""
    if isinstance(part.get("pattern"), str):
        part["pattern"] = _Pattern(part["pattern"])
    if isinstance(part.get("patternProperties"), dict):
        part["patternProperties"] = {_Pattern(key): value for key, value in part["patternProperties"].items()}
    return part


class _Pattern(str):
    """Translated for `re`. An error quotes it as it was written."""

    written: str

    def __new__(cls, written: str) -> "_Pattern":
        pattern = super().__new__(cls, PATTERN_PART.sub(lambda part: _translated(part[0]), written))
        pattern.written = written
        return pattern

    def __repr__(self) -> str:
        return repr(self.written)


@cache
def _translated(part: str) -> str:
    if part == "(?<":
        return "(?P<"
    if "\\p{" not in part.lower():
        return part
    import regex

    try:
        runs = regex.findall(f"{part}+", "".join(map(chr, range(sys.maxunicode + 1))))
    except regex.error:
        return part  # The check of the schema reports it.
    return "[" + "".join(f"{re.escape(run[0])}-{re.escape(run[-1])}" for run in runs) + "]"
