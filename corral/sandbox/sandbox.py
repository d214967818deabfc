"""Find the strongest level that works here, and run commands at it."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from corral.errors import Refusal
from corral.files.paths import within
from corral.files.repository import Repository
from corral.files.scratch import Scratch
from corral.files.secrets import start_of
from corral.sandbox import limits, pipeline
from corral.sandbox.environment import environment, local_sources, own_venv, search_path
from corral.sandbox.git import wrap_git
from corral.sandbox.hints import ORDINARY_VARIABLES, hints
from corral.sandbox.home import furnish
from corral.sandbox.installations import installations
from corral.sandbox.plan import Plan
from corral.sandbox.policy import Hidden, Level, Policy
from corral.sandbox.process import Launcher, launcher_code
from corral.sandbox.result import CommandResult
from corral.sandbox.toolchains import MOVING_VARIABLES, Use, present
from corral.secrets.mask import Mask
from corral.secrets.stand_ins import has_credentials, without_credentials
from corral.text.command_output import as_on_a_terminal, shortened

TRIALS = {
    "linux": [(Level.FULL, True), (Level.BASIC, True), (Level.FULL, False)],
    "darwin": [(Level.SEATBELT, False)],
}
"""The levels in order, each with or without the supervisor. Some containers, and WSL2 in one mode, allow none."""
TRIAL_TIMEOUT = 30
OUTPUT_LIMIT = 10_000
PRIVATE_FOLDERS = ("home", "tmp", "layers")
SHELL = "cmd.exe" if sys.platform == "win32" else "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"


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
    def __init__(
        self,
        policy: Policy,
        look_around: Callable[[], tuple[list[str], Hidden]],
        repository: Repository | None,
        scratch: Scratch,
        mask: Mask,
    ) -> None:
        self.policy = policy
        self._look_around = look_around
        self._repository = repository
        self._scratch = scratch
        self._mask = mask
        self._next_launcher: Launcher | None = None
        self._commands = 0
        self._owner = "model"
        self._owners_with_a_home: set[str] = set()
        launcher_code()  # Read now, because the workspace may be Corral's own source.

    @property
    def level(self) -> Level:
        """Raises Refusal if none works: there is never a silent fall back to none."""
        return self._tried[0]

    @property
    def copies_on_write(self) -> bool:
        """Whether it can keep `Policy.shared_inodes`."""
        return self._tried[1]

    def withheld_variables(self) -> list[str]:
        """The names of the user's variables that commands do not get."""
        given = environment(self.policy, self.level, self._venv, Path(), Path(), Path())
        return sorted(os.environ.keys() - given.keys() - ORDINARY_VARIABLES - {*MOVING_VARIABLES, ""})

    def use_private_folders(self, owner: Literal["model", "check"]) -> None:
        """The check has its own, at the same paths, so that it cannot pass by what the model has left in one."""
        if owner == self._owner or self.level is Level.OFF:
            return
        for name in PRIVATE_FOLDERS:
            self._scratch.folder(name).rename(self._scratch.path / f"{self._owner}-{name}")
            self._scratch.folder(f"{owner}-{name}").rename(self._scratch.path / name)
        self._owner = owner

    def run(
        self, command: str, policy: Policy, timeout: float, heartbeat: Path | None = None, watch_pipeline: bool = False
    ) -> CommandResult:
        """`policy` is `self.policy`, with what this one command must keep off."""
        if "\0" in command:
            raise Refusal("A command cannot hold a NUL character.")
        level = self.level
        self._commands = self._commands + 1
        if level is not Level.OFF:
            readable, hidden = self._around
            policy = self._with_toolchains(replace(policy, readable=[*policy.readable, *readable]), hidden)
            if self._owner not in self._owners_with_a_home:
                self._owners_with_a_home.add(self._owner)
                furnish(self._scratch.folder("home"), self._home(level) == Path.home(), self._repository, self._mask)
            if self._repository:
                wrap_git(self._repository, policy.hidden, self._scratch.folder("bin"))
        script = command
        if watch_pipeline and "|" in command and SHELL.endswith("bash"):
            script = pipeline.reporting_its_stages(command, self._tmp(level, policy))
        plan = self._plan(level, script, policy, heartbeat)
        result = self._launch(plan, timeout, policy)
        failed_stage = pipeline.failed_stage(self._scratch.folder("tmp"))
        if script != command and result.exit_code == 0:
            result = replace(result, failed_stage=failed_stage)
        whole = self._mask(as_on_a_terminal(result.output))
        # Models copy paths from tracebacks, and a short one is copied right.
        short = shortened(whole.replace(f'File "{policy.workspace}/', 'File "'), OUTPUT_LIMIT)
        result = replace(result, output=short, command=command, whole_output=whole)
        notes = [*result.notes, *hints(command, result, self._with_scratch(policy), level, plan.environment)]
        if len(whole) > OUTPUT_LIMIT:
            (kept := self._scratch.folder("output") / f"{self._commands}.txt").write_text(whole, encoding="utf-8")
            result = replace(result, output=f"{result.output.rstrip()}\n[All of it is in {kept}: use grep or sed.]")
        return replace(result, notes=notes)

    def close(self) -> None:
        if self._next_launcher:
            self._next_launcher.close()

    @cached_property
    def _tried(self) -> tuple[Level, bool]:
        if not self.policy.sandboxed:
            return Level.OFF, False
        reasons = {}
        for level, supervised in TRIALS.get(sys.platform, []):
            policy = replace(
                self.policy, read_only=(), readable=self._tools[0], shared_inodes={0} if supervised else set()
            )
            try:
                trial = self._launch(self._plan(level, ": > /dev/null", policy), TRIAL_TIMEOUT, policy)
            except (ImportError, OSError, RuntimeError) as error:
                reasons[level] = f"{level}: {error}"
                continue
            if trial.exit_code == 0:
                return level, supervised
            reasons[level] = f"{level}: {trial.output.strip()}"
        why = "; ".join(reasons.values()) or f"there is none for {sys.platform}"
        raise Refusal(
            f"Commands cannot run, because no sandbox works here ({why}). The file tools still work. "
            "The user can run commands unconfined with --no-sandbox."
        )

    @cached_property
    def _around(self) -> tuple[list[str], Hidden]:
        return self._look_around()

    @property
    def _venv(self) -> Path | None:
        return own_venv(Path(self.policy.workspace), self._repository.top if self._repository else None)

    @cached_property
    def _tools(self) -> tuple[list[str], Hidden, dict[str, str]]:
        """What is readable, the stand-ins for settings that hold credentials, and the caches."""
        workspace = self.policy.workspace
        readable, settings = installations(search_path(self._venv), Path(workspace))
        caches = {place: real for place, real in present(Use.CACHE).items() if _is_apart(real, workspace)}
        # Cargo's are read where they are, when its cache is.
        own = [real for place, real in present(Use.SETTINGS).items() if place.startswith(".cargo/")]
        more = [*present(Use.INSTALL).values(), *caches.values(), *own]
        more += local_sources(map(start_of, (*settings, *present(Use.SETTINGS).values())))
        texts = {os.path.realpath(path): start_of(path) for path in (*settings, *own) if _is_apart(path, workspace)}
        hidden = {path: without_credentials(text) for path, text in texts.items() if has_credentials(text)}
        return [*readable, *(path for path in more if _is_apart(path, workspace))], hidden, caches

    def _with_toolchains(self, policy: Policy, hidden_around: Hidden) -> Policy:
        readable, hidden, caches = self._tools
        hidden = {path: text for path, text in hidden.items() if path not in self.policy.readable}
        caches = {place: real for place, real in caches.items() if not any(within(real, p) for p in policy.writable)}
        return replace(
            policy, readable=[*readable, *policy.readable], hidden=hidden | hidden_around | policy.hidden, caches=caches
        )

    def _with_scratch(self, policy: Policy) -> Policy:
        home, tmp, programs, output = (str(self._scratch.folder(name)) for name in ("home", "tmp", "bin", "output"))
        readable = [policy.workspace, programs, output, *policy.readable]
        return replace(policy, writable=[*policy.writable, home, tmp], readable=readable)

    def _home(self, level: Level) -> Path:
        """With mounts, the private home can be where the real one is, so that paths in it stay as tools know them."""
        home = Path.home()
        opened = (*self.policy.readable, *self.policy.writable)
        can_cover = home == home.resolve() != home.parent and not any(within(str(home), path) for path in opened)
        return home if level is Level.FULL and can_cover else self._scratch.folder("home")

    def _tmp(self, level: Level, policy: Policy) -> Path:
        """Where a command sees its private temporary folder."""
        can_cover = level is Level.FULL and "/tmp" not in (*policy.readable, *policy.writable, policy.workspace)
        return Path("/tmp") if can_cover else self._scratch.folder("tmp")

    def _plan(self, level: Level, command: str, policy: Policy, heartbeat: Path | None = None) -> Plan:
        tmp = self._scratch.folder("tmp")
        programs = self._scratch.folder("bin")
        plan = Plan(
            [SHELL, "-c", command],
            policy.workspace,
            environment(policy, level, self._venv, programs, self._home(level), self._tmp(level, policy)),
            heartbeat=str(heartbeat) if heartbeat else None,
            limited=policy.sandboxed,
            most_memory=limits.most_memory(),
            most_disk=limits.most_disk([policy.workspace, str(tmp)]),
        )
        return back_end(level)(plan, self._with_scratch(policy), self._scratch)

    def _launch(self, plan: Plan, timeout: float, policy: Policy) -> CommandResult:
        launcher = self._next_launcher or Launcher()
        self._next_launcher = Launcher()
        return launcher.run(plan, timeout, policy.release)


def _is_apart(path: str, workspace: str) -> bool:
    return not (within(path, workspace) or within(workspace, path))
