"""What an undo, a redo or a swap will do to the workspace, and what it cannot."""

from corral.files.kinds import IGNORED_KINDS, Kind
from corral.journal.changes import Change

Reasons = dict[str, str]
"""Paths, each with what the user is told of it."""


class Plan:
    def __init__(self, force: bool) -> None:
        self.force = force
        self.steps: dict[str, Change] = {}
        """From what is there now to what will be."""
        self.caches: list[str] = []
        """Those in folders that are to go. They are removed with no copy."""
        self.merged: set[str] = set()
        """The files in which the user's later edits are kept."""
        self.later_work: set[str] = set()
        """The paths where a step replaces something that the user made."""
        self.conflicts: Reasons = {}
        """Any of these stops the whole plan."""
        self.skipped: Reasons = {}
        """Paths, most of them ignored or installed, that stay as they are. They stop nothing."""
        self.unrecoverable: Reasons = {}
        """What cannot come back. The rest goes ahead, but the result is a failure."""

    def note_later_work(self, step: Change, reason: str) -> None:
        """The user's later work is in the step's way. The caller keeps the step only if the plan is forced."""
        if self.force:
            self.later_work.add(step.path)
        elif step.kind in (*IGNORED_KINDS, Kind.INSTALLED, Kind.GIT):
            self.skipped[step.area or step.path] = reason
        else:
            self.conflicts[step.path] = reason
