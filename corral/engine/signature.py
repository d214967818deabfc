"""A tool's declaration and argument check, from its signature and docstring."""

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
FIELD_PREFIX = "argument_"
"""So that a parameter may share its name with an attribute of a pydantic model."""


def unwrapped(function: Function) -> Function:
    return function.func if isinstance(function, partial) else function


def bound_names(function: Function) -> Collection[str]:
    """What `functools.partial` has bound by keyword belongs to the program, and is never the model's to set."""
    return function.keywords if isinstance(function, partial) else ()


def call_by_name(function: Function, arguments: Json) -> Any:
    """Call with the model's arguments, which all have names, also where the function takes them by position."""
    keywords = dict(arguments)
    positional = []
    with suppress(ValueError):  # Some built-in functions have no signature.
        for name, parameter in inspect.signature(function).parameters.items():
            has_value = name in keywords or parameter.default is not parameter.empty
            if parameter.kind is parameter.POSITIONAL_ONLY and has_value:
                positional.append(keywords.pop(name, parameter.default))
    return function(*positional, **keywords)


def description_of(function: Function) -> str:
    return _one_line(_docstring(function).description)


def from_signature(function: Function) -> tuple[Json, Validator]:
    import pydantic

    try:
        model = pydantic.create_model("Arguments", __config__={"extra": "forbid"}, **_fields(function))
        schema = model.model_json_schema()
    except (NameError, ValueError, pydantic.PydanticUserError) as error:
        raise ConfigurationError(f"Cannot derive a schema for {function}; give parameters. {error}") from error

    def validate(args: Json) -> Json:
        try:
            valid = model.model_validate(args)
        except pydantic.ValidationError as error:
            problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
            raise ValueError("; ".join(problems)) from None
        return {field.removeprefix(FIELD_PREFIX): getattr(valid, field) for field in valid.model_fields_set}

    del schema["title"], schema["additionalProperties"]
    schema["properties"] = {name: _without_noise(spec) for name, spec in schema["properties"].items()}
    return schema, validate


def _fields(function: Function) -> Json:
    """For pydantic: the type and the field of each parameter that the model may set."""
    from pydantic import Field

    descriptions = {argument.arg_name: _one_line(argument.description) for argument in _docstring(function).params}
    fields = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or name in bound_names(function):
            continue
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[FIELD_PREFIX + name] = (annotation, Field(default, alias=name, description=descriptions.get(name)))
    return fields


def _docstring(function: Function) -> Any:
    """Parsed, in any of the usual styles."""
    from docstring_parser import parse

    return parse(inspect.getdoc(unwrapped(function)) or "")


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _without_noise(spec: Json) -> Json:
    """Drop what costs tokens and says nothing: titles, and the null of an optional argument."""
    if "default" in spec and spec["default"] is None:
        del spec["default"]
        if spec.get("anyOf", [])[1:] == [{"type": "null"}]:
            spec = spec.pop("anyOf")[0] | spec
    spec.pop("title", None)
    return spec
