"""A tool's declaration and argument check, from its signature and docstring or from a given schema."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from agent.errors import ConfigurationError
from agent.messages import Json

Function = Callable[..., Any]
Validator = Callable[[Json], Json]
"""Turns the model's arguments into keyword arguments, or raises ValueError saying what is wrong."""


def unwrapped(function: Function) -> Function:
    return function.func if isinstance(function, partial) else function


def read_docstring(function: Function) -> tuple[str, dict[str, str]]:
    """The description, and the text for each name in an `Args:` section."""
    summary, *rest = re.split(r"^Args:\n", inspect.getdoc(unwrapped(function)) or "", maxsplit=1, flags=re.M)
    entries = re.findall(r"^( +)(\w+)(?: \(.*?\))?: (.*(?:\n\1 +.*)*)", "".join(rest), re.M)
    return " ".join(summary.split()), {name: " ".join(text.split()) for _, name, text in entries}


def from_signature(function: Function) -> tuple[Json, Validator]:
    import pydantic

    _, descriptions = read_docstring(function)
    try:
        # Fields are numbered so that a parameter may share a name with an attribute of pydantic's.
        fields: dict[str, Any] = {
            f"field{number}": (
                Any if p.annotation is p.empty else p.annotation,
                pydantic.Field(
                    ... if p.default is p.empty else p.default,
                    alias=p.name,
                    description=descriptions.get(p.name),
                ),
            )
            for number, p in enumerate(inspect.signature(function, eval_str=True).parameters.values())
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        arguments = pydantic.create_model("Arguments", __config__={"extra": "forbid"}, **fields)
        schema = arguments.model_json_schema()
    except (NameError, ValueError, pydantic.PydanticUserError) as error:
        raise ConfigurationError(f"Cannot derive a schema for {function}; give parameters. {error}") from error
    names = {field: str(info.alias) for field, info in arguments.model_fields.items()}

    def validate(args: Json) -> Json:
        try:
            valid = arguments.model_validate(args)
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ValueError("; ".join(problems)) from None
        return {names[field]: getattr(valid, field) for field in valid.model_fields_set}

    schema["properties"] = {name: _plain(spec) for name, spec in schema["properties"].items()}
    return {k: v for k, v in schema.items() if k not in ("title", "additionalProperties")}, validate


def _plain(spec: Json) -> Json:
    """Drop what costs tokens and says nothing: titles, and the null of an optional argument."""
    if "default" in spec and spec["default"] is None:
        del spec["default"]
        if len(choices := spec.get("anyOf", ())) == 2 and choices[1] == {"type": "null"}:
            spec = spec.pop("anyOf")[0] | spec
    return {key: value for key, value in spec.items() if key != "title"}


def from_schema(schema: Json) -> tuple[Json, Validator]:
    import jsonschema

    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ConfigurationError(f"The parameters are not a JSON Schema: {error.message}") from error
    checker = kind(schema)

    def validate(args: Json) -> Json:
        if problems := [f"{error.json_path}: {error.message}" for error in checker.iter_errors(args)]:
            raise ValueError("; ".join(problems))
        return args

    return schema, validate
