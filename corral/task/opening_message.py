"""The message that starts the work on a prompt. The first of a history carries the briefing."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from corral.briefing.briefing import Briefing
from corral.briefing.instructions import Instructions
from corral.engine.events import Sink
from corral.engine.messages import Message, Part, Text, note
from corral.errors import ConfigurationError
from corral.providers.retry import RetryingModel
from corral.sandbox.sandbox import SHELL
from corral.task.attachments import as_parts
from corral.task.settings import Task
from corral.text.command_output import shortened
from corral.text.excerpt import size_of
from corral.verdict.events import Checked
from corral.workspace.workspace import Workspace

TASK = "# Task"
COMMANDS = (
    "Commands: {shell} on {system}, {timeout:g} s unless you ask (up to {longest:g}). "
    "Background processes end with them."
)
NO_NETWORK = "There is no network."
NAMED_HOSTS = "Of the network, commands reach only these: {hosts}."
OPEN_NETWORK = "The network is open."
GIT_IS_READ_ONLY = "Git is read-only."
READ_ONLY = "This run is read-only: nothing in the workspace can be changed."
PROTECTED = "These files are protected, and cannot be changed: {globs}"
SCHEMA = "Give your answer by calling finish. It must fit the schema that finish declares."
UNDONE = "[The user has undone your latest changes. Read files again before you rely on them.]"
REDONE = "[The user has brought back the changes that they had undone.]"

CHECK_BEFORE = (
    "# Check\nThe task is done only when `{command}` passes. It is run when you finish. Now it gives:\n{report}"
)
CAUSE_FIRST = "Begin your reply with the cause, in plain words. Then mend it."
PROVE = (
    "# Proof\nYour fix must be proved: the check has to fail without it and pass with it. Unless a test already fails "
    "for this fault, add one that the check runs, in the same reply as the fix. The old tests must pass as they are."
)

LOCAL_WINDOW = 16_000
HOSTED_WINDOW = 128_000
"""Tokens, to size the briefing and reads by, where a server does not say."""


def window_of(model: RetryingModel) -> int:
    return model.window or (LOCAL_WINDOW if model.endpoint.is_local else HOSTED_WINDOW)


@dataclass(frozen=True)
class OpeningMessage:
    task: Task
    workspace: Workspace
    instructions: Instructions
    window: int
    emit: Sink

    def first(
        self,
        prompt: str,
        names: Sequence[str],
        notes: Sequence[str],
        checked: Checked | None,
        attachments: Mapping[str, bytes],
    ) -> list[Part]:
        if not prompt:
            raise ConfigurationError("That run had not been given a task yet. Give it a prompt.")
        attached = list(as_parts(attachments, self.workspace.mask, self.window, self.emit))
        rules = [*self.instructions.at_start(), self._about_commands(), *self._rules(notes, checked)]
        evidence = [checked.output] if checked and not checked.passed else []
        evidence += [shortened(part.text, 10_000) for part in attached if isinstance(part, Text)]
        taken = sum(size_of(rule) + 2 for rule in rules)
        briefing = Briefing(self.workspace, names, self.instructions, self.window)
        shown = Text(briefing.write(prompt, "\n".join(evidence), taken), "briefing")
        return [shown, *map(note, briefing.nested_instructions + rules), *attached, note(TASK), Text(prompt)]

    def later(
        self,
        prompt: str | None,
        history: Sequence[Message],
        notes: Sequence[str],
        checked: Checked | None,
        attachments: Mapping[str, bytes],
    ) -> list[Part]:
        told = [part for message in history for part in message.parts if _is_about_commands(part)]
        if told and told[-1] != note(self._about_commands()):  # A resumed run has the grants that it is given now.
            notes = [*notes, self._about_commands()]
        attached = as_parts(attachments, self.workspace.mask, self.window, self.emit)
        if not prompt:
            return [*map(note, notes), *attached]
        return [*map(note, self._rules(notes, checked)), *attached, Text(prompt)]

    def _rules(self, notes: Sequence[str], checked: Checked | None) -> list[str]:
        rules = list(notes)
        if self.task.read_only:
            rules.append(READ_ONLY)
        if self.task.protect:
            rules.append(PROTECTED.format(globs=", ".join(self.task.protect)))
        if self.task.schema:
            rules.append(SCHEMA)
        if checked:
            report = shortened(checked.output, max(self.window // 2, 1000))
            rules.append(CHECK_BEFORE.format(command=checked.command, report=report))
            if not (checked.passed or self.task.read_only):
                rules.append(CAUSE_FIRST)
        if self.task.prove:
            rules.append(PROVE)
        return rules

    def _about_commands(self) -> str:
        """What the model cannot guess."""
        grants = self.workspace.shell.sandbox.grants
        limits = self.workspace.limits
        system = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, sys.platform.capitalize())
        shell = os.path.basename(SHELL)
        facts = [COMMANDS.format(shell=shell, system=system, timeout=limits.timeout, longest=limits.longest_timeout)]
        if grants.network or not grants.sandboxed:
            facts.append(OPEN_NETWORK)
        elif grants.hosts.named:
            facts.append(NAMED_HOSTS.format(hosts=", ".join(map(str, grants.hosts.named))))
        else:
            facts.append(NO_NETWORK)
        if grants.sandboxed and not grants.opens_git:
            facts.append(GIT_IS_READ_ONLY)
        return " ".join(facts)


def _is_about_commands(part: Part) -> bool:
    return isinstance(part, Text) and part.type == "note" and part.text.startswith("Commands: ")
