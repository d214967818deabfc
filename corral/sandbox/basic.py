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
from corral.sandbox.launcher.shared_memory import FOLDER as SHARED_MEMORY
from corral.sandbox.plan import Plan, Supervision
from corral.sandbox.policy import Policy
from corral.sandbox.stand_in_files import stand_in_file, stand_in_files

SCOPES_SINCE = 6
SCOPES = Scope.ABSTRACT_UNIX_SOCKET | Scope.SIGNAL
READ = AccessFS.READ_FILE | AccessFS.EXECUTE
WRITE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
FILE_RIGHTS = READ | WRITE | AccessFS.IOCTL_DEV | AccessFS.RESOLVE_UNIX
"""The others are for folders."""
MAKE = AccessFS.MAKE_DIR | AccessFS.MAKE_REG | AccessFS.MAKE_SOCK | AccessFS.MAKE_FIFO | AccessFS.MAKE_SYM
CHANGE = WRITE | MAKE | AccessFS.REMOVE_DIR | AccessFS.REMOVE_FILE | AccessFS.REFER
# POSIX semaphores, which multiprocessing needs, are files in /dev/shm. It cannot be listed.
SEMAPHORES = WRITE | AccessFS.MAKE_REG | AccessFS.REMOVE_FILE


def abi() -> int:
    """The kernel's version of Landlock, or 0."""
    try:
        return landlockpy.abi_version()
    except OSError:
        return 0


def confine(plan: Plan, policy: Policy, scratch: Scratch) -> Plan:
    above_hidden = {folder for path in policy.hidden for folder in (*parents(path), "/")}
    readable = {os.path.realpath(path) for path in (*policy.readable, *policy.writable, "/proc")}
    not_hidden = [part for path in readable for part in _without(path, policy.hidden, above_hidden)]
    rules = [
        (readable, AccessFS.READ_DIR),
        (not_hidden, READ),
        (policy.all_writable, CHANGE),
        (policy.grants.writable, AccessFS.RESOLVE_UNIX),
        (DEVICES, FILE_RIGHTS),
    ]
    folders_by_entry = {folder for folder in above_hidden if within(folder, policy.workspace)}
    if any(within(path, SHARED_MEMORY) for path in (policy.workspace, *policy.writable)):
        policy = replace(policy, closed=())
    elif policy.closed:
        rules.append(([SHARED_MEMORY], SEMAPHORES))
        folders_by_entry.add(SHARED_MEMORY)
    else:
        rules.append(([SHARED_MEMORY], SEMAPHORES | AccessFS.READ_FILE))
    # With no network, only the supervisor binds and connects. None stands for all that Landlock can guard.
    with Ruleset(handled_net=AccessNet.NONE if plan.network else None, scoped=SCOPES) as ruleset:
        for paths, rights in rules:
            for path in paths:
                with suppress(FileNotFoundError, PermissionError):
                    ruleset.allow_path(path, rights if os.path.isdir(path) else rights & FILE_RIGHTS)
        descriptor = os.dup(ruleset.fileno())
    return replace(
        plan,
        seccomp=seccomp.denials(namespaces=False, abi=abi(), network=plan.network),
        rulesets=[descriptor],
        supervision=_supervision(plan, policy, scratch, folders_by_entry, not_hidden),
    )


def _supervision(
    plan: Plan, policy: Policy, scratch: Scratch, folders_by_entry: set[str], not_hidden: list[str]
) -> Supervision:
    stand_ins = stand_in_files(policy, scratch)
    reads = bool(stand_ins or folders_by_entry or policy.rewritten)
    landlock_guards_unix = abi() >= seccomp.UNIX_SOCKETS_GUARDED_SINCE
    calls = seccomp.WRITING_INTO_A_FILE + seccomp.CHANGING_THE_TREE + seccomp.SHARING_MEMORY
    if folders_by_entry:
        calls += seccomp.RUNNING_A_FILE
    if policy.caches:
        calls += seccomp.FOLLOWING_A_LINK
    if not plan.network:
        calls += seccomp.SERVING
    if not (plan.network and landlock_guards_unix):
        calls += seccomp.CONNECTING
    return Supervision(
        *seccomp.supervised(calls, reads),
        shared_inodes=policy.guards.shared_inodes,
        writable=policy.all_writable,
        read_only={*policy.guards.read_only, *policy.hidden, *policy.closed},
        above_read_only=policy.above_guarded,
        stand_ins=stand_ins,
        stand_ins_until_changed={path: stand_in_file(text, scratch) for path, text in policy.rewritten.items()},
        secret_inodes=policy.guards.secret_inodes,
        folders_by_entry=folders_by_entry,
        granted_inodes={os.lstat(path).st_ino for path in not_hidden if os.path.dirname(path) in folders_by_entry},
        closed=policy.closed,
        caches={f"{plan.environment['HOME']}/{place}": real for place, real in policy.caches.items()},
        landlock_guards_unix=landlock_guards_unix,
    )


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
