"""A tool's declaration and argument check, from its signature and docstring or from a given schema."""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from corral.engine.messages import Json
from corral.errors import ConfigurationError

Function = Callable[..., Any]
Validator = Callable[[Json], Json]
"""Turns the model's arguments into keyword arguments, or raises ValueError saying what is wrong."""


def unwrapped(function: Function) -> Function:
    return function.func if isinstance(function, partial) else function


def bound_names(function: Function) -> Collection[str]:
    """What `functools.partial` has bound by keyword belongs to the program, and is never the model's to set."""
    return function.keywords if isinstance(function, partial) else ()


def call_by_name(function: Function, arguments: Json) -> Any:
    """Call with the model's arguments, which all have names, also where the function takes them by position."""
    positional: list[inspect.Parameter] = []
    with suppress(ValueError):  # Some built-in functions have no signature.
        positional = [p for p in inspect.signature(function).parameters.values() if p.kind is p.POSITIONAL_ONLY]
    keywords = dict(arguments)
    values = [keywords.pop(p.name, p.default) for p in positional if p.name in keywords or p.default is not p.empty]
    return function(*values, **keywords)


def read_docstring(function: Function) -> tuple[str, dict[str, str]]:
    """The description, and the text for each argument, in any of the usual styles."""
    from docstring_parser import parse

    parsed = parse(inspect.getdoc(unwrapped(function)) or "")
    descriptions = {p.arg_name: " ".join((p.description or "").split()) for p in parsed.params}
    return " ".join((parsed.description or "").split()), descriptions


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
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in bound_names(function)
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
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ConfigurationError(f"That is not a JSON Schema: {error.message}") from error
    checker = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)  # This registry fetches nothing.

    def validate(args: Json) -> Json:
        try:
            problems = [f"{error.json_path}: {error.message:.300}" for error in checker.iter_errors(args)]
        except (RecursionError, Unresolvable) as error:
            raise ValueError(f"the schema cannot be applied: {error}") from None
        if problems:
            raise ValueError("; ".join(problems[:10]))
        return args

    return schema, validate
