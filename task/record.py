"""A run's record, written as the run goes, so that it can go on however it ends."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agent.endpoint import mask
from agent.memory import Memory
from agent.messages import Json, Message, parse_messages
from workspace.errors import StateError
from workspace.seen import Seen
from workspace.state import append_lines, read_lines

FILE_NAME = "record.jsonl"


@dataclass
class Past:
    """What a record holds."""

    task: Json = field(default_factory=dict)
    prompt: str | None = None
    status: str = "unfinished"
    messages: list[Json] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, run_folder: Path) -> "Past":
        past = cls()
        for entry in read_lines(run_folder / FILE_NAME):
            match entry:
                case {"task": task, "prompt": prompt}:
                    past.task, past.prompt, past.status = task, past.prompt or prompt, "unfinished"
                case {"message": message, "seen": seen}:
                    past.messages.append(message)
                    past.seen |= seen
                case {"cleared": True}:
                    past.messages, past.seen = [], {}
                case {"status": status}:
                    past.status = status
        return past


class Record(Memory):
    """A memory that keeps everything, and puts each message on disk before the loop acts on it."""

    def __init__(self, run_folder: Path, past: Past, seen: Seen, keys: Sequence[str]) -> None:
        super().__init__(max_history=None)
        self._path, self._seen, self._keys = run_folder / FILE_NAME, seen, keys
        seen.whole, self._seen_on_record = dict(past.seen), past.seen
        try:
            self.messages = parse_messages(past.messages) if past.messages else []
        except ValueError as error:
            raise StateError(f"{self._path} is damaged, so this run cannot go on. Start a new one.") from error

    def append(self, message: Message) -> None:
        newly_seen = dict(self._seen.whole.items() - self._seen_on_record.items())
        self.write({"message": message.to_json(), "seen": newly_seen})
        self._seen_on_record |= newly_seen
        super().append(message)

    def clear_history(self) -> None:
        self.write({"cleared": True})
        self._seen.forget()
        self._seen_on_record = {}
        super().clear_history()

    def write(self, entry: Json) -> None:
        append_lines(self._path, [json.loads(mask(json.dumps(entry), self._keys))])
