"""The basic level: Landlock rules and a seccomp filter. They are built here and enforced by the launcher."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from corral.sandbox import seccomp
from corral.sandbox.launcher.namespaces import DEVICES
from corral.sandbox.plan import Plan
from corral.sandbox.policy import Policy
from corral.workspace.paths import within
from corral.workspace.scratch import Scratch

SCOPES_SINCE = 6
SCOPES = Scope.ABSTRACT_UNIX_SOCKET | Scope.SIGNAL
FILE_RIGHTS = AccessFS.READ_FILE | AccessFS.EXECUTE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
CONTENT = AccessFS.READ_FILE | AccessFS.EXECUTE
CHANGE = AccessFS(
    sum(AccessFS[f"MAKE_{kind}"] for kind in ("DIR", "REG", "SOCK", "FIFO", "SYM"))
    | AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.REMOVE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REFER
)
# POSIX semaphores, which multiprocessing needs, are files in /dev/shm. It cannot be listed.
SEMAPHORES = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.MAKE_REG | AccessFS.REMOVE_FILE


def abi() -> int:
    """The kernel's version of Landlock, or 0."""
    try:
        return landlockpy.abi_version()
    except OSError:
        return 0


def confine(plan: Plan, policy: Policy, scratch: Scratch) -> Plan:
    read_only = not policy.workspace_writable
    program = seccomp.program(namespaces=False, abi=abi(), network=policy.network, read_only=read_only)
    with Ruleset(handled_net=AccessNet.NONE, scoped=SCOPES) as ruleset:
        for path, rights in _rules(policy):
            with suppress(FileNotFoundError, PermissionError):
                ruleset.allow_path(path, rights if os.path.isdir(path) else rights & FILE_RIGHTS)
        return replace(plan, seccomp=program, rulesets=[os.dup(ruleset.fileno())])


def _rules(policy: Policy) -> list[tuple[str, AccessFS]]:
    readable = {os.path.realpath(path) for path in (*policy.readable, *policy.writable, "/proc")}
    rules = [
        *((path, AccessFS.READ_DIR) for path in (*readable, *policy.listable)),
        *((part, CONTENT) for path in readable for part in _without(path, policy.hidden)),
        *((path, CHANGE) for path in policy.all_writable),
        *((path, FILE_RIGHTS) for path in DEVICES),
    ]
    if not any(within(path, "/dev/shm") for path in (policy.workspace, *policy.writable)):
        rules.append(("/dev/shm", SEMAPHORES))
    return rules


def _without(path: str, hidden: Sequence[str]) -> Iterator[str]:
    """Landlock cannot subtract, so a folder that holds a hidden file is granted entry by entry."""
    inside = [secret for secret in hidden if within(secret, path)]
    if not inside:
        yield path
    elif path not in inside:
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                if not entry.is_symlink():
                    yield from _without(entry.path, inside)
