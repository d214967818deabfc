"""--schema: the answer is JSON that fits a JSON Schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from corral.engine.messages import Json
from corral.engine.signature import from_schema
from corral.engine.tools import Answer, Tool, ToolResult
from corral.errors import ConfigurationError

FENCE = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.S)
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
        from_schema(schema)
        resolver = Registry[Any]().resolver_with_root(Resource.from_contents(schema, DRAFT202012))
        for reference in _references(schema):
            resolver.lookup(reference)
    except Unresolvable as error:
        raise ConfigurationError(
            f"--schema {path}: $ref {error.ref} is not in the file, and none is fetched."
        ) from None
    except (ConfigurationError, OSError, RecursionError, ValueError) as error:
        raise ConfigurationError(f"--schema {path}: {error}") from None
    return schema or {"description": "Any JSON value."}


class AnswerSchema:
    def __init__(self, schema: Json) -> None:
        self._schema, self._validate = from_schema(schema)

    def value_of(self, text: str) -> Any:
        """Raises ValueError saying what does not fit."""
        try:
            value = json.loads(FENCE.sub(r"\1", text))
            json.dumps(value, allow_nan=False)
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
        answer = {key: value for key, value in _nested(self._schema).items() if key not in ("$schema", "$id")}
        shared = {key: answer.pop(key) for key in ("$defs", "definitions") if key in answer}
        properties = {"answer": answer, "done": {"type": "boolean", "default": True}, "changed": {"type": "boolean"}}
        parameters = {"type": "object", "properties": properties, "required": ["answer"], **shared}
        return Tool("finish", DESCRIPTION, parameters, self._finish, _has_an_answer)

    def _finish(self, answer: Any, done: bool = True, changed: bool | None = None) -> ToolResult:
        text = answer if isinstance(answer, str) and not done else json.dumps(answer, ensure_ascii=False)
        if isinstance(answer, str) and not self.as_json(text) and self.as_json(answer):  # JSON inside a string.
            text = answer
        return ToolResult("Noted.", answer=Answer(text, done, changed))


def _has_an_answer(arguments: Json) -> Json:
    are_switches = all(isinstance(arguments.get(name, True), bool) for name in ("done", "changed"))
    if arguments.keys() - {"done", "changed"} != {"answer"} or not are_switches:
        raise ValueError("the whole answer goes in `answer`, and `done` and `changed` are true or false")
    return arguments


def _references(value: Any) -> Iterator[str]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from [item] if key == "$ref" and isinstance(item, str) else _references(item)


def _nested(value: Any) -> Any:
    """The schema, with its references as they must be once it is the `answer` of a larger one."""
    if isinstance(value, list):
        return [*map(_nested, value)]
    if not isinstance(value, dict):
        return value
    nested = {key: _nested(item) for key, item in value.items()}
    if isinstance(reference := nested.get("$ref"), str) and re.match(r"#(?!/\$defs|/definitions)(/|$)", reference):
        nested["$ref"] = f"#/properties/answer{reference[1:]}"
    return nested
