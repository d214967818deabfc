"""Find the strongest level that works here, and run commands at it."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from corral.errors import Refusal
from corral.files.git_secrets import learn_history, may_show_history
from corral.files.repository import Repository
from corral.files.scratch import Scratch
from corral.sandbox import git, limits, pipeline
from corral.sandbox.environment import environment, keep_uv_offline, own_venv, withheld_names
from corral.sandbox.gateway import Gateway
from corral.sandbox.hints import MOST_HINTS, with_hints
from corral.sandbox.home import populate_home
from corral.sandbox.hosts import refusal_of
from corral.sandbox.plan import Address, Plan
from corral.sandbox.pnpm import PnpmState
from corral.sandbox.policy import Grants, Guards, Level, Policy, Surroundings
from corral.sandbox.private_folders import Owner, PrivateFolders
from corral.sandbox.process import Launcher, launcher_code
from corral.sandbox.result import CommandResult
from corral.sandbox.tools_in_sight import tools_in_sight
from corral.secrets.command_lines import credentials_of_running_programs
from corral.secrets.mask import Mask
from corral.text.command_output import as_on_a_terminal, shortened

CANDIDATES = {
    "linux": [(Level.FULL, True), (Level.BASIC, True), (Level.FULL, False)],
    "darwin": [(Level.SEATBELT, False)],
}
"""The levels in order, each with or without the supervisor, which some containers and one mode of WSL2 forbid."""
PROBE_TIMEOUT = 30
OUTPUT_LIMIT = 10_000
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
        grants: Grants,
        look_around: Callable[[Grants], Surroundings],
        repository: Repository | None,
        scratch: Scratch,
        mask: Mask,
    ) -> None:
        """`look_around` is slow, so it is called only when the first command comes."""
        self.grants = grants
        self._look_around = look_around
        self._repository = repository
        self._scratch = scratch
        self._mask = mask
        self._private = PrivateFolders(scratch)
        self._next_launcher: Launcher | None = None
        self._commands = 0
        self._unread_git_folders: list[Path] | None = None
        self.refused_hosts: dict[str, None] = {}
        """Those of all its commands, in order."""
        launcher_code()  # Read now, because the workspace may be Corral's own source.

    @property
    def level(self) -> Level:
        """Raises Refusal if none works: there is never a silent fall back to none."""
        level, _ = self._working_candidate
        return level

    @property
    def copies_on_write(self) -> bool:
        """Whether it can keep `Guards.shared_inodes`, which takes the supervisor."""
        _, is_supervised = self._working_candidate
        return is_supervised

    @cached_property
    def withheld_variables(self) -> list[str]:
        """The names of the user's variables that commands do not get."""
        policy = self._policy(Surroundings(), Guards())
        return withheld_names(self._environment(self.level, policy))

    def run(
        self, command: str, owner: Owner, guards: Guards, timeout: float, heartbeat: Path | None, watch_pipeline: bool
    ) -> CommandResult:
        if "\0" in command:
            raise Refusal("A command cannot hold a NUL character.")
        level = self.level
        policy = self._policy(Surroundings() if level is Level.OFF else self._surroundings, guards)
        if level is not Level.OFF and self._private.hand_to(owner):
            self._populate_home(policy)
        if self._unread_git_folders is None:  # Only the user's: Corral runs no git on one that a command has made.
            self._unread_git_folders = self._git_folders(policy)
        if level is Level.BASIC:
            policy = replace(policy, rewritten=self._pnpm_state.as_commands_read_them(), closed=self._shared_memory)
        is_watched = watch_pipeline and "|" in command and SHELL.endswith("bash")
        script = pipeline.reporting_its_stages(command, self._private.tmp(level, policy)) if is_watched else command
        try:
            result = self._launch(level, script, policy, timeout, heartbeat)
        finally:
            if level is Level.BASIC:
                self._pnpm_state.restore_real_path()

        failed_stage = pipeline.failed_stage(self._scratch.folder("tmp"))
        output = as_on_a_terminal(result.output)
        self._learn_what_it_may_show(command, output)
        whole_output = self._mask(output)
        result = replace(
            result,
            command=command,
            output=self._cut_to_size(whole_output),
            whole_output=whole_output,
            failed_stage=failed_stage if is_watched and result.exit_code == 0 else None,
        )
        if level is not Level.OFF:
            result = with_hints(result, policy, level, self.withheld_variables)
        self.refused_hosts |= dict.fromkeys(result.refused_hosts)
        return result

    def grant(self, grants: Grants) -> None:
        """For the commands that are still to come."""
        self.grants = grants
        self.refused_hosts.clear()
        for worked_out in ("withheld_variables", "_tools", "_surroundings"):
            vars(self).pop(worked_out, None)

    def close(self) -> None:
        if self._next_launcher:
            self._next_launcher.close()

    @cached_property
    def _working_candidate(self) -> tuple[Level, bool]:
        if not self.grants.sandboxed:
            return Level.OFF, False
        self._next_launcher = self._next_launcher or Launcher()  # Its Python starts while the tools are looked for.
        reasons = {}
        for level, is_supervised in CANDIDATES.get(sys.platform, []):
            guards = Guards(shared_inodes=[0] if is_supervised else [])  # A dummy inode starts the supervisor.
            policy = self._policy(Surroundings(self._tools.readable), guards)
            try:
                probe = self._launch(level, ": > /dev/null", policy, PROBE_TIMEOUT)
            except (ImportError, OSError, RuntimeError) as error:
                reasons[level] = f"{level}: {error}"
                continue
            if probe.exit_code == 0:
                return level, is_supervised
            reasons[level] = f"{level}: {probe.output.strip()}"
        why = "; ".join(reasons.values()) or f"there is none for {sys.platform}"
        raise Refusal(
            f"Commands cannot run, because no sandbox works here ({why}). The file tools still work. "
            "The user can run commands unconfined with --no-sandbox."
        )

    @property
    def _venv(self) -> Path | None:
        return own_venv(Path(self.grants.workspace), self._repository.top if self._repository else None)

    @cached_property
    def _tools(self) -> Surroundings:
        return tools_in_sight(self.grants, self._venv)

    @cached_property
    def _surroundings(self) -> Surroundings:
        needed_by_git = git.files_outside(self._repository) if self._repository else Surroundings()
        return self._tools + needed_by_git + self._look_around(self.grants)

    def _policy(self, around: Surroundings, guards: Guards) -> Policy:
        grants = self.grants
        home, tmp, output = (str(self._scratch.folder(name)) for name in ("home", "tmp", "output"))
        readable = [grants.workspace, output, *around.readable, *grants.readable]
        writable = [*grants.writable, home, tmp]
        return Policy(grants, guards, readable, writable, around.hidden | guards.hidden, around.caches)

    @cached_property
    def _pnpm_state(self) -> PnpmState:
        return PnpmState(self.grants.workspace, self._repository, self._scratch.folder("home"))

    @cached_property
    def _shared_memory(self) -> list[str]:
        """What other programs had there when the first command came."""
        return [str(path) for path in Path("/dev/shm").glob("*")]

    def _git_folders(self, policy: Policy) -> list[Path]:
        paths = map(Path, (*policy.readable, *policy.guards.read_only))
        nested = [path for path in paths if path.name == ".git" and path.is_dir()]
        return [*self._repository.folders, *nested] if self._repository else nested

    def _learn_what_it_may_show(self, command: str, output: str) -> None:
        """Credentials that take too long to look for in every run."""
        if self._unread_git_folders and may_show_history(command, output):
            learn_history(Path(self.grants.workspace), self._unread_git_folders, self._mask)
            self._unread_git_folders = []
        if self.level is not Level.FULL:
            self._mask.learn(credentials_of_running_programs(output))

    def _populate_home(self, policy: Policy) -> None:
        home = self._private.home(self.level, self.grants)
        populate_home(self._scratch.folder("home"), home, policy, self.level, self._repository, self._mask)

    def _environment(self, level: Level, policy: Policy, proxy: Address | None = None) -> dict[str, str]:
        home = self._private.home(level, self.grants)
        tmp = self._private.tmp(level, policy)
        variables = environment(policy, level, self._venv, home, tmp, proxy)
        if self._repository and level is not Level.OFF:
            variables |= git.wrapper(self._repository, policy.hidden)
        return variables

    def _launch(
        self, level: Level, command: str, policy: Policy, timeout: float, heartbeat: Path | None = None
    ) -> CommandResult:
        with closing(Gateway(self.grants.hosts)) as gateway:
            variables = self._environment(level, policy, gateway.proxy)
            plan = Plan(
                [SHELL, "-c", command],
                policy.workspace,
                keep_uv_offline(policy, command, variables) | variables,
                network=self.grants.network,
                open_ports=gateway.open_ports,
                heartbeat=str(heartbeat) if heartbeat else None,
                limited=self.grants.sandboxed,
                most_memory=limits.most_memory(),
                most_disk=limits.most_disk([policy.workspace, str(self._scratch.path)]),
            )
            plan = back_end(level)(plan, policy, self._scratch)
            if level is not Level.FULL:
                gateway.start_proxy()
            launcher = self._next_launcher or Launcher()
            self._next_launcher = Launcher()
            result = launcher.run(plan, timeout, policy.guards.unshare, gateway)
        problems = {refusal_of(host): host for host in result.refused_hosts} | gateway.problems
        refused = list(filter(None, problems.values()))
        return replace(result, notes=[*result.notes, *islice(problems, MOST_HINTS)], refused_hosts=refused)

    def _cut_to_size(self, output: str) -> str:
        """What is cut can still be read, in a file."""
        self._commands += 1
        # Models copy paths from tracebacks, and a short one is copied right.
        short = shortened(output.replace(f'File "{self.grants.workspace}/', 'File "'), OUTPUT_LIMIT)
        if len(output) <= OUTPUT_LIMIT:
            return short
        file = self._scratch.folder("output") / f"{self._commands}.txt"
        file.write_text(output, encoding="utf-8")
        return f"{short.rstrip()}\n[All of it is in {file}: use grep or sed.]"
