"""System calls that Python does not offer. Constants have the kernel's names."""

import ctypes
import os

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER = 0x20000, 0x8000000, 0x10000000
CLONE_NEWPID, CLONE_NEWNET = 0x20000000, 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE = 1, 2, 4, 8, 0x1000, 0x4000, 0x40000
AT_FDCWD, AT_RECURSIVE, MNT_DETACH, MOUNT_ATTR_RDONLY = -100, 0x8000, 2, 1
SYS_MOUNT_SETATTR, SYS_LANDLOCK_RESTRICT_SELF = 442, 446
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
