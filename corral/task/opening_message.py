"""The message that starts the work on a prompt. The first of a history carries the briefing."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from corral.briefing.briefing import Briefing
from corral.briefing.instructions import Instructions
from corral.engine.events import Sink
from corral.engine.messages import Part, Text, note
from corral.errors import ConfigurationError
from corral.providers.retry import RetryingModel
from corral.sandbox.sandbox import SHELL
from corral.task.attachments import as_parts
from corral.task.settings import Prompts, Task
from corral.text.command_output import shortened
from corral.text.excerpt import size_of
from corral.verdict.events import Checked
from corral.workspace.workspace import Workspace

LOCAL_WINDOW = 16_000
HOSTED_WINDOW = 128_000
"""Tokens, to size the briefing and reads by, where a server does not say."""


def window_of(model: RetryingModel) -> int:
    return model.window or (LOCAL_WINDOW if model.endpoint.is_local else HOSTED_WINDOW)


@dataclass(frozen=True)
class OpeningMessage:
    task: Task
    workspace: Workspace
    prompts: Prompts
    instructions: Instructions
    window: int
    emit: Sink

    def first(
        self, prompt: str, names: Sequence[str], notes: Sequence[str], checked: Checked | None, files: dict[str, bytes]
    ) -> list[Part]:
        if not prompt:
            raise ConfigurationError("That run had not been given a task yet. Give it a prompt.")
        attached = list(as_parts(files, self.workspace.mask, self.window, self.emit))
        rules = [*self.instructions.at_start(), self._about_commands(), *self._rules(notes, checked)]
        evidence = [checked.output] if checked and not checked.passed else []
        evidence += [shortened(part.text, 10_000) for part in attached if isinstance(part, Text)]
        taken = sum(size_of(rule) + 2 for rule in rules)
        briefing = Briefing(self.workspace, names, self.instructions, self.window).write(
            prompt, "\n".join(evidence), taken
        )
        return [Text(briefing, "briefing"), *map(note, rules), *attached, note(self.prompts.TASK), Text(prompt)]

    def later(
        self, prompt: str | None, notes: Sequence[str], checked: Checked | None, files: dict[str, bytes]
    ) -> list[Part]:
        attached = as_parts(files, self.workspace.mask, self.window, self.emit)
        return [
            *map(note, self._rules(notes, checked) if prompt else notes),
            *attached,
            *([Text(prompt)] if prompt else []),
        ]

    def _rules(self, notes: Sequence[str], checked: Checked | None) -> list[str]:
        prompts = self.prompts
        task = self.task
        rules = [
            prompts.READ_ONLY if task.read_only else "",
            prompts.PROTECTED.format(globs=", ".join(task.protect)) if task.protect else "",
            prompts.SCHEMA if task.schema else "",
        ]
        if checked:
            report = shortened(checked.output, max(self.window // 2, 1000))
            rules.append(prompts.CHECK_BEFORE.format(command=checked.command, report=report))
        if task.prove:
            rules.append(prompts.PROVE)
        return [*notes, *filter(None, rules)]

    def _about_commands(self) -> str:
        """What the model cannot guess."""
        shell = self.workspace.shell
        limits = self.workspace.limits
        system = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, sys.platform.capitalize())
        times = {"timeout": limits.timeout, "longest": limits.longest_timeout}
        facts = [self.prompts.COMMANDS.format(shell=os.path.basename(SHELL), system=system, **times)]
        if shell.sandbox.policy.sandboxed:
            facts += [] if shell.sandbox.policy.network else [self.prompts.NO_NETWORK]
            facts += [] if shell.git_is_open else [self.prompts.GIT_IS_READ_ONLY]
        return " ".join(facts)
