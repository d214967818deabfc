"""The system calls that would get round the other guards, and those that wait for the supervisor."""

import errno
import os
import socket
import tempfile
import termios
from functools import cache

import pyseccomp
from pyseccomp import GE, MASKED_EQ, NE, Arg

from corral.sandbox.launcher import kernel
from corral.sandbox.plan import Handler

INT = 0xFFFFFFFF
"""The kernel reads only this much of an int argument, so a rule must ignore the rest too."""
FAMILIES = 64
IP_FAMILIES = (socket.AF_INET, socket.AF_INET6)
WRITING_FLAGS = (os.O_WRONLY, os.O_RDWR, os.O_TRUNC, os.O_CREAT)
TRUNCATE_GUARDED_SINCE = 3
UNIX_SOCKETS_GUARDED_SINCE = 9

ALWAYS = "add_key keyctl request_key bpf io_uring_setup open_by_handle_at perf_event_open"
WITHOUT_NAMESPACES = "semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink"
NEWER_THAN_LIBSECCOMP = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "file_setattr": 469}

# Each line gives some calls, the handler in launcher/ that judges them, and its names for their arguments.
# Add a call with care: a signal can interrupt its wait, and dash does not expect that of chdir or of listing a folder.
WRITING_INTO_A_FILE = """
    open: files.open path flags mode
    openat: files.open at path flags mode
    creat: files.open path mode
    truncate truncate64 chmod chown chown32 setxattr removexattr: files.change path
    lchown lchown32 lsetxattr lremovexattr: files.change_link path
    fchmodat: files.change at path
    fchmodat2: files.change at path _ at_flags
    fchownat file_setattr: files.change at path _ _ at_flags
    setxattrat removexattrat: files.change at path at_flags
    utime utimes: files.touch path
    futimesat: files.touch at path
    utimensat: files.touch at path _ at_flags
"""
CHANGING_THE_TREE = """
    fchmod fchown fchown32 fsetxattr fremovexattr: files.change_open_file descriptor
    mkdir mknod: files.make path
    mkdirat mknodat: files.make at path
    symlink: files.make _ path
    symlinkat: files.make _ at path
    link: files.link path new_path
    linkat: files.link at path new_at new_path at_flags
    unlink rmdir: files.remove path
    unlinkat: files.remove at path
    rename: files.rename path new_path
    renameat renameat2: files.rename at path new_at new_path
"""
RUNNING_A_FILE = """
    execve: files.run path
    execveat: files.run at path
"""
FOLLOWING_A_LINK = """
    readlink: caches.read_link path buffer size
    readlinkat: caches.read_link at path buffer size
"""
SHARING_MEMORY = """
    shmget: shared_memory.get key size flags
    shmat: shared_memory.use segment
    shmctl: shared_memory.use segment request
"""
CONNECTING = """
    connect: sockets.connect descriptor address size
"""
SERVING = """
    socket: sockets.make family kind protocol
    bind: sockets.bind descriptor address size
    listen: sockets.listen descriptor
"""


@cache
def denials(*, namespaces: bool, abi: int, network: bool) -> bytes:
    """The filter, compiled. A call through another architecture's table kills the process."""
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)

    def deny(names: str, *conditions: Arg, error: int = errno.EPERM) -> None:
        for name in names.split():
            rules.add_rule(pyseccomp.ERRNO(error), name, *conditions)

    deny(ALWAYS)
    deny("ioctl", _equals(1, termios.TIOCSTI))
    deny("socket", Arg(0, GE, FAMILIES))
    for family in set(range(FAMILIES)) - {socket.AF_UNIX, socket.AF_NETLINK, *IP_FAMILIES}:
        deny("socket", _equals(0, family))
    if namespaces:
        return _compiled(rules)

    deny(WITHOUT_NAMESPACES)
    deny("prlimit64", Arg(0, NE, 0))
    if not network:
        deny("socket", _equals(0, socket.AF_NETLINK), Arg(2, NE, socket.NETLINK_ROUTE))  # That one lists interfaces.
        # With this flag they connect.
        deny("sendto sendmmsg", _has(3, socket.MSG_FASTOPEN), error=errno.EOPNOTSUPP)
        deny("sendmsg", _has(2, socket.MSG_FASTOPEN), error=errno.EOPNOTSUPP)
    if abi < UNIX_SOCKETS_GUARDED_SINCE:  # The supervisor judges connect(), and these kinds send without it.
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            deny("socket socketpair", _equals(0, socket.AF_UNIX), Arg(1, MASKED_EQ, kernel.SOCK_TYPE_MASK, kind))
    if abi < TRUNCATE_GUARDED_SINCE:
        deny("truncate")
        for name, flags in (("open", 1), ("openat", 2)):
            for access in (os.O_RDONLY, os.O_ACCMODE):
                deny(name, Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, access | os.O_TRUNC))
    return _compiled(rules)


@cache
def supervised(table: str, reads: bool = False) -> tuple[bytes, int, dict[int, Handler]]:
    """The filter that stops these calls, the number of the call that installs it, and their handlers by number.

    A file that is only opened to be read is let through unseen, unless `reads`.
    """
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "openat2")  # Its flags cannot be filtered. Callers then use openat.
    # If the supervisor died, a command could otherwise take its place.
    rules.add_rule(pyseccomp.ERRNO(errno.EBUSY), "seccomp", _has(1, kernel.SECCOMP_FILTER_FLAG_NEW_LISTENER))

    handlers = {}
    for line in filter(str.strip, table.splitlines()):
        names, _, signature = line.partition(":")
        part, method, *arguments = signature.replace(".", " ").split()
        cases: list[list[Arg]] = [[]]  # The conditions under which a call waits. Most always do.
        if method == "open" and "flags" in arguments:
            flags = arguments.index("flags")
            cases = [[_has(flags, flag)] for flag in WRITING_FLAGS]
            if reads:
                cases = [[Arg(flags, MASKED_EQ, os.O_DIRECTORY | os.O_PATH, 0)]]
        elif "family" in arguments:
            cases = [[_equals(0, family)] for family in IP_FAMILIES]
        for number in map(_number, names.split()):
            if number >= 0:  # This architecture has it.
                handlers[number] = (part, method, [(name, i) for i, name in enumerate(arguments) if name != "_"])
                for conditions in cases:
                    rules.add_rule(pyseccomp.NOTIFY, number, *conditions)
    return _compiled(rules), _number("seccomp"), handlers


def _equals(position: int, value: int) -> Arg:
    return Arg(position, MASKED_EQ, INT, value)


def _has(position: int, flag: int) -> Arg:
    return Arg(position, MASKED_EQ, flag, flag)


def _number(name: str) -> int:
    return int(NEWER_THAN_LIBSECCOMP.get(name) or pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name))


def _compiled(rules: pyseccomp.SyscallFilter) -> bytes:
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
