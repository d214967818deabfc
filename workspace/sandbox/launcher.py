"""The program that confines a command, runs it, and ends it when Corral goes away.

It starts as `python -I -S` once for each command, so it imports little. Its plan arrives on stdin, a socket
that then stays open as a lifeline. It never confines itself: the command is a child, in its process group.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import resource
import select
import signal
import socket
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Plan = dict[str, Any]

FAILED = 125
PULSE = 0.05
LARGEST_FILE = 1 << 30
MOST_TASKS = 1024

NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC, BIND, RECURSIVE, PRIVATE = 1, 2, 4, 8, 0x1000, 0x4000, 0x40000
AT_CWD, AT_RECURSIVE, DETACH = -100, 0x8000, 2
MOUNT_SETATTR, LANDLOCK_RESTRICT_SELF = 442, 446
SET_DEATH_SIGNAL, SET_SECCOMP, SECCOMP_FILTER, SET_NO_NEW_PRIVILEGES = 1, 22, 2, 38
SET_INTERFACE_FLAGS, CAPABILITY_VERSION = 0x8914, 0x20080522
FILE_CAPABILITIES = 0b1010  # DAC_OVERRIDE and FOWNER: root may work in a workspace that another user owns.

libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    lifeline = socket.socket(fileno=0)
    rulesets = socket.recv_fds(lifeline, 1, 1)[1]
    plan = marshal.load(sys.stdin.buffer) | {"rulesets": rulesets}
    lifeline.detach()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    child = spawn(isolate if plan["mounts"] else execute, plan)
    flooded = flood_gauge() if plan["seccomp"] else lambda: False

    while True:
        pulse(plan, ahead=PULSE)
        ready, _, _ = select.select([0, woken], [], [], PULSE)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended or 0 in ready or flooded():
            break
        if ready:
            os.read(woken, 1)
    pulse(plan, ahead=PULSE / 5)
    if ended and 0 not in ready:
        os._exit(exit_code(status))  # Corral is there to end the rest of the group.
    os.killpg(0, signal.SIGKILL)


def pulse(plan: Plan, ahead: float) -> None:
    """Leave word of how long the command lived, so that its changes can be told from later ones."""
    if plan["pulse"]:
        with suppress(OSError):  # Nothing may keep this process from ending the command.
            os.utime(plan["pulse"], (time.time() + ahead,) * 2)


def spawn(step: Callable[[Plan], int], plan: Plan) -> int:
    if child := os.fork():
        return child
    try:
        signal.set_wakeup_fd(-1)
        os._exit(step(plan))
    except BaseException as error:
        os.write(2, f"The command could not be started: {error}\n".encode(errors="replace"))
        os._exit(FAILED)


def wait_for(child: int) -> int:
    call("prctl", SET_DEATH_SIGNAL, signal.SIGKILL)
    while True:
        ended, status = os.wait()
        if ended == child:
            return exit_code(status)


def exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def isolate(plan: Plan) -> int:
    namespaces = NEW_MOUNTS | NEW_IPC | NEW_PIDS | (0 if plan["network"] else NEW_NETWORK)
    user, group = os.getuid(), os.getgid()
    if user or libc.unshare(namespaces):  # Root needs no user namespace, and in one would lose others' files.
        call("unshare", namespaces | NEW_USER)
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    if not plan["network"]:
        call(
            "ioctl",
            socket.socket().detach(),
            SET_INTERFACE_FLAGS,
            b"lo".ljust(16, b"\0") + b"\1".ljust(24, b"\0"),
        )
    return wait_for(spawn(be_init, plan))


def be_init(plan: Plan) -> int:
    """Process 1 of the new namespace. When it ends, the kernel ends everything in there."""
    build_root(plan["root"], plan["mounts"], plan["links"])
    return wait_for(spawn(execute, plan))


def build_root(root: str, mounts: list[tuple[str, str, bool]], links: dict[str, str]) -> None:
    call("mount", None, "/", None, RECURSIVE | PRIVATE, None)
    mount_new("tmpfs", root, NO_SUID, "mode=755")
    mount_new("proc", f"{root}/proc", READ_ONLY | NO_SUID | NO_DEVICES | NO_EXEC, None)
    mount_new("tmpfs", f"{root}/dev/shm", NO_SUID | NO_DEVICES, f"size={LARGEST_FILE}")
    mount_new("devpts", f"{root}/dev/pts", NO_SUID | NO_EXEC, "newinstance,ptmxmode=666")
    devices = [(f"/dev/{name}", f"/dev/{name}", False) for name in ("null", "zero", "full", "random", "urandom")]
    for source, target, writable in devices + mounts:
        if not os.path.lexists(root + target):
            os.makedirs(root + (target if os.path.isdir(source) else os.path.dirname(target)), exist_ok=True)
            if not os.path.isdir(source):
                os.mknod(root + target)
        call("mount", source, root + target, None, BIND | RECURSIVE, None)
        if not writable:
            make_read_only(root + target, AT_RECURSIVE)
    streams = {f"/dev/{name}": f"fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))}
    for link, target in (links | streams | {"/dev/fd": "/proc/self/fd", "/dev/ptmx": "pts/ptmx"}).items():
        if not os.path.lexists(root + link):
            os.makedirs(os.path.dirname(root + link), exist_ok=True)
            os.symlink(target, root + link)
    make_read_only(root, 0)
    os.chdir(root)
    call("pivot_root", ".", ".")
    call("umount2", ".", DETACH)


def mount_new(kind: str, target: str, flags: int, options: str | None) -> None:
    os.makedirs(target, exist_ok=True)
    call("mount", kind, target, kind, flags, options)


def make_read_only(target: str, flags: int) -> None:
    attributes = (ctypes.c_uint64 * 4)(READ_ONLY)
    call("syscall", MOUNT_SETATTR, AT_CWD, target, flags, attributes, ctypes.sizeof(attributes))


def execute(plan: Plan) -> int:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.chdir(plan["cwd"])
    if plan["mounts"]:
        os.setsid()
    if plan["limited"]:
        lower(resource.RLIMIT_FSIZE, LARGEST_FILE)
        lower(resource.RLIMIT_CORE, 0)
    if plan["seccomp"]:
        confine(plan)
    os.closerange(3, 64)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(plan["argv"][0], plan["argv"], plan["environment"])


def confine(plan: Plan) -> None:
    # Outside a user namespace the limit counts all of the user's tasks, so those that exist are added.
    lower(resource.RLIMIT_NPROC, MOST_TASKS + (0 if plan["mounts"] else count_tasks()))
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    kept = sets[1] & FILE_CAPABILITIES if os.getuid() == 0 else 0
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))
    call("prctl", SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    for ruleset in plan["rulesets"]:
        call("syscall", LANDLOCK_RESTRICT_SELF, ruleset, 0)
    code = ctypes.create_string_buffer(plan["seccomp"])
    call(
        "prctl",
        SET_SECCOMP,
        SECCOMP_FILTER,
        (ctypes.c_size_t * 2)(len(plan["seccomp"]) // 8, ctypes.addressof(code)),
    )


def lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard),) * 2)


def count_tasks() -> int:
    with open("/proc/loadavg") as file:
        return int(file.read().split()[3].partition("/")[2])


def count_forks() -> int:
    with open("/proc/stat") as file:
        return int(file.read().partition("\nprocesses ")[2].split()[0])


def flood_gauge() -> Callable[[], bool]:
    """The kernel's limit does not bind root, and is loose without a user namespace. So we count too."""
    libc.setpriority(0, 0, -20)  # Stay ahead of a fork bomb, where that is allowed.
    counted_at = count_forks()

    def flooded() -> bool:
        nonlocal counted_at
        if count_forks() - counted_at < MOST_TASKS // 4:
            return False
        counted_at = count_forks()
        ours, others = {os.getpid()}, []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{pid}/stat", "rb") as file:
                    others.append((int(pid), *map(int, file.read().rpartition(b")")[2].split()[1:3])))
            except OSError:
                continue
        while more := {pid for pid, *kin in others if pid not in ours and not ours.isdisjoint(kin)}:
            ours |= more
        if len(ours) > MOST_TASKS:
            os.write(2, f"\n[sandbox] Stopped for starting over {MOST_TASKS} processes.\n".encode())
        return len(ours) > MOST_TASKS

    return flooded


def call(name: str, *arguments: Any) -> int:
    plain = (os.fsencode(a) if isinstance(a, str) else ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result = int(getattr(libc, name)(*plain))
    if result < 0:
        paths = " ".join(argument for argument in arguments if isinstance(argument, str))
        raise OSError(f"{name} {paths}: {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    main()
