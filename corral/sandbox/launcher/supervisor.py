"""Look at a command's system calls before the kernel does, for what mounts and Landlock cannot express.

At both levels, a file that is shared through a hard link is copied before it is changed. At the basic level,
read-only paths are refused, secrets are swapped for their stand-ins, and caches are copied as they are written to.

A call that is let through is read again by the kernel, and a hostile program can change it in between. So this
stops mistakes. What must hold against an attack rests on Landlock, or is done here in the command's stead.
"""

from __future__ import annotations

import errno
import fcntl
import os
import socket
import stat
import struct
from contextlib import suppress

from corral.sandbox.launcher import kernel
from corral.sandbox.launcher.caller import Caller, as_int
from corral.sandbox.launcher.copies import LARGEST_FILE, copy_over, opened, through, unlink_from_caches, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corral.sandbox.plan import Supervision

NEW_PROGRAMS = 200
"""How many programs a command can make and then run, in a folder that Landlock withholds."""
CREAT = os.O_WRONLY | os.O_CREAT | os.O_TRUNC


class Supervisor:
    def __init__(self, supervision: Supervision, ruleset: int | None) -> None:
        """Made before the command's Landlock rules are enforced, because it adds to them."""
        self._supervision = supervision
        self._granted = set(supervision.granted_inodes)
        self._shared = set(supervision.shared_inodes)
        self._pinned = {folder for path in supervision.read_only for folder in _above(path)}
        self._runnable: list[int] = []
        """Files with no name yet, which the command may read and run wherever they get one."""
        if ruleset is not None and supervision.withheld and supervision.workspace in supervision.writable:
            with suppress(OSError):
                for _ in range(NEW_PROGRAMS):
                    self._runnable.append(file := os.open(supervision.workspace, os.O_TMPFILE | os.O_WRONLY, 0o600))
                    rule = struct.pack(
                        "=Qi", kernel.LANDLOCK_ACCESS_FS_EXECUTE | kernel.LANDLOCK_ACCESS_FS_READ_FILE, file
                    )
                    kernel.call(
                        "syscall", kernel.SYS_LANDLOCK_ADD_RULE, ruleset, kernel.LANDLOCK_RULE_PATH_BENEATH, rule, 0
                    )

    def serve(self, listener: int) -> None:
        os.umask(0)
        with suppress(OSError):  # From Linux 6.6 on, this halves the time of each call.
            fcntl.ioctl(listener, kernel.SECCOMP_IOCTL_NOTIF_SET_FLAGS, kernel.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
        while True:
            with suppress(OSError):  # The caller was interrupted, or has died.
                caller = Caller(listener)
                try:
                    caller.answer(self._judge(caller))
                except Exception as error:
                    caller.answer(None, getattr(error, "errno", None) or errno.EPERM)

    def _judge(self, caller: Caller) -> int | None:
        """Returns the call's result, or None to let it through. An OSError is the call's error."""
        words = self._supervision.calls[caller.number]
        given = dict(zip(words, caller.arguments, strict=False))
        at = kernel.AT_FDCWD
        for word, argument in zip(words, caller.arguments, strict=False):
            if word == "at":
                at = argument
            elif word == "open":
                return self._open(caller, at, argument, as_int(given.get("flags", CREAT)), given["mode"])
            elif word == "connect":
                return self._connect(caller)
            elif word == "run":
                self._before_running(_real(caller.path(at, argument), follow=True))
            elif word == "change_descriptor" or (word == "touch" and not argument):
                self._before_change(caller.path(at if word == "touch" else argument, 0), word, True, by_name=False)
            elif word in ("change", "change_link", "touch"):
                follows = word != "change_link" and not given.get("at_flags", 0) & kernel.AT_SYMLINK_NOFOLLOW
                self._before_change(caller.path(at, argument), word, follows)
            elif word in ("make", "link", "remove", "move", "replace"):
                self._before_naming(caller.path(at, argument), word, given.get("at_flags", 0))
        return None

    def _open(self, caller: Caller, at: int, address: int, flags: int, mode: int) -> int | None:
        writes = bool(flags & (os.O_ACCMODE | os.O_TRUNC))
        if flags & (os.O_PATH | os.O_DIRECTORY):
            return None
        try:
            path = caller.path(at, address)
        except PermissionError:  # A process that cannot be looked into. Landlock judges its reads.
            if writes:
                raise
            return None
        if writes or flags & os.O_CREAT:
            self._leave_caches(path, to_the_end=writes and not flags & os.O_EXCL)
        real = _real(path, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL), must_exist=not flags & os.O_CREAT)
        if not real.startswith("/"):  # It is not there, or is a pipe.
            return None
        status = _status(real)
        if writes or not status:
            self._refuse_if_read_only(real)
        if writes and status and not flags & os.O_EXCL:
            self._unshare(real, status)
        if flags & os.O_ACCMODE == os.O_WRONLY or (status and not stat.S_ISREG(status.st_mode)):
            return None
        if real in self._supervision.stand_ins:
            return caller.give(os.open(self._supervision.stand_ins[real], os.O_RDONLY), flags)
        if self._is_withheld(real) and (not (writes or flags & os.O_CREAT) or within(real, self._supervision.writable)):
            mode &= 0o777 & ~caller.octal("status", "Umask") if flags & os.O_CREAT else 0
            return caller.give(self._open_unless_secret(real, flags, mode), flags)
        return None

    def _before_change(self, path: str, word: str, follows: bool, by_name: bool = True) -> None:
        """Landlock does not guard a file's mode, owner or times."""
        self._leave_caches(path, to_the_end=word == "change" and follows)
        if not (status := _status(real := _real(path, follows))):
            return
        self._refuse_if_read_only(real)
        if self._supervision.writable and not within(real, [*self._supervision.writable, "/dev/shm", "/dev/null"]):
            raise OSError(errno.EROFS, "outside")
        if by_name:
            self._unshare(real, status)
        elif self._is_shared(status) and not self._is_released(status):
            raise OSError(errno.EPERM, "a descriptor cannot be moved to a copy")

    def _before_naming(self, path: str, word: str, at_flags: int) -> None:
        if word != "link":
            self._leave_caches(path, to_the_end=word == "make")  # `mkdir -p` tries each folder, and then enters it.
        real = _real(path, follow=word == "link" and bool(at_flags & kernel.AT_SYMLINK_FOLLOW))
        if word != "replace" and os.path.lexists(real) == (word == "make"):
            return  # It fails of itself, with the error that `mkdir -p` and `rm -f` expect.
        self._refuse_if_read_only(real, errno.EXDEV if word == "link" else errno.EROFS)
        if word in ("move", "replace") and real in self._pinned:
            raise OSError(errno.EBUSY, "it holds something read-only")

    def _before_running(self, real: str) -> None:
        """Running a file cannot be done in the command's stead. So a new program moves into a file that it may run."""
        status = _status(real)
        if not (status and stat.S_ISREG(status.st_mode) and status.st_mode & 0o111):
            return
        if self._runnable and status.st_ino not in self._granted and self._is_withheld(real):
            source = self._open_unless_secret(real, os.O_RDONLY, 0)
            try:
                self._granted.add(os.fstat(runnable := self._runnable.pop()).st_ino)
                copy_over(real, source, runnable)
            finally:
                os.close(source)

    def _connect(self, caller: Caller) -> int | None:
        """Before ABI 9, Landlock does not guard unix sockets. The command gets one that is connected here."""
        number, address, size = caller.arguments[:3]
        name = caller.read(address, min(size & 0xFFFF, 110))
        if struct.unpack("H", name[:2])[0] != socket.AF_UNIX and self._supervision.network:
            return None
        given = os.fsdecode(name[2:].partition(b"\0")[0])
        real = os.path.realpath(caller.from_here(kernel.AT_FDCWD, given))
        if not (given and within(real, self._supervision.writable)) or real in self._supervision.read_only:
            raise OSError(errno.EACCES if given and os.path.exists(real) else errno.ENOENT, "outside")
        flags = caller.octal(f"fdinfo/{as_int(number)}", "flags")
        with opened(real) as target, socket.socket(socket.AF_UNIX) as ours:
            ours.settimeout(5)
            ours.connect(through(target))
            ours.setblocking(not flags & os.O_NONBLOCK)
            caller.give(ours.detach(), flags, as_number=as_int(number))
        return 0

    def _refuse_if_read_only(self, real: str, code: int = errno.EROFS) -> None:
        read_only = self._supervision.read_only
        if read_only and any(path in read_only for path in (real, *_above(real))):
            # The workspace or $TMPDIR may itself lie inside something hidden.
            nearest = next(
                path for path in (real, *_above(real)) if path in read_only or path in self._supervision.writable
            )
            if nearest in read_only:
                raise OSError(code, "read-only")

    def _is_shared(self, status: os.stat_result) -> bool:
        return status.st_nlink > 1 and stat.S_ISREG(status.st_mode) and status.st_ino in self._shared

    def _is_released(self, status: os.stat_result) -> bool:
        """Where its other names are all the journal's, the journal takes the copy, and the file stays the same file."""
        if status.st_size > LARGEST_FILE:
            raise OSError(errno.EFBIG, "too large to copy")
        os.write(self._supervision.requests, status.st_ino.to_bytes(8))
        error = os.read(self._supervision.requests, 1)[0]
        if error not in (0, errno.EMLINK):
            raise OSError(error, "no copy could be made")
        if not error:
            self._shared.remove(status.st_ino)
        return not error

    def _unshare(self, real: str, status: os.stat_result) -> None:
        # At the full level the supervisor has the command's own mounts, and those confine it.
        is_writable = not self._supervision.writable or within(real, self._supervision.writable)
        if self._is_shared(status) and is_writable and not self._is_released(status):
            with opened(real, os.O_RDONLY) as source:
                if self._is_shared(os.fstat(source)):
                    copy_over(real, source)

    def _leave_caches(self, path: str, to_the_end: bool) -> None:
        if self._supervision.caches:
            if path.startswith("/proc/"):  # From a folder that the command has open.
                start = "/".join(path.split("/")[: 4 if path.split("/")[3] == "cwd" else 5])
                path = os.path.realpath(start) + path[len(start) :]
            if within(path := os.path.normpath(path), [self._supervision.home]):
                unlink_from_caches(path, self._supervision.home, self._supervision.caches, to_the_end)

    def _is_withheld(self, real: str) -> bool:
        """Whether Landlock keeps it from being read only because it is new."""
        if not (self._supervision.withheld and real.startswith(f"{self._supervision.workspace}/")):
            return False
        entry = next(path for path in (real, *_above(real)) if os.path.dirname(path) in self._supervision.withheld)
        return not (status := _status(entry)) or status.st_ino not in self._granted

    def _open_unless_secret(self, real: str, flags: int, mode: int) -> int:
        with opened(os.path.dirname(real)) as folder:
            file = os.open(os.path.basename(real), flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)
        status = os.fstat(file)
        if (
            status.st_ino in self._supervision.secret_inodes
            or real in self._supervision.stand_ins
            or not stat.S_ISREG(status.st_mode)
        ):
            os.close(file)
            raise OSError(errno.EACCES, "secret")
        os.set_blocking(file, not flags & os.O_NONBLOCK)
        return file


def _real(path: str, follow: bool, must_exist: bool = False) -> str:
    """Where a path leads. With `must_exist`, nothing if it leads nowhere."""
    try:
        descriptor = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    except OSError:
        if must_exist:
            return ""
        folder, name = os.path.split(path.rstrip("/"))
        return os.path.realpath(path) if follow else f"{os.path.realpath(folder)}/{name}"
    try:
        return os.readlink(through(descriptor))
    finally:
        os.close(descriptor)


def _status(real: str) -> os.stat_result | None:
    try:
        return os.lstat(real) if real.startswith("/") else None
    except OSError:
        return None


def _above(path: str) -> list[str]:
    folders = []
    while path := path.rpartition("/")[0]:
        folders.append(path)
    return folders
