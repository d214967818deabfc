"""System calls that Python does not offer. Constants have the kernel's names."""

import ctypes
import os

CLONE_NEWNS = 0x20000
CLONE_NEWIPC = 0x8000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
MS_RDONLY = 1
MS_NOSUID = 2
MS_NODEV = 4
MS_NOEXEC = 8
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
AT_FDCWD = -100
AT_RECURSIVE = 0x8000
MNT_DETACH = 2
MOUNT_ATTR_RDONLY = 1
AT_SYMLINK_NOFOLLOW = 0x100
AT_SYMLINK_FOLLOW = 0x400
RENAME_EXCHANGE = 2
SYS_MOUNT_SETATTR = 442
SYS_LANDLOCK_ADD_RULE = 445
SYS_LANDLOCK_RESTRICT_SELF = 446
LANDLOCK_RULE_PATH_BENEATH = 1
LANDLOCK_ACCESS_FS_EXECUTE = 1
LANDLOCK_ACCESS_FS_READ_FILE = 4
PR_SET_CHILD_SUBREAPER = 36
SECCOMP_SET_MODE_FILTER = 1
SECCOMP_FILTER_FLAG_NEW_LISTENER = 8
SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV = 32
SECCOMP_IOCTL_NOTIF_RECV = 0xC0502100
SECCOMP_IOCTL_NOTIF_SEND = 0xC0182101
SECCOMP_IOCTL_NOTIF_ADDFD = 0x40182103
SECCOMP_IOCTL_NOTIF_SET_FLAGS = 0x40082104
SECCOMP_USER_NOTIF_FLAG_CONTINUE = SECCOMP_ADDFD_FLAG_SETFD = SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP = 1
PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
LINUX_CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_OVERRIDE = 1
CAP_FOWNER = 3
TIOCGPTN = 0x80045430
IPC_PRIVATE = IPC_RMID = 0
IPC_CREAT = 0o1000
IPC_EXCL = 0o2000
SOCK_TYPE_MASK = 0xF
SOCKADDR_SIZE = 128
NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = LOOPBACK_IFINDEX = 1
TCP_LISTEN = 10
INET_DIAG_NOCOOKIE = -1

libc = ctypes.CDLL(None, use_errno=True)
libc.shmat.restype = ctypes.c_long


def call(name: str, *arguments: object) -> int:
    result = int(getattr(libc, name)(*map(_for_c, arguments)))
    if result < 0:
        paths = " ".join(argument for argument in arguments if isinstance(argument, str))
        raise OSError(ctypes.get_errno(), f"{name} {paths}: {os.strerror(ctypes.get_errno())}")
    return result


def _for_c(argument: object) -> object:
    if isinstance(argument, str):
        return os.fsencode(argument)
    return ctypes.c_long(argument) if isinstance(argument, int) else argument
