"""Find the strongest level that works here, and run commands at it."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from workspace.errors import Refusal
from workspace.rehearsal import Original
from workspace.repository import find_repository
from workspace.sandbox import seatbelt
from workspace.sandbox.environment import environment, own_venv, search_path
from workspace.sandbox.git import readable_for_git, wrap_git
from workspace.sandbox.hints import hints
from workspace.sandbox.mounts import plan_mounts
from workspace.sandbox.policy import Fences, Level, Permissions, Policy
from workspace.sandbox.process import Finished, Launcher
from workspace.sandbox.toolchain import toolchain
from workspace.scratch import Scratch

LEVELS = {"linux": [Level.FULL, Level.BASIC], "darwin": [Level.SEATBELT]}
TRIAL_TIMEOUT = 30


class Sandbox:
    def __init__(self, root: Path, scratch: Scratch, permissions: Permissions, original: Original | None) -> None:
        self._root, self._scratch, self._original = root, scratch, original
        self.permissions = permissions
        # Read now, because the workspace may be Corral's own source.
        self._source = Path(__file__).with_name("launcher.py").read_text(encoding="utf-8")
        self._repository = find_repository(root)

    @cached_property
    def level(self) -> Level:
        """Found by trying. Raises Refusal if none works: there is never a silent fall back to none."""
        if not self.permissions.sandboxed:
            return Level.OFF
        reasons = []
        for level in LEVELS.get(sys.platform, []):
            try:
                with self.launcher() as launcher:
                    trial = self._launch(launcher, level, "exit 0", TRIAL_TIMEOUT, self._policy(Fences()), None)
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

    def launcher(self) -> closing[Launcher]:
        return closing(Launcher(self._source))

    def run(
        self, launcher: Launcher, command: str | Sequence[str], timeout: float, fences: Fences, pulse: Path | None
    ) -> Finished:
        if not isinstance(command, str):
            command = subprocess.list2cmdline(command) if sys.platform == "win32" else shlex.join(command)
        if "\0" in command:
            raise Refusal("A command cannot hold a NUL character.")
        if self.level is Level.OFF:
            return self._launch(
                launcher, self.level, command, timeout, Policy(str(self._root), (), (), network=True), pulse
            )
        if self._repository:
            wrap_git(self._repository, fences.secrets, self._scratch.folder("bin"))
        policy = self._policy(fences)
        finished = self._launch(launcher, self.level, command, timeout, policy, pulse)
        return replace(finished, hints=list(hints(command, finished, policy, self.level)))

    @cached_property
    def _readable(self) -> list[str]:
        paths = [self._root, self._scratch.folder("bin"), *self.permissions.readable]
        repository = find_repository(self._original.root) if self._original else self._repository
        return [
            *toolchain(search_path(self._root), self._root),
            *map(str, paths + (self._original.borrowed if self._original else [])),
            *(readable_for_git(repository) if repository else []),
        ]

    def _policy(self, fences: Fences) -> Policy:
        root = str(self._root)
        private = [str(self._scratch.folder(name)) for name in ("home", "tmp")]
        elsewhere = [self._scratch.spares, *(self._original.secrets if self._original else [])]
        return Policy(
            workspace=root,
            writable=private if self.permissions.read_only else [root, *private],
            readable=self._readable,
            listable=[str(self._repository.top)] if self._repository else [],
            read_only=[f"{root}/{name}" for name in fences.read_only],
            hidden=[f"{root}/{name}" for name in (*fences.secrets, *fences.sockets)]
            + [str(path) for path in elsewhere if path.exists()],
            network=self.permissions.network,
        )

    def _launch(
        self, launcher: Launcher, level: Level, command: str, timeout: float, policy: Policy, pulse: Path | None
    ) -> Finished:
        argv = ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", command]
        plan: dict[str, Any] = {
            "argv": [seatbelt.PROGRAM, "-p", seatbelt.profile(policy), *argv] if level is Level.SEATBELT else argv,
            "cwd": policy.workspace,
            "environment": self._environment(level, policy),
            "network": policy.network,
            "limited": level is not Level.OFF,
            "pulse": pulse and str(pulse),
            **dict.fromkeys(["mounts", "seccomp"]),
        }
        if level not in LEVELS["linux"]:
            return launcher.run(plan, [], timeout)
        from workspace.sandbox import landlock, seccomp

        full, read_only = level is Level.FULL, self.permissions.read_only
        plan["seccomp"] = seccomp.program(
            namespaces=full, abi=landlock.abi(), network=policy.network, read_only=read_only
        )
        if full:
            blank = self._scratch.path / "blank"
            blank.touch(0o400)
            plan["mounts"], plan["links"] = plan_mounts(policy, str(blank))
            plan["root"] = str(self._scratch.folder("root"))
        with (landlock.scopes_only() if full else landlock.confining(policy)) or nullcontext() as ruleset:
            return launcher.run(plan, [ruleset.fileno()] if ruleset else [], timeout)

    def _environment(self, level: Level, policy: Policy) -> dict[str, str]:
        home = Path.home() if level is Level.OFF else self._scratch.folder("home")
        path = [str(self._scratch.folder("bin")), *search_path(self._root)]
        variables = environment(self._root, path, home, self._scratch.folder("tmp"), policy.network)
        if self._repository and level is not Level.OFF:  # The settings that vouch for it are out of sight.
            variables |= {
                "GIT_CONFIG_COUNT": "1",
                "GIT_CONFIG_KEY_0": "safe.directory",
                "GIT_CONFIG_VALUE_0": "*",
            }
        if self._original and own_venv(self._root):  # An editable install would lead back to the original.
            variables["PYTHONPATH"] = os.pathsep.join([str(self._root / "src"), str(self._root)])
        return variables
