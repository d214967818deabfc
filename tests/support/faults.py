"""Do something in a child process that is killed, or finds the disk full, at a chosen call to the file system."""

import errno
import itertools
import os
import signal
import sys
import traceback
import warnings

from corral.errors import StateError

NEEDS_ROOM = {"os.mkdir", "os.link", "os.symlink"}
CHANGES = NEEDS_ROOM | {"os.rename", "os.remove", "os.rmdir", "os.chmod", "os.utime", "subprocess.Popen"}
ENDED, STOPPED, CRASHED = 0, 1, 2


def with_fault(work, fault, at):
    """`work` is given a function that starts the count. Returns whether the fault came before the work had ended.

    A kill comes just before the `at`-th change. A full disk refuses that change and each later one that needs room.
    """
    with warnings.catch_warnings(action="ignore"):  # About threads, which the child does not use.
        child = os.fork()
    if child:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (ENDED, STOPPED, -signal.SIGKILL), "it crashed"
        return code != ENDED
    count = itertools.count()

    def watch(event, arguments):
        writes = event == "open" and bool(arguments[2] & os.O_CREAT)
        if fault == "kill" and (writes or event in CHANGES) and next(count) >= at:
            os.kill(os.getpid(), signal.SIGKILL)
        needs_room = (writes or event in NEEDS_ROOM) and not os.path.lexists(arguments[event == "os.link"])
        if fault == "no space" and needs_room and next(count) >= at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    try:
        os._exit(STOPPED if work(lambda: sys.addaudithook(watch)) else ENDED)
    except BaseException as error:
        is_expected = fault == "no space" and isinstance(error, StateError | OSError)
        if not is_expected:
            traceback.print_exc()
        os._exit(STOPPED if is_expected else CRASHED)
