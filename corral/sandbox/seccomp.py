"""The system calls that would get round the other guards, and those that wait for the supervisor."""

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
SOCK_TYPE_MASK = 0xF
FAMILIES = 64
TRUNCATE_GUARDED_SINCE = 3
UNIX_SOCKETS_GUARDED_SINCE = 9

ALWAYS = "add_key keyctl request_key bpf io_uring_setup open_by_handle_at perf_event_open"
WITHOUT_NAMESPACES = "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink"
NEWER_THAN_LIBSECCOMP = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "file_setattr": 469}

# What each argument is. `at` is the folder that the next path starts from, and `-` is of no interest.
# The other words but flags and mode are paths, by what happens to them: see launcher/supervisor.py.
WRITING_INTO_A_FILE = {
    "open": "open flags mode",
    "openat": "at open flags mode",
    "creat": "open mode",
    "truncate truncate64 chmod chown chown32 setxattr removexattr": "change",
    "lchown lchown32 lsetxattr lremovexattr": "change_link",
    "utime utimes": "touch",
    "fchmodat": "at change",
    "futimesat": "at touch",
    "fchmodat2": "at change - at_flags",
    "utimensat": "at touch - at_flags",
    "fchownat": "at change - - at_flags",
    "setxattrat removexattrat": "at change at_flags",
    "file_setattr": "at change - - at_flags",
}
CHANGING_THE_TREE = {
    "fchmod fchown fchown32 fsetxattr fremovexattr": "change_descriptor",
    "mkdir mknod": "make",
    "mkdirat mknodat": "at make",
    "symlink": "- make",
    "symlinkat": "- at make",
    "link": "link make",
    "linkat": "at link at make at_flags",
    "unlink rmdir": "remove",
    "unlinkat": "at remove",
    "rename": "move replace",
    "renameat renameat2": "at move at replace",
}
RUNNING_A_FILE = {"execve": "run", "execveat": "at run"}


@cache
def denials(*, namespaces: bool, abi: int, network: bool) -> bytes:
    """The filter, compiled. A call through another architecture's table kills the process."""
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)

    def deny(names: str, *conditions: Arg) -> None:
        for name in names.split():
            rules.add_rule(pyseccomp.ERRNO(errno.EPERM), name, *conditions)

    deny(ALWAYS)
    deny("ioctl", Arg(1, MASKED_EQ, INT, termios.TIOCSTI))
    families = {
        socket.AF_UNIX,
        *((socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK) if namespaces or network else ()),
    }
    deny("socket", Arg(0, GE, FAMILIES))
    for family in set(range(FAMILIES)) - families:
        deny("socket", Arg(0, MASKED_EQ, INT, family))
    if not namespaces:
        deny(WITHOUT_NAMESPACES)
        deny("prlimit64", Arg(0, NE, 0))
        if abi < UNIX_SOCKETS_GUARDED_SINCE:  # The supervisor judges connect(), and these kinds send without it.
            for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
                deny(
                    "socket socketpair", Arg(0, MASKED_EQ, INT, socket.AF_UNIX), Arg(1, MASKED_EQ, SOCK_TYPE_MASK, kind)
                )
        if abi < TRUNCATE_GUARDED_SINCE:
            deny("truncate")
            for name, flags in (("open", 1), ("openat", 2)):
                for access in (os.O_RDONLY, os.O_ACCMODE):
                    deny(name, Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, access | os.O_TRUNC))
    return _compiled(rules)


@cache
def supervised(*, tree: bool, reads: bool, connects: bool) -> tuple[bytes, int, dict[int, list[str]]]:
    """The filter, the number of the call that installs it, and the arguments of each call that it stops."""
    table = WRITING_INTO_A_FILE | (CHANGING_THE_TREE if tree else {}) | (RUNNING_A_FILE if reads else {})
    table |= {"connect": "connect"} if connects else {}
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    calls = {}
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "openat2")  # Its flags cannot be filtered. Callers then use openat.
    for name, words in ((name, words.split()) for names, words in table.items() for name in names.split()):
        if (number := _number(name)) < 0:  # Not on this architecture.
            continue
        calls[number] = words
        if "flags" in words and not reads:
            for flag in (os.O_WRONLY, os.O_RDWR, os.O_TRUNC, os.O_CREAT):
                rules.add_rule(pyseccomp.NOTIFY, number, Arg(words.index("flags"), MASKED_EQ, flag, flag))
        else:
            rules.add_rule(pyseccomp.NOTIFY, number)
    return _compiled(rules), _number("seccomp"), calls


def _number(name: str) -> int:
    return int(NEWER_THAN_LIBSECCOMP.get(name) or pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name))


def _compiled(rules: pyseccomp.SyscallFilter) -> bytes:
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
