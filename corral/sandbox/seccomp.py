"""The system calls that would get round the other guards."""

import errno
import os
import socket
import tempfile
import termios
from functools import cache

import pyseccomp
from pyseccomp import GE, MASKED_EQ, NE, Arg

INT = 0xFFFFFFFF
"""The kernel reads only this much of an int argument, so a rule must ignore the rest too."""
FAMILIES = 64
TRUNCATE_GUARDED_SINCE = 3
UNIX_SOCKETS_GUARDED_SINCE = 9

ALWAYS = "add_key keyctl request_key bpf io_uring_setup open_by_handle_at perf_event_open"
WITHOUT_NAMESPACES = (
    "setsid setpgid "  # The group is what gets killed, so nothing may leave it.
    "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink"
)
METADATA = (
    "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat "
    "setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat"
)
NEWER_THAN_LIBSECCOMP = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466}


@cache
def program(*, namespaces: bool, abi: int, network: bool, read_only: bool) -> bytes:
    """The filter, compiled. A call through another architecture's table kills the process."""
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)

    def deny(names: str, *conditions: Arg, code: int = errno.EPERM) -> None:
        for name in names.split():
            rules.add_rule(pyseccomp.ERRNO(code), NEWER_THAN_LIBSECCOMP.get(name, name), *conditions)

    deny(ALWAYS)
    deny("ioctl", Arg(1, MASKED_EQ, INT, termios.TIOCSTI))
    families = {socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK} if namespaces or network else set()
    if namespaces or abi >= UNIX_SOCKETS_GUARDED_SINCE:
        families.add(socket.AF_UNIX)
    else:
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # One end of such a pair can send to any socket.
            deny("socketpair", Arg(1, MASKED_EQ, 0xF, kind))
    deny("socket", Arg(0, GE, FAMILIES))
    for family in set(range(FAMILIES)) - families:
        deny("socket", Arg(0, MASKED_EQ, INT, family))

    if not namespaces:
        deny(WITHOUT_NAMESPACES)
        deny("prlimit64", Arg(0, NE, 0))
        if read_only:  # Landlock does not guard a file's mode or times.
            deny(METADATA)
        if abi < TRUNCATE_GUARDED_SINCE:
            deny("truncate")
            deny("openat2", code=errno.ENOSYS)
            for name, flags in (("open", 1), ("openat", 2)):
                for access in (os.O_RDONLY, os.O_ACCMODE):
                    deny(name, Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, access | os.O_TRUNC))

    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
