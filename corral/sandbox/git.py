"""Keep `git status` and `git diff` truthful about files that the sandbox hides."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from corral.workspace.atomic import write_atomically
from corral.workspace.repository import Repository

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


def readable_for_git(repository: Repository | None) -> list[str]:
    if not repository:
        return []
    above = [repository.top / folder for folder in Path(repository.prefix).parents]
    rules = [folder / name for folder in above for name in (".git", ".gitattributes", ".gitignore")]
    return [str(path) for path in (*repository.folders, *(r for r in rules if r.is_file() and not r.is_symlink()))]


def wrap_git(repository: Repository, hidden: Sequence[str], programs: Path) -> None:
    unseen = [f":(literal){path}" for path in hidden if Path(path).is_relative_to(repository.top)]
    if repository.prefix:
        unseen.append(f":(exclude,literal){repository.prefix}")
    if repository.folders and (git := shutil.which("git")):
        script = WRAPPER.format(
            git=shlex.quote(git),
            top=shlex.quote(str(repository.top)),
            index=shlex.quote(str(repository.folders[0] / "index")),
            unseen=shlex.join(unseen),
            workspace=shlex.quote(f":(top,literal){repository.prefix}"),
        )
        write_atomically(programs / "git", [os.fsencode(script)], 0o700)
