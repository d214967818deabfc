"""Start the command, confined as the plan says, and stay beside it until it ends."""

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
from types import SimpleNamespace

from corral.sandbox.launcher import kernel as k
from corral.sandbox.launcher import namespaces
from corral.sandbox.launcher.watchdog import MOST_PROCESSES, Watchdog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from corral.sandbox.plan import Plan

CANNOT_START = 125
HEARTBEAT = 0.05
LARGEST_FILE = 1 << 30
CORRAL = 0
"""The descriptor of the socket to Corral."""


def main() -> None:
    plan = receive_plan()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    child = spawn(isolate if plan.new_root else execute, plan)
    watchdog = Watchdog() if plan.seccomp else None

    while True:
        beat(plan, ahead=HEARTBEAT)
        ready, _, _ = select.select([CORRAL, woken], [], [], HEARTBEAT)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended or CORRAL in ready:
            break
        if watchdog and (complaint := watchdog.complaint()):
            os.write(CORRAL, f"{complaint}\0".encode())
            break
        if ready:
            os.read(woken, 1)
    beat(plan, ahead=HEARTBEAT / 5)
    if ended and CORRAL not in ready:
        os._exit(exit_code(status))  # Corral is there to end the rest of the group.
    os.killpg(0, signal.SIGKILL)


def receive_plan() -> Any:
    channel = socket.socket(fileno=CORRAL)
    go, rulesets, _, _ = socket.recv_fds(channel, 1, 1)
    channel.detach()
    if not go:  # Started ahead of a command that never came.
        os._exit(0)
    return SimpleNamespace(**marshal.load(sys.stdin.buffer) | {"rulesets": rulesets})


def beat(plan: Plan, ahead: float) -> None:
    """Leave word of how long the command lived, so that its changes can be told from later ones."""
    if plan.heartbeat:
        with suppress(OSError):  # Nothing may keep this process from ending the command.
            os.utime(plan.heartbeat, (time.time() + ahead,) * 2)


def spawn(step: Callable[[Plan], int], plan: Plan) -> int:
    if child := os.fork():
        return child
    try:
        signal.set_wakeup_fd(-1)
        os._exit(step(plan))
    except BaseException as error:
        os.write(2, f"The command could not be started: {error}\n".encode(errors="replace"))
        os._exit(CANNOT_START)


def wait_for(child: int) -> int:
    k.call("prctl", k.PR_SET_PDEATHSIG, signal.SIGKILL)
    while True:
        ended, status = os.wait()
        if ended == child:
            return exit_code(status)


def exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def isolate(plan: Plan) -> int:
    namespaces.unshare(plan.network)
    return wait_for(spawn(be_init, plan))


def be_init(plan: Plan) -> int:
    """Process 1 of the new namespace. When it ends, the kernel ends everything in there."""
    namespaces.build_root(str(plan.new_root), plan)
    return wait_for(spawn(execute, plan))


def execute(plan: Plan) -> int:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.chdir(plan.cwd)
    if plan.new_root:
        os.setsid()
    if plan.limited:
        lower(resource.RLIMIT_FSIZE, LARGEST_FILE)
        lower(resource.RLIMIT_CORE, 0)
    if plan.seccomp:
        confine(plan)
    os.closerange(3, 64)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(plan.argv[0], list(plan.argv), plan.environment)


def confine(plan: Plan) -> None:
    # Outside a user namespace the limit counts all of the user's tasks, so those that exist are added.
    lower(resource.RLIMIT_NPROC, MOST_PROCESSES + (0 if plan.new_root else count_tasks()))
    header, sets = (ctypes.c_uint32 * 2)(k.LINUX_CAPABILITY_VERSION_3), (ctypes.c_uint32 * 6)()
    k.call("capget", header, sets)
    # Root keeps these two, to work in a workspace that another user owns.
    kept = sets[1] & (1 << k.CAP_DAC_OVERRIDE | 1 << k.CAP_FOWNER) if os.getuid() == 0 else 0
    k.call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))
    k.call("prctl", k.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for ruleset in plan.rulesets:
        k.call("syscall", k.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    code = ctypes.create_string_buffer(plan.seccomp)
    program = (ctypes.c_size_t * 2)(len(plan.seccomp) // 8, ctypes.addressof(code))
    k.call("prctl", k.PR_SET_SECCOMP, k.SECCOMP_MODE_FILTER, program)


def lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard),) * 2)


def count_tasks() -> int:
    with open("/proc/loadavg") as file:
        return int(file.read().split()[3].partition("/")[2])
