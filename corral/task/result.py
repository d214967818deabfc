"""What each kind of command has to report. Every kind gives the same keys as JSON: docs/scripting.md lists them."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field

from corral.engine.messages import Json
from corral.engine.model import Reply, Usage, total_usage
from corral.providers.endpoint import Endpoint
from corral.sandbox.result import CommandResult
from corral.task.changed import Changed
from corral.task.cost import cost_usd
from corral.task.ending import Ending
from corral.verdict.events import Checked
from corral.verdict.evidence import Finding

LAST_TEST_KEYS = ("command", "exit_code", "failed_stage", "last_line")


@dataclass(frozen=True)
class Result:
    """All that there is to say of --runs, or of a command that could not start."""

    ending: Ending = field(default_factory=Ending)
    remark: str | None = None
    """Corral's own word on what it did."""
    patch: Iterable[bytes] | None = None
    """For --diff and --dry-run, whose output it is."""

    def as_json(self, started: float) -> Json:
        return {
            "type": "result",
            "status": self.ending.status,
            "exit_code": self.ending.exit_code,
            "answer": None,
            "error": self.ending.error,
            "run_id": None,
            "model": None,
            "iterations": 0,
            "seconds": round(time.monotonic() - started, 3),
            "usage": asdict(Usage()),
            "cost_usd": None,
            "changes": [],
            "installed_changes": [],
            "ignored_changes": 0,
            "runner_changes": [],
            "refused_hosts": [],
            "last_test": None,
            "commit": None,
            "taken_back": False,
            "check": None,
            "evidence": None,
            "old_source_failure": None,
            "old_tests_changed": [],
        }


@dataclass(frozen=True)
class ChangesResult(Result):
    """Of --diff, --undo and --redo."""

    run_id: str | None = None
    changed: Changed = field(default_factory=Changed)

    def as_json(self, started: float) -> Json:
        return super().as_json(started) | {
            "run_id": self.run_id,
            "changes": [{"path": change.path, "change": change.change} for change in self.changed.files],
            "installed_changes": [{"path": path, "files": files} for path, files in self.changed.installed.items()],
            "ignored_changes": self.changed.ignored,
        }


@dataclass(frozen=True)
class RunResult(ChangesResult):
    """Of a new run. For --exec the answer is the command's output."""

    answer: str | None = None
    runner_changes: Sequence[str] = ()
    """The changed files that decide how the tests are run."""
    refused_hosts: Sequence[str] = ()
    """Each as --allow-host would name it."""
    commit: str | None = None
    taken_back: str | None = None
    """The ID by which --diff shows what --atomic took back."""
    is_undoable: bool = False

    def as_json(self, started: float) -> Json:
        return super().as_json(started) | {
            "answer": self.answer,
            "runner_changes": self.runner_changes,
            "refused_hosts": self.refused_hosts,
            "commit": self.commit,
            "taken_back": bool(self.taken_back),
        }


@dataclass(frozen=True, kw_only=True)
class TaskResult(RunResult):
    """Of a run in which a model did the work."""

    endpoint: Endpoint
    replies: Sequence[Reply]
    answer_is_json: bool
    last_test: CommandResult | None
    finding: Finding
    check: Checked | None = None

    @property
    def usage(self) -> Usage:
        return total_usage(self.replies)

    @property
    def is_resumable(self) -> bool:
        return bool(self.run_id) and self.ending.status not in ("done", "usage")

    def as_json(self, started: float) -> Json:
        return super().as_json(started) | {
            "answer": json.loads(self.answer) if self.answer and self.answer_is_json else self.answer,
            "model": self.endpoint.model,
            "iterations": len(self.replies),
            "usage": asdict(self.usage),
            "cost_usd": cost_usd(self.endpoint, self.replies),
            "last_test": self.last_test and {key: getattr(self.last_test, key) for key in LAST_TEST_KEYS},
            "check": self.check and self.check.as_json(),
            "evidence": self.finding.evidence,
            "old_source_failure": self.finding.old_source_failure,
            "old_tests_changed": self.finding.old_tests_changed,
        }
