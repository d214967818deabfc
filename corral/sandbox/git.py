"""Keep `git status` and `git diff` truthful about files that the sandbox hides."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from corral.files.atomic import write_atomically
from corral.files.paths import within
from corral.files.repository import Repository

# Git would report each tracked file that it cannot see as deleted, and print what it held. So these two
# commands get a copy of the index, in which such files are taken as unchanged and which they may refresh.
WRAPPER = """\
#!/bin/sh
[ "$1" = --no-pager ] && shift
case "$1" in status | diff)
    if [ "$({git} rev-parse --show-toplevel 2>/dev/null)" = {top} ] && [ -f {index} ]; then
        export GIT_INDEX_FILE="$TMPDIR/git-index-$$"
        cp -p {index} "$GIT_INDEX_FILE"
        for unseen in {unseen}; do {git} -C {top} ls-files -z -- "$unseen"; done |
            {git} -C {top} update-index -z --assume-unchanged --stdin
        case "$*" in *" "[!-]*) ;; status*) set -- "$@" {workspace} ;; esac
    fi
esac
exec {git} "$@"
"""


def wrap_git(repository: Repository, hidden: Iterable[str], programs: Path) -> None:
    names = (Path(path).relative_to(repository.top).as_posix() for path in hidden if within(path, str(repository.top)))
    unseen = [f":(literal){name}" for name in names if name in repository.tracked]
    if repository.prefix:
        unseen.append(f":(exclude,literal){repository.prefix}")
    if repository.folders and sys.platform != "win32" and (git := shutil.which("git")):
        script = WRAPPER.format(
            git=shlex.quote(git),
            top=shlex.quote(str(repository.top)),
            index=shlex.quote(str(repository.folders[0] / "index")),
            unseen=shlex.join(unseen),
            workspace=shlex.quote(f":(top,literal){repository.prefix}"),
        )
        write_atomically(programs / "git", [os.fsencode(script)], 0o700)
