"""The events that a coding task adds to the loop's."""

from dataclasses import dataclass

from corral.engine.events import Event


@dataclass(frozen=True)
class Started(Event):
    type = "start"
    run_id: str | None
    workspace: str
    model: str | None
    sandbox: str
    prompt: str | None


@dataclass(frozen=True)
class Listed(Event):
    type = "run"
    run_id: str
    status: str
    files_changed: int
    undone: bool
    prompt: str | None
    parts: int


@dataclass(frozen=True)
class Attached(Event):
    type = "attachment"
    name: str
    mime_type: str
    bytes: int
    whole: bool
