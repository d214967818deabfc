"""The tools that a model may call."""

import inspect
import json
import re
from dataclasses import dataclass

from corral.engine.json_schema import schema_validator
from corral.engine.messages import Call, Json, Media
from corral.engine.signature import (
    Function,
    Validator,
    bound_names,
    call_by_name,
    description_of,
    from_signature,
    unwrapped,
)
from corral.errors import ConfigurationError, ToolError


@dataclass(frozen=True)
class Answer:
    text: str
    done: bool = True
    """False if the model says that it could not do the task."""
    changed: bool | None = None
    """Whether the model says that it changed anything."""
    is_plain_text: bool = False
    """It came as the text of a reply, and not through a tool."""


@dataclass(frozen=True)
class ToolResult:
    """A tool may return one of these in place of a plain value."""

    content: str
    """What the model reads."""
    details: object = None
    """The same facts as data, for the screen."""
    failed: bool = False
    went_well: bool = True
    """False if it was done, but its result needs a look: a command that failed, or an edit that broke the syntax."""
    media: tuple[Media, ...] = ()
    instructions: tuple[str, ...] = ()
    """The project's, for a folder that the call has reached. They outlast the content in a history that is cut."""
    answer: Answer | None = None
    """Set by a tool that offers to end the work."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    function: Function
    validate: Validator
    takes_null: bool = False
    """Whether null for an optional argument goes to `validate`, since it may mean something, such as "clear it"."""


class ToolRegistry:
    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}

    def register_tool(
        self,
        name: str | Function | None = None,
        function: Function | None = None,
        description: str | None = None,
        parameters: Json | None = None,
    ) -> None:
        """Add a tool, or replace the one of that name. What is not given comes from the function."""
        if callable(name):
            function = name
            name = None
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise ConfigurationError("A tool needs a function, and not an async one.")
        name = str(name or getattr(unwrapped(function), "__name__", ""))
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII):
            raise ConfigurationError(f"{name!r} cannot name a tool: use up to 64 letters, digits, _ or -.")
        schema, validate = (
            from_signature(function) if parameters is None else (parameters, schema_validator(parameters))
        )
        self.add(Tool(name, description or description_of(function), schema, function, validate))

    def add(self, tool: Tool) -> None:
        self._tools[tool.name] = tool

    def get_tool_definitions(self) -> list[Json]:
        return [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in self._tools.values()
        ]

    def execute_tool(self, tool_name: str, tool_input: Json | str) -> str:
        """Run a tool and return its result as text. Raises ToolError."""
        return self._execute(tool_name, tool_input).content

    def dispatch(self, call: Call, fatal: tuple[type[Exception], ...] = ()) -> ToolResult:
        """Answer a model's call. A failure is a result too, unless its kind is `fatal`."""
        try:
            return self._execute(call.name, call.args)
        except ToolError as error:
            if isinstance(error.__cause__, fatal):
                raise error.__cause__ from None
            return ToolResult(str(error), failed=True)

    def _execute(self, name: str, given: Json | str) -> ToolResult:
        tool = self._tools.get(name)
        if tool is None:
            raise ToolError(f"There is no tool named {name!r}. The tools are: {', '.join(self._tools)}.")
        arguments = _arguments(tool, given)
        try:
            value = call_by_name(tool.function, arguments)
            if isinstance(value, dict | list):
                value = json.dumps(value, ensure_ascii=False, default=str)
            return value if isinstance(value, ToolResult) else ToolResult(str(value))
        except Exception as error:
            if isinstance(error, ToolError | ValueError) and str(error):  # Its message is written for the model.
                raise ToolError(str(error)) from error
            raise ToolError(f"{type(error).__name__}: {error}") from error


def _arguments(tool: Tool, given: Json | str) -> Json:
    known = tool.parameters.get("properties", {})
    required = tool.parameters.get("required", ())
    try:
        if not isinstance(given, dict):
            raise ValueError(f"they are not a JSON object: {given!r:.200}")
        bound = given.keys() & bound_names(tool.function)
        if bound:
            raise ValueError(f"there is no argument {min(bound)}")
        # Models often send null for an argument that they mean to leave out.
        nullable = known if tool.takes_null else required
        return tool.validate({name: value for name, value in given.items() if value is not None or name in nullable})
    except ValueError as error:
        usage = ", ".join(name if name in required else f"[{name}]" for name in known)
        raise ToolError(f"Wrong arguments: {error}. Call it as {tool.name}({usage}).") from None
