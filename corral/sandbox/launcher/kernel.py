"""System calls that Python does not offer. Constants have the kernel's names."""

import ctypes
import os

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER = 0x20000, 0x8000000, 0x10000000
CLONE_NEWPID, CLONE_NEWNET = 0x20000000, 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE = 1, 2, 4, 8, 0x1000, 0x4000, 0x40000
AT_FDCWD, AT_RECURSIVE, MNT_DETACH, MOUNT_ATTR_RDONLY = -100, 0x8000, 2, 1
AT_SYMLINK_NOFOLLOW, AT_SYMLINK_FOLLOW, RENAME_EXCHANGE = 0x100, 0x400, 2
SYS_MOUNT_SETATTR, SYS_LANDLOCK_ADD_RULE, SYS_LANDLOCK_RESTRICT_SELF = 442, 445, 446
LANDLOCK_RULE_PATH_BENEATH, LANDLOCK_ACCESS_FS_EXECUTE, LANDLOCK_ACCESS_FS_READ_FILE = 1, 1, 4
PR_SET_CHILD_SUBREAPER, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER = 36, 1, 8
SECCOMP_IOCTL_NOTIF_RECV, SECCOMP_IOCTL_NOTIF_SEND = 0xC0502100, 0xC0182101
SECCOMP_IOCTL_NOTIF_ADDFD, SECCOMP_IOCTL_NOTIF_SET_FLAGS = 0x40182103, 0x40082104
SECCOMP_USER_NOTIF_FLAG_CONTINUE = SECCOMP_ADDFD_FLAG_SETFD = SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP = 1
PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 1, 22, 38, 2
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
LINUX_CAPABILITY_VERSION_3, CAP_DAC_OVERRIDE, CAP_FOWNER = 0x20080522, 1, 3

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> int:
    plain = (os.fsencode(a) if isinstance(a, str) else ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result = int(getattr(libc, name)(*plain))
    if result < 0:
        paths = " ".join(argument for argument in arguments if isinstance(argument, str))
        raise OSError(ctypes.get_errno(), f"{name} {paths}: {os.strerror(ctypes.get_errno())}")
    return result
