"""The git repository that a workspace belongs to."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from corral.errors import Refusal
from corral.files.paths import parents
from corral.text.reading import NEWLINE, decode, read_bytes

NO_PROGRAMS = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "-c", "commit.gpgSign=false")
"""A repository's own settings can name programs, and git runs here outside the sandbox."""
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
"""A partial clone fetches what it lacks. Older versions of git know only the second variable."""
MAY_START_PROGRAMS = ("diff-index", "read-tree", "update-index", "update-ref", "write-tree")
"""Writing an index or a ref has hooks. That, or a diff, can make git look at a file through its filter."""
PROGRAM_SETTINGS = r"^filter\.|^hook\..*\.event$"


@dataclass(frozen=True)
class Repository:
    top: Path
    prefix: str
    """The workspace's path from the top, with a final slash, or nothing."""
    git_dir: Path | None = None
    """The folder that Corral's own calls of git use."""
    folders: tuple[Path, ...] = ()
    """What commands may read: that folder if it is known to be this checkout's, and for a worktree the shared one."""
    index: Path | None = None
    """A scratch index, to use in place of the user's."""
    options: tuple[str, ...] = ()
    """For git itself, before its command."""

    @cached_property
    def tracked(self) -> frozenset[str]:
        """Paths from the top. Without git there are none."""
        return frozenset(self.ask("ls-files", "-z").split("\0")[:-1])

    @cached_property
    def tracked_folders(self) -> frozenset[str]:
        folders = {name.rpartition("/")[0] for name in self.tracked}
        return frozenset(above for folder in folders for above in parents(f"{folder}/"))

    @cached_property
    def personal_ignore_file(self) -> str:
        default = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
        named = self.ask("config", "core.excludesfile").removesuffix("\n")
        return os.path.realpath(os.path.expanduser(named or default))

    @property
    def ignore_files(self) -> list[tuple[str, str]]:
        """Those that apply from outside the workspace, the weakest first, each after the folder that it starts at."""
        files = [("", self.personal_ignore_file)]
        if self.folders:
            files.append(("", f"{self.folders[-1]}/info/exclude"))
        for part in re.finditer("[^/]+", self.prefix):
            above = self.prefix[: part.start()]
            files.append((above, f"{self.top}/{above}.gitignore"))
        return files

    def shows(self, name: str) -> bool:
        """Whether git has this file of the workspace as it is now, and so would show it to anyone who asked."""
        path = self.prefix + name
        if path in self.tracked:
            with suppress(OSError, Refusal):
                data = b"".join(read_bytes(self.top / path))
                blob = self.run("hash-object", "--no-filters", "--stdin", stdin=data)
                return blob == self.run("rev-parse", f":0:{path}")
        return False

    def text_of(self, blob: str) -> str:
        """With every line ending in \\n, or nothing if git does not have it. Raises Refusal if it is binary."""
        return NEWLINE.sub("\n", decode(os.fsencode(self.ask("cat-file", "blob", blob)), "replace"))

    def ask(self, *arguments: str) -> str:
        """What git prints, or nothing if it fails or is not installed."""
        with suppress(Refusal):
            return self.run(*arguments)
        return ""

    def paths(self, command: str, *options: str, given: Iterable[str] = ()) -> list[str]:
        """For a command that lists paths, or reads a list of them."""
        stdin = os.fsencode("".join(f"{path}\0" for path in given))
        return self.run(command, "-z", *options, stdin=stdin).split("\0")[:-1]

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        """For git's plumbing alone. Raises Refusal with git's complaint."""
        git = _git_outside(self.top / self.prefix)
        if not (self.git_dir and git):
            raise Refusal("git is not installed, or this is no repository that it can open.")
        command = [git, f"--git-dir={self.git_dir}", "--work-tree=.", "--literal-pathspecs"]
        command += NO_PROGRAMS + self.options
        env = os.environ | OFFLINE | {"GIT_INDEX_FILE": str(self.index or self.git_dir / "index"), "CORRAL_EMPTY": ""}
        if arguments[0] in MAY_START_PROGRAMS:
            # Each such setting is made empty. A filter's name can hold a "=", at which -c would cut it.
            names = self.ask("config", "-z", "--name-only", "--get-regexp", PROGRAM_SETTINGS).split("\0")[:-1]
            command += [f"--config-env={name}=CORRAL_EMPTY" for name in names]
        try:
            done = subprocess.run([*command, *arguments], cwd=self.top, env=env, input=stdin, capture_output=True)
        except OSError as error:
            raise Refusal(f"git cannot run: {error.strerror}.") from error
        if done.returncode:
            raise Refusal(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return os.fsdecode(done.stdout)


def _git_outside(workspace: Path) -> str | None:
    """PATH may lead into the workspace, where the model can write a program of that name."""
    folders = (Path(folder).resolve() for folder in os.get_exec_path())
    trusted = os.pathsep.join(str(folder) for folder in folders if not folder.is_relative_to(workspace))
    return shutil.which("git", path=trusted)


def find_repository(root: Path) -> Repository | None:
    for top in (root, *root.parents):
        if top == Path.home().resolve():  # A repository of dotfiles is no part of any project.
            break
        if os.path.lexists(top / ".git"):
            prefix = "".join(f"{part}/" for part in root.relative_to(top).parts)
            with suppress(OSError):
                return _opened(top, prefix)
            return Repository(top, prefix)
    return None


def _opened(top: Path, prefix: str) -> Repository:
    """A `.git` file or link comes with the project and can point anywhere, so its folder must point back."""
    dot_git = top / ".git"
    git_dir = dot_git.resolve() if dot_git.is_dir() else _pointed_at(dot_git)
    shared = git_dir.parent.parent
    found = Repository(top, prefix, git_dir, (git_dir,))
    if git_dir == dot_git:
        return found
    if git_dir.is_relative_to(top / prefix):  # Commands could write to it.
        return Repository(top, prefix)
    is_git_folder = shared.name == ".git" or (shared / "HEAD").is_file()
    if is_git_folder and git_dir.parent.name == "worktrees" and _pointed_at(git_dir / "gitdir") == dot_git:
        return replace(found, folders=(git_dir, shared))
    work_tree = found.ask("config", "core.worktree").removesuffix("\n")
    if work_tree and os.path.realpath(git_dir / work_tree) == str(top):
        return found
    # `--separate-git-dir` leaves no pointer back. Its folder is one that no other checkout has a claim to.
    is_claimed = work_tree or git_dir.name == ".git" or (git_dir / "gitdir").exists()
    is_separate = not is_claimed and found.ask("config", "--bool", "core.bare") == "false\n"
    return Repository(top, prefix, git_dir if is_separate else None)


def _pointed_at(file: Path) -> Path:
    target = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip() if file.is_file() else ""
    return Path(os.path.realpath(file.parent / target.replace("\0", "")))
