"""The full level: new namespaces, and a root that holds only what the plan names."""

from __future__ import annotations

import ctypes
import os
import socket
import struct
from contextlib import suppress

from corral.sandbox.launcher import kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corral.sandbox.plan import Plan

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
"""The last is never the user's terminal, because the launcher has a session of its own."""
DEVICE_LINKS = {
    "/dev/stdin": "fd/0",
    "/dev/stdout": "fd/1",
    "/dev/stderr": "fd/2",
    "/dev/fd": "/proc/self/fd",
    "/dev/ptmx": "pts/ptmx",
}
HARMLESS = kernel.MS_NOSUID | kernel.MS_NODEV


def unshare(plan: Plan) -> None:
    namespaces = kernel.CLONE_NEWNS | kernel.CLONE_NEWIPC | kernel.CLONE_NEWPID
    if not plan.network:
        namespaces |= kernel.CLONE_NEWNET
    user = os.getuid()
    group = os.getgid()
    if user or kernel.libc.unshare(namespaces):  # Root needs no user namespace, and in one would lose others' files.
        kernel.call("unshare", namespaces | kernel.CLONE_NEWUSER)
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    if not plan.network:
        _start_localhost(plan)


def _start_localhost(plan: Plan) -> None:
    """Corral gets a listener for each open port, and passes its connections on."""
    with socket.socket() as handle:
        kernel.call("ioctl", handle.fileno(), kernel.SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", kernel.IFF_UP))
    with socket.socket(fileno=os.dup(plan.requests)) as requests:
        for host, port in plan.open_ports:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            with suppress(OSError), socket.create_server((host, port), family=family) as listener:  # IPv6 may be off.
                socket.send_fds(requests, [bytes(8)], [listener.fileno()])


def build_root(root: str, plan: Plan) -> None:
    kernel.call("mount", None, "/", None, kernel.MS_REC | kernel.MS_PRIVATE, None)
    mount_new("tmpfs", root, kernel.MS_NOSUID, "mode=755")
    mount_new("proc", f"{root}/proc", HARMLESS | kernel.MS_RDONLY | kernel.MS_NOEXEC, None)
    mount_new("tmpfs", f"{root}/dev/shm", HARMLESS, "size=1g")
    mount_new("devpts", f"{root}/dev/pts", kernel.MS_NOSUID | kernel.MS_NOEXEC, "newinstance,ptmxmode=666")
    devices = [("read", device, device) for device in DEVICES if os.path.exists(device)]
    empty_folders = []
    for how, source, target in [*devices, *plan.mounts]:
        place = prepare(root, target, is_folder=how == "empty" or os.path.isdir(source))
        if how == "empty":
            mount_new("tmpfs", place, HARMLESS, "mode=755")
            empty_folders.append(os.open(place, os.O_PATH))
        elif not (how == "overlay" and mount_overlay(source, place, plan.layers)):
            kernel.call("mount", source, place, None, kernel.MS_BIND | kernel.MS_REC, None)
            if how != "write":
                make_read_only(place, kernel.AT_RECURSIVE)
    for link, target in {**plan.links, **DEVICE_LINKS}.items():
        if not os.path.lexists(root + link):
            folder, name = os.path.split(link)
            os.symlink(target, f"{prepare(root, folder, is_folder=True)}/{name}")
    for descriptor in empty_folders:  # Only now, because other mounts may lie inside these.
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
        mount_new("overlay", place, HARMLESS, f"{options},userxattr,volatile")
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
