"""A saved conversation: one versioned JSON file."""

import json
import os
import tempfile
from pathlib import Path

from corral.engine.memory import Memory
from corral.engine.stored_messages import from_json, from_version_1, to_json
from corral.errors import ConversationError

FORMAT = "corral-conversation"
VERSION = 2


def save(memory: Memory, path: str | os.PathLike[str]) -> None:
    messages = list(map(to_json, memory.messages))
    saved = {"format": FORMAT, "version": VERSION, "facts": memory.facts, "messages": messages}
    target = Path(path).resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                file.write(json.dumps(saved, indent=1) + "\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise ConversationError(f"Cannot save the conversation to {path}: {error.strerror}.") from error


def load(memory: Memory, path: str | os.PathLike[str]) -> None:
    """Replace the memory's history and facts, or raise and leave them as they were."""
    try:
        saved = json.loads(Path(path).read_bytes())
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise ConversationError(f"{path} is not a conversation saved by Corral.")
        if saved["version"] not in (1, VERSION):
            raise ConversationError(f"{path} has format version {saved['version']!r}. Upgrade Corral.")
        messages = saved["messages"]
        if saved["version"] == 1:
            messages = list(map(from_version_1, messages))
        facts = {**saved["facts"]}  # First, because it may raise.
        memory.messages = from_json(messages)
        memory.facts = facts
    except OSError as error:
        raise ConversationError(f"Cannot read {path}: {error.strerror}.") from error
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise ConversationError(f"{path} is damaged, or not a saved conversation: {error}") from error
