"""--json: one event to a line. docs/scripting.md lists them."""

import json
from dataclasses import asdict

from corral.engine.events import Event
from corral.engine.messages import Json
from corral.task.cost import cost_usd
from corral.task.result import Result


def event_line(event: Event) -> str:
    return _line({"type": event.type, **_fields(event)})


PATCH_START, PATCH_END = '{"type": "patch", "patch": "', '"}\n'


def patch_piece(text: str) -> str:
    """A patch can be large, so its line is written a piece at a time."""
    return json.dumps(text)[1:-1]


def result_line(result: Result, seconds: float) -> str:
    return _line(
        {
            "type": "result",
            "status": result.ending.status,
            "exit_code": result.ending.exit_code,
            "answer": result.answer,
            "error": result.ending.error,
            "run_id": result.run_id,
            "model": result.endpoint and result.endpoint.model,
            "iterations": len(result.usages),
            "seconds": round(seconds, 3),
            "usage": asdict(result.usage),
            "cost_usd": cost_usd(result),
            "changes": [{"path": change.path, "change": change.change} for change in result.changed.files],
            "installed_changes": [{"path": path, "files": files} for path, files in result.changed.installed.items()],
            "ignored_changes": result.changed.ignored,
            "check": result.check and _fields(result.check),
        }
    )


def _fields(event: Event) -> Json:
    return {name: value for name, value in asdict(event).items() if name != "details"}


def _line(value: Json) -> str:
    return json.dumps(value) + "\n"
