"""Start the command, confined as the plan says, and stay beside it until it ends."""

from __future__ import annotations

import _thread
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

from corral.sandbox.launcher import kernel, namespaces
from corral.sandbox.launcher.copies import LARGEST_FILE
from corral.sandbox.launcher.supervisor import Supervisor
from corral.sandbox.launcher.watchdog import MOST_PROCESSES, Watchdog, end_descendants

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from corral.sandbox.plan import Plan

CANNOT_START = 125
HEARTBEAT = 0.05
CORRAL = 0
"""The descriptor of the socket to Corral."""


def main() -> None:
    plan = receive_plan()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    if plan.seccomp:
        kernel.call("prctl", kernel.PR_SET_CHILD_SUBREAPER, 1)
    child = spawn(isolate if plan.new_root else supervise, plan)
    watchdog = Watchdog(plan) if plan.seccomp else None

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
    if plan.seccomp:
        end_descendants()
    beat(plan, ahead=HEARTBEAT / 5)
    if ended and CORRAL not in ready:
        os._exit(exit_code(status))  # Corral is there to end the rest of the group.
    os.killpg(0, signal.SIGKILL)


def receive_plan() -> Any:
    channel = socket.socket(fileno=CORRAL)
    go, rulesets, _, _ = socket.recv_fds(channel, 8, 1)
    channel.detach()
    if not go:  # Started ahead of a command that never came.
        os._exit(0)
    plan = SimpleNamespace(**marshal.loads(sys.stdin.buffer.read(int.from_bytes(go))) | {"rulesets": rulesets})
    plan.supervision = plan.supervision and SimpleNamespace(**plan.supervision)
    return plan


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
    kernel.call("prctl", kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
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
    return supervise(plan)


def supervise(plan: Plan) -> int:
    if not plan.supervision:
        return wait_for(spawn(execute, plan)) if plan.new_root else execute(plan)
    kernel.call("prctl", kernel.PR_SET_CHILD_SUBREAPER, 1)  # Only an ancestor may look into a process.
    supervisor = Supervisor(plan.supervision, plan.rulesets[0] if plan.rulesets else None)
    ours, theirs = socket.socketpair()
    child = spawn(lambda plan: execute(plan, theirs), plan)
    theirs.close()
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        _thread.start_new_thread(supervisor.serve, (listener,))
    return wait_for(child)


def execute(plan: Plan, supervisor: socket.socket | None = None) -> int:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.chdir(plan.cwd)
    if plan.new_root:
        os.setsid()
    if plan.limited:
        lower(resource.RLIMIT_FSIZE, LARGEST_FILE)
        lower(resource.RLIMIT_CORE, 0)
    if plan.seccomp:
        confine(plan)
    if plan.supervision and supervisor:
        supervision = plan.supervision
        flags = kernel.SECCOMP_FILTER_FLAG_NEW_LISTENER
        listener = kernel.call(
            "syscall", supervision.seccomp_number, kernel.SECCOMP_SET_MODE_FILTER, flags, program(supervision.seccomp)
        )
        socket.send_fds(supervisor, [b"!"], [listener])
    os.closerange(3, 1024)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(plan.argv[0], list(plan.argv), plan.environment)


def confine(plan: Plan) -> None:
    # Outside a user namespace the limit counts all of the user's tasks, so those that exist are added.
    lower(resource.RLIMIT_NPROC, MOST_PROCESSES + (0 if plan.new_root else count_tasks()))
    header = (ctypes.c_uint32 * 2)(kernel.LINUX_CAPABILITY_VERSION_3)
    sets = (ctypes.c_uint32 * 6)()
    kernel.call("capget", header, sets)
    # Root keeps these two, to work in a workspace that another user owns.
    kept = sets[1] & (1 << kernel.CAP_DAC_OVERRIDE | 1 << kernel.CAP_FOWNER) if os.getuid() == 0 else 0
    kernel.call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))
    kernel.call("prctl", kernel.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for ruleset in plan.rulesets:
        kernel.call("syscall", kernel.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    kernel.call("prctl", kernel.PR_SET_SECCOMP, kernel.SECCOMP_MODE_FILTER, program(plan.seccomp))


class SockFprog(ctypes.Structure):
    _fields_ = (("len", ctypes.c_ushort), ("filter", ctypes.c_char_p))


def program(code: bytes) -> object:
    return ctypes.pointer(SockFprog(len(code) // 8, code))


def lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard),) * 2)


def count_tasks() -> int:
    with open("/proc/loadavg") as file:
        return int(file.read().split()[3].partition("/")[2])
