"""--schema: the answer is JSON that fits a JSON Schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from corral.engine.json_schema import schema_validator
from corral.engine.messages import Json
from corral.engine.tools import Answer, Tool, ToolResult
from corral.errors import ConfigurationError

FENCE = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.S)
INTO_THE_SCHEMA = re.compile(r"#(?!/\$defs|/definitions)(/|$)")
"""A $ref to the schema's root, or to any part of it but its definitions."""
DESCRIPTION = (
    "End the run with the answer. If you could not do the task, give done=false and the reason as the answer. "
    "changed says whether you changed any file."
)


def read_schema(path: Path) -> Json:
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        schema = json.loads(path.read_bytes())
        if not isinstance(schema, dict):
            raise ValueError("it is not a JSON object")
        schema_validator(schema)
        resolver = Registry[Any]().resolver_with_root(Resource.from_contents(schema, DRAFT202012))
        for part in _parts_with_references(schema):
            resolver.lookup(part["$ref"])
    except Unresolvable as error:
        raise ConfigurationError(
            f"--schema {path}: $ref {error.ref} is not in the file, and none is fetched."
        ) from None
    except (ConfigurationError, OSError, RecursionError, ValueError) as error:
        raise ConfigurationError(f"--schema {path}: {error}") from None
    return schema or {"description": "Any JSON value."}


class AnswerSchema:
    def __init__(self, schema: Json) -> None:
        self._schema = schema
        self._validate = schema_validator(schema)

    def value_of(self, text: str) -> Any:
        """Raises ValueError saying what does not fit."""
        try:
            value = json.loads(FENCE.sub(r"\1", text))
            json.dumps(value, allow_nan=False)  # Python reads NaN and Infinity, which are not JSON.
        except (RecursionError, ValueError):
            raise ValueError("it is not JSON") from None
        return self._validate(value)

    def as_json(self, text: str) -> str | None:
        """The value as it is printed, or None if it does not fit."""
        with suppress(ValueError):
            return json.dumps(self.value_of(text), ensure_ascii=False)
        return None

    @property
    def finish(self) -> Tool:
        """It takes any answer, which is then judged in the same way as one that came as text."""
        # The schema becomes one property of a larger one, which takes over its definitions.
        answer = json.loads(json.dumps(self._schema))  # A copy in which no part is shared.
        answer.pop("$schema", None)
        answer.pop("$id", None)
        for part in _parts_with_references(answer):
            if INTO_THE_SCHEMA.match(part["$ref"]):
                part["$ref"] = f"#/properties/answer{part['$ref'][1:]}"
        definitions = {key: answer.pop(key) for key in ("$defs", "definitions") if key in answer}
        properties = {"answer": answer, "done": {"type": "boolean", "default": True}, "changed": {"type": "boolean"}}
        parameters = {"type": "object", "properties": properties, "required": ["answer"], **definitions}
        return Tool("finish", DESCRIPTION, parameters, self._finish, _validate_arguments)

    def _finish(self, answer: Any, done: bool = True, changed: bool | None = None) -> ToolResult:
        text = json.dumps(answer, ensure_ascii=False)
        if isinstance(answer, str):
            is_json_in_a_string = self.as_json(answer) and not self.as_json(text)
            if is_json_in_a_string or not done:
                text = answer
        return ToolResult("Noted.", answer=Answer(text, done, changed))


def _validate_arguments(arguments: Json) -> Json:
    are_switches = all(isinstance(arguments.get(name, True), bool) for name in ("done", "changed"))
    if arguments.keys() - {"done", "changed"} != {"answer"} or not are_switches:
        raise ValueError("the whole answer goes in `answer`, and `done` and `changed` are true or false")
    return arguments


def _parts_with_references(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _parts_with_references(item)
