"""New files in a folder that holds a secret, at the basic level.

Landlock cannot subtract a secret from a folder, so it lets such a folder be read only entry by entry. An entry that is
made later has no rule. The supervisor opens those on the command's behalf.
"""

from __future__ import annotations

import errno
import os
import stat
import struct
from contextlib import suppress

from corral.sandbox.launcher import kernel
from corral.sandbox.launcher.copies import copy_over, opened

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corral.sandbox.plan import Plan, Supervision

NEW_PROGRAMS = 200
"""How many programs a command can make and then run in such folders."""


class NewFiles:
    def __init__(self, plan: Plan, supervision: Supervision) -> None:
        self._supervision = supervision
        self._granted_inodes = set(supervision.granted_inodes)
        self._spare_programs: list[int] = []
        """Files with no name yet, which Landlock lets the command read and run wherever they get one."""
        if plan.cwd in supervision.folders_by_entry and plan.cwd in supervision.writable:
            with suppress(OSError):
                for _ in range(NEW_PROGRAMS):
                    self._spare_programs.append(_runnable_file(plan.cwd, plan.rulesets[0]))

    def lacks_a_rule(self, real: str) -> bool:
        folders = self._supervision.folders_by_entry
        if not folders:
            return False
        entry = real
        while entry and entry.rpartition("/")[0] not in folders:
            entry = entry.rpartition("/")[0]
        if entry in self._supervision.closed:
            return False
        with suppress(OSError):
            return os.lstat(entry).st_ino not in self._granted_inodes
        return bool(entry)

    def open(self, real: str, flags: int, mode: int = 0) -> int:
        with opened(os.path.dirname(real)) as folder:
            file = os.open(os.path.basename(real), flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)
        status = os.fstat(file)
        is_secret = status.st_ino in self._supervision.secret_inodes or real in self._supervision.stand_ins
        if is_secret or not stat.S_ISREG(status.st_mode):
            os.close(file)
            raise OSError(errno.EACCES, "secret")
        os.set_blocking(file, not flags & os.O_NONBLOCK)
        return file

    def make_runnable(self, real: str, status: os.stat_result) -> None:
        """A program cannot be run on the command's behalf. So it moves into one of the spare files."""
        if not self._spare_programs or status.st_ino in self._granted_inodes or not self.lacks_a_rule(real):
            return
        with open(self.open(real, os.O_RDONLY), "rb") as source:
            spare = self._spare_programs.pop()
            self._granted_inodes.add(os.fstat(spare).st_ino)
            copy_over(real, source.fileno(), spare)


def _runnable_file(folder: str, ruleset: int) -> int:
    file = os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    rule = struct.pack("=Qi", kernel.LANDLOCK_ACCESS_FS_EXECUTE | kernel.LANDLOCK_ACCESS_FS_READ_FILE, file)
    kernel.call("syscall", kernel.SYS_LANDLOCK_ADD_RULE, ruleset, kernel.LANDLOCK_RULE_PATH_BENEATH, rule, 0)
    return file
