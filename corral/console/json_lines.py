"""--json: one event to a line. docs/scripting.md lists them."""

import json
from dataclasses import asdict

from corral.engine.events import Event
from corral.engine.messages import Json
from corral.engine.model import Usage
from corral.task.cost import cost_usd
from corral.task.result import Result


def event_line(event: Event) -> str:
    return _line({"type": event.type, **_fields(event)})


PATCH_START = '{"type": "patch", "patch": "'
PATCH_END = '"}\n'


def patch_piece(text: str) -> str:
    """A patch can be large, so its line is written a piece at a time."""
    return json.dumps(text)[1:-1]


def result_line(result: Result, seconds: float) -> str:
    test = result.last_test
    return _line(
        {
            "type": "result",
            "status": result.ending.status,
            "exit_code": result.ending.exit_code,
            "answer": json.loads(result.answer) if result.answer and result.answer_is_json else result.answer,
            "error": result.ending.error,
            "run_id": result.run_id,
            "model": result.endpoint and result.endpoint.model,
            "iterations": len(result.replies),
            "seconds": round(seconds, 3),
            "usage": asdict(result.usage),
            "cost_usd": cost_usd(result.endpoint, result.replies),
            "changes": [{"path": change.path, "change": change.change} for change in result.changed.files],
            "installed_changes": [{"path": path, "files": files} for path, files in result.changed.installed.items()],
            "ignored_changes": result.changed.ignored,
            "runner_changes": result.runner_changes,
            "last_test": test
            and {
                "command": test.command,
                "exit_code": test.exit_code,
                "failed_stage": test.failed_stage,
                "last_line": test.last_line,
            },
            "commit": result.commit,
            "taken_back": bool(result.taken_back),
            "check": result.check and _fields(result.check),
            "evidence": result.finding.evidence,
            "old_source_failure": result.finding.old_source_failure,
            "old_tests_changed": result.finding.old_tests_changed,
        }
    )


def _fields(event: Event) -> Json:
    values = {name: value for name, value in vars(event).items() if name != "details"}
    return {name: asdict(value) if isinstance(value, Usage) else value for name, value in values.items()}


def _line(value: Json) -> str:
    return json.dumps(value) + "\n"
