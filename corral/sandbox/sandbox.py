"""Find the strongest level that works here, and run commands at it."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from corral.errors import Refusal
from corral.sandbox.environment import environment, search_path
from corral.sandbox.git import readable_for_git, wrap_git
from corral.sandbox.hints import hints
from corral.sandbox.plan import Plan
from corral.sandbox.policy import Level, Policy
from corral.sandbox.process import Launcher, launcher_code
from corral.sandbox.result import CommandResult
from corral.sandbox.toolchain import toolchain
from corral.workspace.repository import find_repository
from corral.workspace.scratch import Scratch

LEVELS = {"linux": [Level.FULL, Level.BASIC], "darwin": [Level.SEATBELT]}
TRIAL_TIMEOUT = 30


def back_end(level: Level) -> Callable[[Plan, Policy, Scratch], Plan]:
    """Each adds to a plan what keeps a policy at its level. Two of them load only on Linux."""
    match level:
        case Level.FULL:
            from corral.sandbox.full import confine
        case Level.BASIC:
            from corral.sandbox.basic import confine
        case Level.SEATBELT:
            from corral.sandbox.seatbelt import confine
        case Level.OFF:
            return lambda plan, policy, scratch: plan
    return confine


class Sandbox:
    def __init__(self, policy: Policy, scratch: Scratch) -> None:
        self.policy, self._scratch, self._root = policy, scratch, Path(policy.workspace)
        self._repository = find_repository(self._root)
        self._next_launcher: Launcher | None = None
        launcher_code()  # Read now, because the workspace may be Corral's own source.

    @cached_property
    def level(self) -> Level:
        """Found by trying. Raises Refusal if none works: there is never a silent fall back to none."""
        if not self.policy.sandboxed:
            return Level.OFF
        reasons = []
        for level in LEVELS.get(sys.platform, []):
            try:
                trial = self._launch(level, "exit 0", self.policy, TRIAL_TIMEOUT)
            except (ImportError, OSError, RuntimeError) as error:
                reasons.append(f"{level}: {error}")
                continue
            if trial.exit_code == 0:
                return level
            reasons.append(f"{level}: {trial.output.strip()}")
        why = "; ".join(reasons) or f"there is none for {sys.platform}"
        raise Refusal(
            f"Commands cannot run, because no sandbox works here ({why}). The file tools still work. "
            "The user can run commands unconfined with --no-sandbox."
        )

    def run(self, command: str, policy: Policy, timeout: float, heartbeat: Path | None = None) -> CommandResult:
        """`policy` is `self.policy`, with what this one command must keep off."""
        if "\0" in command:
            raise Refusal("A command cannot hold a NUL character.")
        return self._launch(self.level, command, policy, timeout, heartbeat)

    def close(self) -> None:
        if self._next_launcher:
            self._next_launcher.close()

    def _launch(
        self, level: Level, command: str, policy: Policy, timeout: float, heartbeat: Path | None = None
    ) -> CommandResult:
        launcher, self._next_launcher = self._next_launcher or Launcher(), Launcher()
        home, temporary, programs = map(self._scratch.folder, ("home", "tmp", "bin"))
        if policy.sandboxed:
            policy = replace(
                policy,
                writable=[*policy.writable, str(home), str(temporary)],
                readable=[policy.workspace, str(programs), *self._tools, *policy.readable],
                listable=[str(self._repository.top)] if self._repository else [],
            )
            if self._repository:
                wrap_git(self._repository, policy.hidden, programs)
        plan = Plan(
            ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", command],
            policy.workspace,
            environment(policy, programs, home if policy.sandboxed else Path.home(), temporary),
            heartbeat=str(heartbeat) if heartbeat else None,
            limited=policy.sandboxed,
        )
        result = launcher.run(back_end(level)(plan, policy, self._scratch), timeout)
        return replace(result, notes=[*result.notes, *hints(command, result, policy, level)])

    @cached_property
    def _tools(self) -> list[str]:
        return toolchain(search_path(self._root), self._root) + readable_for_git(self._repository)
