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

from corral.sandbox.launcher import kernel, namespaces, notes, shared_memory
from corral.sandbox.launcher.copies import LARGEST_FILE
from corral.sandbox.launcher.notes import CORRAL
from corral.sandbox.launcher.supervisor import Supervisor
from corral.sandbox.launcher.watchdog import MOST_PROCESSES, Watchdog, end_descendants

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from corral.sandbox.plan import Plan, Supervision

CANNOT_START = 125
HEARTBEAT = 0.05


def main() -> None:
    plan = receive_plan()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    if plan.seccomp:
        kernel.call("prctl", kernel.PR_SET_CHILD_SUBREAPER, 1)
        plan.new_shared_memory = os.memfd_create("listing")
    child = spawn(isolate if plan.new_root else supervise, plan)
    watchdog = Watchdog(plan) if plan.seccomp else None

    while True:
        beat(plan, ahead=HEARTBEAT)
        ready, _, _ = select.select([CORRAL, woken], [], [], HEARTBEAT)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended or CORRAL in ready:
            break
        complaint = watchdog and watchdog.complaint()
        if complaint:
            notes.send(notes.TEXT, complaint)
            break
        if ready:
            os.read(woken, 1)
    if plan.seccomp:
        end_descendants()
        shared_memory.remove_listed_files(plan.new_shared_memory)
    beat(plan, ahead=HEARTBEAT / 5)
    if ended and CORRAL not in ready:
        os._exit(exit_code(status))  # Corral is there to end the rest of the group.
    os.killpg(0, signal.SIGKILL)


def receive_plan() -> Any:
    channel = socket.socket(fileno=CORRAL)
    size, rulesets, _, _ = socket.recv_fds(channel, 8, 1)
    channel.detach()
    if not size:  # Started ahead of a command that never came.
        os._exit(0)
    plan = SimpleNamespace(**marshal.loads(sys.stdin.buffer.read(int.from_bytes(size))))
    plan.rulesets = rulesets
    plan.supervision = plan.supervision and SimpleNamespace(**plan.supervision)
    return plan


def beat(plan: Plan, ahead: float) -> None:
    """Record that the command is still alive, so that after a kill its changes can be told from later ones."""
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
    namespaces.unshare(plan)
    return wait_for(spawn(be_init, plan))


def be_init(plan: Plan) -> int:
    """Process 1 of the new namespace. When it ends, the kernel ends everything in there."""
    namespaces.build_root(str(plan.new_root), plan)
    return supervise(plan)


def supervise(plan: Plan) -> int:
    if not plan.supervision:
        return wait_for(spawn(execute, plan)) if plan.new_root else execute(plan)
    kernel.call("prctl", kernel.PR_SET_CHILD_SUBREAPER, 1)  # Only an ancestor may look into a process.
    supervisor = Supervisor(plan)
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
        socket.send_fds(supervisor, [b"!"], [install_supervised_filter(plan.supervision)])
    os.closerange(3, max(1024, plan.requests + 1))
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
    permitted = sets[1] if os.getuid() == 0 else 0
    kept = permitted & (1 << kernel.CAP_DAC_OVERRIDE | 1 << kernel.CAP_FOWNER)
    kernel.call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))
    kernel.call("prctl", kernel.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for ruleset in plan.rulesets:
        kernel.call("syscall", kernel.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    kernel.call("prctl", kernel.PR_SET_SECCOMP, kernel.SECCOMP_MODE_FILTER, program(plan.seccomp))


def install_supervised_filter(supervision: Supervision) -> int:
    """Returns the descriptor on which the calls that it stops arrive."""

    def install(flags: int) -> int:
        flags |= kernel.SECCOMP_FILTER_FLAG_NEW_LISTENER
        code = program(supervision.seccomp)
        return kernel.call("syscall", supervision.seccomp_number, kernel.SECCOMP_SET_MODE_FILTER, flags, code)

    with suppress(OSError):  # From Linux 5.19 on, no signal interrupts a call that the supervisor has begun on.
        return install(kernel.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
    return install(0)


class SockFprog(ctypes.Structure):
    _fields_ = (("len", ctypes.c_ushort), ("filter", ctypes.c_char_p))


def program(code: bytes) -> object:
    return ctypes.pointer(SockFprog(len(code) // 8, code))


def lower(limit: int, value: int) -> None:
    _, hard = resource.getrlimit(limit)
    if hard != resource.RLIM_INFINITY:
        value = min(value, hard)
    resource.setrlimit(limit, (value, value))


def count_tasks() -> int:
    with open("/proc/loadavg") as file:
        return int(file.read().split()[3].partition("/")[2])
