"""Run a program as it would run on another kind of machine: python machine.py TRAITS PATHS PROGRAM...

Traits, separated by commas:
  basic    namespaces are forbidden, as in Docker
  bare     Landlock is missing too, so no sandbox can work
  no-diag  the kernel cannot be asked who listens on a port
  user     root gives way to an ordinary user, who can still reach PATHS (separated by colons)
  small    the first of PATHS is a disk of 256 KB
All of it is private to this process and its children.
"""

import ctypes
import errno
import os
import socket
import sys
from pathlib import Path

import pyseccomp

NOBODY = 65534
SET_DUMPABLE = 4
NEW_MOUNTS, BIND, RECURSIVE, PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind=None, flags=0, options=None):
    if libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}")


def own_mounts():
    if libc.unshare(NEW_MOUNTS):
        raise OSError(ctypes.get_errno(), "cannot unshare")
    mount("none", "/", flags=RECURSIVE | PRIVATE)


def become_ordinary(paths):
    """Python or the checkout may lie in a folder that only root can enter. Lay an open one over it."""
    here, handles = os.getcwd(), {path: os.open(path, os.O_PATH) for path in paths}
    for path, handle in sorted(handles.items()):
        for closed in reversed(path.parents):
            if closed.exists() and not closed.stat().st_mode & 1:
                mount("tmpfs", closed, b"tmpfs", options=b"mode=755")
        if not path.exists():
            path.mkdir(parents=True)
            mount(f"/proc/self/fd/{handle}", path, flags=BIND | RECURSIVE)
    os.chdir(here)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    libc.prctl(SET_DUMPABLE, 1)  # As it is after an exec.


def take_on(traits, paths):
    if "user" in traits or "small" in traits:
        own_mounts()
    if "small" in traits:
        mount("tmpfs", paths[0], b"tmpfs", options=b"size=256k")
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    if "basic" in traits or "bare" in traits:
        rules.add_rule(pyseccomp.ERRNO(errno.EPERM), "unshare")
    if "bare" in traits:
        rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "landlock_create_ruleset")
    if "no-diag" in traits:
        netlink = pyseccomp.Arg(0, pyseccomp.EQ, socket.AF_NETLINK)
        rules.add_rule(pyseccomp.ERRNO(errno.EPROTONOSUPPORT), "socket", netlink)
    if "user" in traits:
        become_ordinary(paths)
    rules.load()


if __name__ == "__main__":
    take_on(sys.argv[1].split(","), [Path(path) for path in sys.argv[2].split(":")])
    os.execv(sys.argv[3], sys.argv[3:])
