"""The full level: new namespaces, and a root that holds only what the plan names."""

from __future__ import annotations

import ctypes
import os
import socket

from corral.sandbox.launcher import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corral.sandbox.plan import Plan

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
DEVICE_LINKS = {"stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "fd": "/proc/self/fd", "ptmx": "pts/ptmx"}


def unshare(network: bool) -> None:
    namespaces = (
        kernel.CLONE_NEWNS | kernel.CLONE_NEWIPC | kernel.CLONE_NEWPID | (0 if network else kernel.CLONE_NEWNET)
    )
    user = os.getuid()
    group = os.getgid()
    if user or kernel.libc.unshare(namespaces):  # Root needs no user namespace, and in one would lose others' files.
        kernel.call("unshare", namespaces | kernel.CLONE_NEWUSER)
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    if not network:
        with socket.socket() as handle:
            kernel.call(
                "ioctl",
                handle.fileno(),
                kernel.SIOCSIFFLAGS,
                b"lo".ljust(16, b"\0") + bytes([kernel.IFF_UP]).ljust(24, b"\0"),
            )


def build_root(root: str, plan: Plan) -> None:
    empty = []
    kernel.call("mount", None, "/", None, kernel.MS_REC | kernel.MS_PRIVATE, None)
    mount_new("tmpfs", root, kernel.MS_NOSUID, "mode=755")
    mount_new("proc", f"{root}/proc", kernel.MS_RDONLY | kernel.MS_NOSUID | kernel.MS_NODEV | kernel.MS_NOEXEC, None)
    mount_new("tmpfs", f"{root}/dev/shm", kernel.MS_NOSUID | kernel.MS_NODEV, "size=1g")
    mount_new("devpts", f"{root}/dev/pts", kernel.MS_NOSUID | kernel.MS_NOEXEC, "newinstance,ptmxmode=666")
    for how, source, target in [*(("read", device, device) for device in DEVICES), *plan.mounts]:
        place = prepare(root, target, is_folder=how == "empty" or os.path.isdir(source))
        if how == "empty":
            kernel.call("mount", "tmpfs", place, "tmpfs", kernel.MS_NOSUID | kernel.MS_NODEV, "mode=755")
            empty.append(os.open(place, os.O_PATH))
        elif not (how == "overlay" and mount_overlay(source, place, plan.layers)):
            kernel.call("mount", source, place, None, kernel.MS_BIND | kernel.MS_REC, None)
            if how != "write":
                make_read_only(place, kernel.AT_RECURSIVE)
    for link, target in {**plan.links, **{f"/dev/{name}": target for name, target in DEVICE_LINKS.items()}}.items():
        if not os.path.lexists(root + link):
            os.symlink(target, f"{prepare(root, os.path.dirname(link), is_folder=True)}/{os.path.basename(link)}")
    for descriptor in empty:  # Only now, because other mounts may lie inside these.
        make_read_only(f"/proc/self/fd/{descriptor}", 0)
        os.close(descriptor)
    make_read_only(root, 0)
    os.chdir(root)
    kernel.call("pivot_root", ".", ".")
    kernel.call("umount2", ".", kernel.MNT_DETACH)


def prepare(root: str, target: str, is_folder: bool) -> str:
    """Make a place to mount on. An earlier command may have left a link on the way, in its home or its /tmp."""
    place = root
    for part in target.strip("/").split("/"):
        place = f"{place}/{part}"
        if os.path.islink(place):
            os.unlink(place)
    if not os.path.lexists(place):
        os.makedirs(place if is_folder else os.path.dirname(place), exist_ok=True)
        if not is_folder:
            os.mknod(place)
    return place


def mount_overlay(source: str, place: str, layers: str) -> bool:
    """False where the file systems do not allow it. Descriptors stand for the paths, which may hold commas."""
    upper = f"{layers}/{source.replace('/', '%')[-200:]}"
    work = f"{layers}/{os.urandom(8).hex()}"  # A volatile mount, which never waits for the disk, needs a new one.
    os.makedirs(upper, exist_ok=True)
    os.mkdir(work)
    descriptors = [os.open(path, os.O_PATH) for path in (source, upper, work)]
    options = "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{}".format(*descriptors)
    try:
        kernel.call(
            "mount", "overlay", place, "overlay", kernel.MS_NOSUID | kernel.MS_NODEV, f"{options},userxattr,volatile"
        )
    except OSError:
        return False
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    return True


def mount_new(kind: str, target: str, flags: int, options: str | None) -> None:
    os.makedirs(target, exist_ok=True)
    kernel.call("mount", kind, target, kind, flags, options)


def make_read_only(target: str, flags: int) -> None:
    attributes = (ctypes.c_uint64 * 4)(kernel.MOUNT_ATTR_RDONLY)
    kernel.call(
        "syscall", kernel.SYS_MOUNT_SETATTR, kernel.AT_FDCWD, target, flags, attributes, ctypes.sizeof(attributes)
    )
