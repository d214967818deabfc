"""Look at a command's system calls before the kernel does, for what mounts and Landlock cannot express.

`seccomp.py` says which calls wait here, and names the handler of each. A handler returns the call's result, returns
None to let the kernel make the call, or raises the call's error. One that would block returns a function instead.

A call that is let through is read again by the kernel, and a hostile program can change it in between. So that only
stops mistakes. What must hold against an attack rests on Landlock, or is done here on the command's behalf.
"""

from __future__ import annotations

import _thread
import errno
import fcntl
import os
import resource
from contextlib import suppress

from corral.sandbox.launcher import kernel
from corral.sandbox.launcher.caches import Caches
from corral.sandbox.launcher.caller import Caller
from corral.sandbox.launcher.files import Files
from corral.sandbox.launcher.shared_memory import SharedMemory
from corral.sandbox.launcher.sockets import Sockets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from corral.sandbox.plan import Plan


class Supervisor:
    def __init__(self, plan: Plan) -> None:
        """Made before the command's Landlock rules are enforced, because `Files` adds to them."""
        assert plan.supervision
        caches = Caches(plan.supervision.caches)
        files = Files(plan, plan.supervision, caches)
        parts = {
            "caches": caches,
            "files": files,
            "sockets": Sockets(plan, plan.supervision, files.is_read_only),
            "shared_memory": SharedMemory(),
        }
        self._calls = {
            number: (getattr(parts[part], method), positions)
            for number, (part, method, positions) in plan.supervision.calls.items()
        }

    def serve(self, listener: int) -> None:
        os.umask(0)
        _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
        with suppress(OSError):  # From Linux 6.6 on, this halves the time of each call.
            fcntl.ioctl(listener, kernel.SECCOMP_IOCTL_NOTIF_SET_FLAGS, kernel.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
        while True:
            try:
                caller = Caller(listener)
            except OSError:  # It was interrupted, or has died.
                continue
            handler, positions = self._calls[caller.number]
            _answer(caller, handler, {name: caller.arguments[position] for name, position in positions})


def _answer(caller: Caller, handler: Callable[..., Any], arguments: dict[str, int]) -> None:
    try:
        result = handler(caller, **arguments)
        if callable(result):
            _thread.start_new_thread(_answer, (caller, result, {}))
        else:
            caller.answer(result)
    except Exception as error:
        with suppress(OSError):
            caller.answer(None, getattr(error, "errno", None) or errno.EPERM)
