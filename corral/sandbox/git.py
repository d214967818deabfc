"""Let git tell a command what it would tell the user, although the user's home and some files are out of sight."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from corral.files.paths import within
from corral.files.repository import Repository
from corral.files.secrets import start_of
from corral.sandbox.policy import Surroundings

COPIED_SETTINGS = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|safecrlf)|filter\.lfs\..*)$"
"""A name, for tests that make a repository of their own, and what decides whether a file has changed."""

# Git would report each tracked file that it cannot see as deleted, and print what it held. So these two
# commands get a copy of the index, in which such files are taken as unchanged and which they may refresh.
# This is a function of bash's, because build tools would store the path of a script.
WRAPPER = """\
() {{ (
[ "$1" = --no-pager ] && shift
case "$1" in status | diff)
    if [ "$({git} rev-parse --show-toplevel 2>/dev/null)" = {top} ] && [ -f {index} ]; then
        export GIT_INDEX_FILE="$TMPDIR/git-index-$BASHPID"
        trap 'rm -f "$GIT_INDEX_FILE"' EXIT
        cp -p {index} "$GIT_INDEX_FILE"
        for unseen in {unseen}; do {git} -C {top} ls-files -z -- "$unseen"; done |
            {git} -C {top} update-index -z --assume-unchanged --stdin
        case "$*" in *" "[!-]*) ;; status*) set -- "$@" {workspace} ;; esac
    fi
esac
{git} "$@"
) }}"""


def wrapper(repository: Repository, hidden: Iterable[str]) -> dict[str, str]:
    """The variable that holds it."""
    git = shutil.which("git")
    if not (git and repository.folders):
        return {}
    names = (Path(path).relative_to(repository.top).as_posix() for path in hidden if within(path, str(repository.top)))
    unseen = [f":(literal){name}" for name in names if name in repository.tracked]
    if repository.prefix:
        unseen.append(f":(exclude,literal){repository.prefix}")
    function = WRAPPER.format(
        git=shlex.quote(git),
        top=shlex.quote(str(repository.top)),
        index=shlex.quote(str(repository.folders[0] / "index")),
        unseen=shlex.join(unseen),
        workspace=shlex.quote(f":(top,literal){repository.prefix}"),
    )
    return {"BASH_FUNC_git%%": function}


def personal_files(repository: Repository) -> dict[str, str]:
    """Git's files for the private home, by their place in it."""
    entries = repository.ask("config", "-z", "--get-regexp", COPIED_SETTINGS).split("\0")[:-1]
    lines = []
    for entry in entries:
        name, has_value, value = entry.partition("\n")
        section, _, key = name.rpartition(".")
        escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        lines.append(f'[{section}]\n{key} = "{escaped if has_value else True}"\n')
    return {".gitconfig": "".join(lines), ".config/git/ignore": start_of(repository.personal_ignore_file)}


def files_outside(repository: Repository) -> Surroundings:
    """What the repository names outside itself, and git stops at if it cannot open."""
    listed = repository.ask("config", "-z", "--local", "--includes", "--show-origin", "--name-only", "--list")
    origins = {os.path.realpath(repository.top / origin.removeprefix("file:")) for origin in listed.split("\0")[:-1:2]}
    own = [str(folder) for folder in (repository.top, *repository.folders)]
    included = [path for path in origins if not any(within(path, folder) for folder in own)]
    return Surroundings([*included, *_borrowed_objects(repository)], hidden=dict.fromkeys(included, ""))


def _borrowed_objects(repository: Repository) -> Iterator[str]:
    """Those of a --shared or --reference clone. The project names them, so each must hold the start of its history."""
    if not any((folder / "objects/info/alternates").exists() for folder in repository.folders):
        return
    first_commits = repository.ask("rev-list", "--max-parents=0", "HEAD").split()
    listed = repository.ask("-c", "core.quotePath=false", "count-objects", "-v")
    for objects in re.findall(r"(?m)^alternate: (.*/objects)$", listed):
        lender = Repository(repository.top, repository.prefix, Path(objects).parent)
        if any(lender.ask("cat-file", "-t", commit) for commit in first_commits):
            yield objects
