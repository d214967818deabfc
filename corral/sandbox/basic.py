"""The basic level: Landlock rules, a seccomp filter, and the supervisor for what Landlock cannot express."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from corral.files.paths import parents, within
from corral.files.scratch import Scratch
from corral.sandbox import seccomp
from corral.sandbox.launcher.namespaces import DEVICES
from corral.sandbox.plan import Plan, Supervision
from corral.sandbox.policy import Policy
from corral.sandbox.stand_in_files import stand_in_files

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
    above_hidden = {folder for path in policy.hidden for folder in parents(path)} | ({"/"} if policy.hidden else set())
    readable = {os.path.realpath(path) for path in (*policy.readable, *policy.writable, "/proc")}
    parts = [part for path in readable for part in _without(path, policy.hidden, above_hidden)]
    rules = [
        *((path, AccessFS.READ_DIR) for path in readable),
        *((path, CONTENT) for path in parts),
        *((path, CHANGE) for path in policy.all_writable),
        *((path, AccessFS.RESOLVE_UNIX) for path in policy.writable),
        *((path, FILE_RIGHTS) for path in DEVICES),
    ]
    if not any(within(path, "/dev/shm") for path in (policy.workspace, *policy.writable)):
        rules.append(("/dev/shm", SEMAPHORES))
    stand_ins = stand_in_files(policy, scratch)
    withheld = {folder for folder in above_hidden if within(folder, policy.workspace)}
    connects = abi() < seccomp.UNIX_SOCKETS_GUARDED_SINCE
    supervision = Supervision(
        *seccomp.supervised(tree=True, reads=bool(stand_ins or withheld), connects=connects),
        shared_inodes=policy.guards.shared_inodes,
        workspace=policy.workspace,
        writable=policy.all_writable,
        read_only={*policy.guards.read_only, *policy.hidden},
        stand_ins=stand_ins,
        secret_inodes=policy.guards.secret_inodes,
        withheld=withheld,
        granted_inodes={os.lstat(path).st_ino for path in parts if os.path.dirname(path) in withheld},
        home=plan.environment["HOME"],
        caches=list(policy.caches.values()),
        network=policy.grants.network,
    )
    with Ruleset(handled_net=AccessNet.NONE, scoped=SCOPES) as ruleset:
        for path, rights in rules:
            with suppress(FileNotFoundError, PermissionError):
                ruleset.allow_path(path, rights if os.path.isdir(path) else rights & FILE_RIGHTS)
        denials = seccomp.denials(namespaces=False, abi=abi(), network=policy.grants.network)
        return replace(plan, seccomp=denials, rulesets=[os.dup(ruleset.fileno())], supervision=supervision)


def _without(path: str, hidden: Collection[str], above_hidden: Collection[str]) -> Iterator[str]:
    """Landlock cannot subtract, so a folder that holds a hidden file is granted entry by entry."""
    if path in hidden:
        return
    if path not in above_hidden:
        yield path
        return
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.is_symlink():
                yield from _without(entry.path, hidden, above_hidden)
