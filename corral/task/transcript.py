"""A run's transcript, written as the run goes, so that it can go on however it ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from corral.engine.memory import Memory
from corral.engine.messages import Json, Message, Part, Text
from corral.engine.stored_messages import from_json, from_version_1, to_json
from corral.errors import StateError
from corral.files.jsonl import append_lines, read_lines
from corral.workspace.workspace import Workspace

FILE_NAME = "record.jsonl"


@dataclass
class SavedTranscript:
    task: Json = field(default_factory=dict)
    prompt: str | None = None
    status: str = "unfinished"
    passed_before: dict[str, bool | None] = field(default_factory=dict)
    """For each check that the run has had, whether it passed before any work."""
    messages: list[Json] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)
    refusals: list[tuple[str, str]] = field(default_factory=list)
    """Each is a model, and a setting that it does not take."""

    @classmethod
    def read(cls, run_folder: Path) -> "SavedTranscript":
        saved = cls()
        for entry in read_lines(run_folder / FILE_NAME):
            match entry:
                case {"task": task, "prompt": prompt}:
                    saved.task = task
                    saved.prompt = saved.prompt or prompt
                    saved.status = "unfinished"
                case {"message": message, "seen": seen}:
                    is_version_1 = "content" in message
                    saved.messages.append(from_version_1(message) if is_version_1 else message)
                    saved.seen |= seen
                case {"rewritten_from": start, "messages": messages}:
                    saved.messages[start:] = messages
                case {"forgotten": True}:
                    saved.seen = {}
                case {"cleared": True}:
                    saved.messages = []
                    saved.seen = {}
                case {"check": command, "passed_before": passed}:
                    saved.passed_before[command] = passed
                case {"model": model, "refused": setting}:
                    saved.refusals.append((model, setting))
                case {"status": status}:
                    saved.status = status
        return saved


class Transcript(Memory):
    """A memory that keeps everything, and puts each message on disk before the loop acts on it.

    All that the model gets passes through `append`, so that is where it is masked.
    """

    def __init__(self, workspace: Workspace, saved: SavedTranscript) -> None:
        super().__init__(max_history=None)
        self._path = workspace.journal.folder / FILE_NAME
        self._seen = workspace.seen
        self._mask = workspace.mask
        self._seen.whole = dict(saved.seen)
        self._seen_on_disk = saved.seen
        for model, setting in saved.refusals:
            super().note_refusal(model, setting)
        try:
            self.messages = from_json(saved.messages) if saved.messages else []
        except ValueError as error:
            raise StateError(f"{self._path} is damaged, so this run cannot go on. Start a new one.") from error

    def append(self, message: Message) -> None:
        newly_seen = dict(self._seen.whole.items() - self._seen_on_disk.items())
        self.write({"message": to_json(message), "seen": newly_seen})
        self._seen_on_disk |= newly_seen
        if not message.provider:  # A model's own reply goes back to it as it came.
            message = replace(message, parts=tuple(map(self._masked, message.parts)))
        super().append(message)

    def rewrite(self, start: int, messages: Sequence[Message]) -> None:
        self.write({"rewritten_from": start, "messages": list(map(to_json, messages))})
        super().rewrite(start, messages)

    def note_refusal(self, model: str, setting: str) -> None:
        self.write({"model": model, "refused": setting})
        super().note_refusal(model, setting)

    def forget_files(self) -> None:
        """What the model has read counts as unread."""
        self.write({"forgotten": True})
        self._seen.forget()
        self._seen_on_disk = {}

    def clear_history(self) -> None:
        self.write({"cleared": True})
        self.forget_files()
        super().clear_history()

    def write(self, entry: Json) -> None:
        append_lines(self._path, [self._mask.in_json(entry)])

    def _masked(self, part: Part) -> Part:
        return replace(part, text=self._mask(part.text)) if isinstance(part, Text) else part
