"""The supervisor's handlers for calls on files.

At both levels, a file that is shared through a hard link is copied before it is changed. At the basic level, these
also do what mounts do at the full one: refuse what is read-only, and open a stand-in in place of a secret.
"""

from __future__ import annotations

import errno
import os
import stat
from contextlib import suppress

from corral.sandbox.launcher import shared_memory
from corral.sandbox.launcher.caches import Caches
from corral.sandbox.launcher.caller import Caller, as_int
from corral.sandbox.launcher.copies import LARGEST_FILE, Folders, copy_over, opened, through
from corral.sandbox.launcher.kernel import AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW
from corral.sandbox.launcher.new_files import NewFiles
from corral.sandbox.launcher.terminals import Terminals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corral.sandbox.plan import Plan, Supervision

CREAT = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
EVERYWHERE = ""
"""As a folder. At the full level the supervisor has the command's own mounts, and those confine it."""


class Files:
    def __init__(self, plan: Plan, supervision: Supervision, caches: Caches) -> None:
        self._requests = plan.requests
        self._new_shared_memory = plan.new_shared_memory
        self._has_mounts = bool(plan.new_root)
        self._supervision = supervision
        self._caches = caches
        self._new_files = NewFiles(plan, supervision)
        self._terminals = Terminals()
        self._shared_inodes = set(supervision.shared_inodes)
        self._stand_ins = {**supervision.stand_ins, **supervision.stand_ins_until_changed}
        self._last_new_file: tuple[str, int] | None = None
        """Its folder and flags. A second new file with the same skips the checks, unless a name has changed since."""
        self._read_only = Folders(supervision.read_only)
        self._granted = Folders([EVERYWHERE] if self._has_mounts else supervision.writable)
        self._writable = Folders(
            [EVERYWHERE] if self._has_mounts else [*supervision.writable, shared_memory.FOLDER, "/dev/null"]
        )

    def open(self, caller: Caller, path: int, mode: int, at: int = AT_FDCWD, flags: int = CREAT) -> int | None:
        if flags & (os.O_PATH | os.O_DIRECTORY):
            return None
        writes = bool(flags & (os.O_ACCMODE | os.O_TRUNC))
        creates = bool(flags & os.O_CREAT)
        try:
            given = caller.path(at, path)
        except PermissionError:  # A process that cannot be looked into. Landlock judges its reads.
            if writes:
                raise
            return None
        is_new = not os.access(given, os.F_OK, follow_symlinks=False)
        place = (given.rpartition("/")[0], flags)
        if is_new and (self._has_mounts or not creates or place == self._last_new_file):
            return None
        if writes or creates:
            self._caches.replace_links(given, including_last=writes and not flags & os.O_EXCL)
        real, status = _find(given, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL))
        if not real or not (status or creates):
            return None
        if writes or not status:
            self._permit_change(real)
        if writes and status and not flags & os.O_EXCL:
            self._unshare(real, status)
        substitute = None if self._has_mounts else self._open_instead(caller, real, status, as_int(flags), mode)
        if substitute is not None:
            return caller.give(substitute, flags)
        if is_new and real in self._granted:
            self._last_new_file = place
        return None

    def change(self, caller: Caller, path: int, at: int = AT_FDCWD, at_flags: int = 0) -> None:
        """Of its size, mode, owner or attributes. Landlock guards only the first."""
        given = caller.path(at, path)
        follow = not at_flags & AT_SYMLINK_NOFOLLOW
        self._caches.replace_links(given, including_last=follow)
        self._change_status(given, follow)

    def change_link(self, caller: Caller, path: int) -> None:
        self.change(caller, path, at_flags=AT_SYMLINK_NOFOLLOW)

    def touch(self, caller: Caller, path: int, at: int = AT_FDCWD, at_flags: int = 0) -> None:
        """Tools touch what they use in a cache, and go on if they cannot. That is not worth a copy."""
        if path:
            self._change_status(caller.path(at, path), follow=not at_flags & AT_SYMLINK_NOFOLLOW)
        else:
            self.change_open_file(caller, at)

    def change_open_file(self, caller: Caller, descriptor: int) -> None:
        self._change_status(caller.descriptor(descriptor), follow=True, is_open=True)

    def make(self, caller: Caller, path: int, at: int = AT_FDCWD) -> None:
        # `mkdir -p` tries each folder, and then enters it.
        real, status = self._entry(caller.path(at, path), replace_last_link=True)
        if not status:  # Otherwise it fails of itself, with the error that `mkdir -p` expects.
            self._permit_change(real)

    def remove(self, caller: Caller, path: int, at: int = AT_FDCWD) -> None:
        real, status = self._entry(caller.path(at, path))
        if status:
            self._permit_change(real)

    def link(
        self, caller: Caller, path: int, new_path: int, at: int = AT_FDCWD, new_at: int = AT_FDCWD, at_flags: int = 0
    ) -> None:
        source = caller.path(at, path)
        self._caches.replace_links(source, including_last=True)
        real, status = _find(source, follow=bool(at_flags & AT_SYMLINK_FOLLOW))
        if status and self.is_read_only(real):
            raise OSError(errno.EXDEV, "read-only")
        self.make(caller, new_path, new_at)

    def rename(self, caller: Caller, path: int, new_path: int, at: int = AT_FDCWD, new_at: int = AT_FDCWD) -> None:
        old, status = self._entry(caller.path(at, path))
        new, _ = self._entry(caller.path(new_at, new_path))
        for real in (old, new) if status else ():
            self._permit_change(real)
            if real in self._supervision.above_read_only:
                raise OSError(errno.EBUSY, "it holds something read-only")

    def run(self, caller: Caller, path: int, at: int = AT_FDCWD) -> None:
        real, status = _find(caller.path(at, path), follow=True)
        if status and stat.S_ISREG(status.st_mode) and status.st_mode & 0o111:
            self._new_files.make_runnable(real, status)

    def _open_instead(
        self, caller: Caller, real: str, status: os.stat_result | None, flags: int, mode: int
    ) -> int | None:
        """A descriptor for what Landlock would refuse and the command may have."""
        if status and not stat.S_ISREG(status.st_mode):
            return self._terminals.open(real, flags)
        if flags & os.O_ACCMODE == os.O_WRONLY:
            return None
        if real in self._stand_ins:
            return os.open(self._stand_ins[real], os.O_RDONLY)
        only_reads = not flags & (os.O_ACCMODE | os.O_TRUNC | os.O_CREAT)
        if self._new_files.lacks_a_rule(real) and (only_reads or real in self._writable):
            return self._new_files.open(real, flags, mode & 0o777 & ~caller.umask() if flags & os.O_CREAT else 0)
        return None

    def _entry(self, given: str, replace_last_link: bool = False) -> tuple[str, os.stat_result | None]:
        self._last_new_file = None
        self._caches.replace_links(given, including_last=replace_last_link)
        return _find(given, follow=False)

    def _change_status(self, given: str, follow: bool, is_open: bool = False) -> None:
        real, status = _find(given, follow)
        if not status:
            return
        self._permit_change(real)
        if real not in self._writable:
            raise OSError(errno.EROFS, "outside")
        if not is_open:
            self._unshare(real, status)
        elif self._is_shared(status) and not self._ask_journal_to_let_go(status):
            raise OSError(errno.EPERM, "a descriptor cannot be moved to a copy")

    def _permit_change(self, real: str) -> None:
        """Or refuse it. A file that has been changed no longer has a stand-in."""
        if self.is_read_only(real):
            raise OSError(errno.EROFS, "read-only")
        self._stand_ins.pop(real, None)
        if os.path.dirname(real) == shared_memory.FOLDER and real not in self._granted and not os.path.lexists(real):
            os.write(self._new_shared_memory, os.fsencode(f"{real}\0"))

    def is_read_only(self, real: str) -> bool:
        """The nearest rule counts, because the workspace or $TMPDIR may itself lie inside something hidden."""
        if real not in self._read_only:
            return False
        while real not in self._supervision.read_only and real not in self._supervision.writable:
            real = os.path.dirname(real)
        return real in self._supervision.read_only

    def _is_shared(self, status: os.stat_result) -> bool:
        return status.st_nlink > 1 and stat.S_ISREG(status.st_mode) and status.st_ino in self._shared_inodes

    def _unshare(self, real: str, status: os.stat_result) -> None:
        if self._is_shared(status) and real in self._writable and not self._ask_journal_to_let_go(status):
            with opened(real, os.O_RDONLY) as source:
                if self._is_shared(os.fstat(source)):
                    copy_over(real, source)

    def _ask_journal_to_let_go(self, status: os.stat_result) -> bool:
        """Where its other names are all the journal's, the journal takes the copy, and the file stays the same file."""
        if status.st_size > LARGEST_FILE:
            raise OSError(errno.EFBIG, "too large to copy")
        os.write(self._requests, status.st_ino.to_bytes(8))
        (error,) = os.read(self._requests, 1)
        if error == errno.EMLINK:
            return False
        if error:
            raise OSError(error, "no copy could be made")
        self._shared_inodes.remove(status.st_ino)
        return True


def _find(path: str, follow: bool) -> tuple[str, os.stat_result | None]:
    """Where a path leads, and what is there. The path is empty where no file could be, as for a pipe."""
    with suppress(OSError):
        return _look_up(path, 0 if follow else os.O_NOFOLLOW)
    if os.path.islink(path):  # It leads nowhere yet.
        return os.path.realpath(path), None
    folder, _, name = path.rstrip("/").rpartition("/")
    with suppress(OSError):
        real_folder, _ = _look_up(f"{folder}/", 0)
        return os.path.join(real_folder, name), None
    return "", None


def _look_up(path: str, flags: int) -> tuple[str, os.stat_result | None]:
    descriptor = os.open(path, os.O_PATH | flags)
    try:
        real = os.readlink(through(descriptor))
        status = os.fstat(descriptor)
    finally:
        os.close(descriptor)
    return (real, status) if real.startswith("/") and status.st_nlink else ("", None)
