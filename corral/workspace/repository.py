"""The git repository that a workspace belongs to."""

import hashlib
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from corral.errors import Refusal
from corral.text.reading import read_bytes

# A repository's own settings can name programs, and git runs here outside the sandbox.
INERT = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "protocol.allow=never", "commit.gpgSign=false")
MAY_FILTER = ("hash-object", "read-tree", "update-index", "write-tree")
"""Writing an index can make git look at a file again, through its filter."""
PERSONAL_SETTINGS = r"^(core\.excludesfile|user\.name|user\.email|init\.defaultbranch)$"


@dataclass(frozen=True)
class Repository:
    top: Path
    prefix: str
    """The workspace's path from the top, with a final slash, or nothing."""
    folders: tuple[Path, ...]
    """Git's own folder, and for a worktree the one that it shares."""

    @cached_property
    def tracked(self) -> frozenset[str]:
        """Paths from the top. Without git there are none."""
        return frozenset(self.ask("ls-files", "-z").split("\0")[:-1])

    @cached_property
    def tracked_folders(self) -> frozenset[str]:
        folders, level = set[str](), self.tracked
        while level := frozenset(name.rpartition("/")[0] for name in level) - folders - {""}:
            folders |= level
        return frozenset(folders)

    @cached_property
    def settings(self) -> dict[str, str]:
        entries = self.ask("config", "-z", "--get-regexp", PERSONAL_SETTINGS).split("\0")[:-1]
        return {name: value for name, _, value in (entry.partition("\n") for entry in entries)}

    @property
    def ignore_files(self) -> list[tuple[str, str]]:
        """Those that apply from outside the workspace, the weakest first, each with the folder that it starts at."""
        default = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
        personal = os.path.realpath(os.path.expanduser(self.settings.get("core.excludesfile", default)))
        parts = self.prefix.split("/")[:-1]
        above = ["".join(f"{part}/" for part in parts[:depth]) for depth in range(len(parts))]
        return [
            ("", personal),
            *(("", str(folder / "info/exclude")) for folder in self.folders[-1:]),
            *((folder, str(self.top / folder / ".gitignore")) for folder in above),
        ]

    def shows(self, name: str) -> bool:
        """Whether git has this file of the workspace as it is now, and so would show it to anyone who asked."""
        path = self.prefix + name
        if path in self.tracked:
            with suppress(OSError, Refusal):
                data = b"".join(read_bytes(self.top / path))
                blob, entry = b"blob %d\0%s" % (len(data), data), self.ask("ls-files", "--stage", "--", path)
                return any(hashlib.new(kind, blob).hexdigest() in entry for kind in ("sha1", "sha256"))
        return False

    def ask(self, *arguments: str) -> str:
        """What git prints, or nothing if it fails or is not installed."""
        with suppress(Refusal):
            return os.fsdecode(self.run(*arguments))
        return ""

    def run(self, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
        """For git's plumbing alone. Raises Refusal with git's complaint."""
        workspace = self.top / self.prefix
        trusted = [path for path in os.get_exec_path() if not Path(path).resolve().is_relative_to(workspace)]
        if not (self.folders and (git := shutil.which("git", path=os.pathsep.join(trusted)))):
            raise Refusal("git is not installed, or this is no repository that it can open.")
        options = [f"--git-dir={self.folders[0]}", "--work-tree=.", "--literal-pathspecs"]
        options += [word for setting in INERT for word in ("-c", setting)]
        env = {name: value for name, value in os.environ.items() if name != "GIT_INDEX_FILE"}
        env |= {"GIT_INDEX_FILE": str(index)} if index else {}
        if arguments[0] in MAY_FILTER:
            env |= self._filters_off()
        try:
            done = subprocess.run([git, *options, *arguments], cwd=self.top, env=env, input=stdin, capture_output=True)
        except OSError as error:
            raise Refusal(f"git cannot run: {error.strerror}.") from error
        if done.returncode:
            raise Refusal(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def _filters_off(self) -> dict[str, str]:
        names = self.ask("config", "-z", "--name-only", "--get-regexp", r"^filter\.").split("\0")[:-1]
        settings = {f"GIT_CONFIG_KEY_{number}": name for number, name in enumerate(names)}
        settings |= {f"GIT_CONFIG_VALUE_{number}": "" for number in range(len(names))}
        return settings | {"GIT_CONFIG_COUNT": str(len(names))}


def find_repository(root: Path) -> Repository | None:
    for top in (root, *root.parents):
        if top == Path.home().resolve():  # A repository of dotfiles is no part of any project.
            break
        if os.path.lexists(top / ".git"):
            prefix = "".join(f"{part}/" for part in root.relative_to(top).parts)
            return Repository(top, prefix, _git_folders(top / ".git"))
    return None


def _git_folders(dot_git: Path) -> tuple[Path, ...]:
    """A `.git` file can point anywhere, so it is believed only of a submodule or if git points back."""
    if dot_git.is_dir():
        return () if dot_git.is_symlink() else (dot_git,)
    with suppress(OSError):
        own = _pointed_at(dot_git)
        if any(own.is_relative_to(parent / ".git" / "modules") for parent in dot_git.parents):
            return (own,)
        if _pointed_at(own / "gitdir") == dot_git and own.parent.name == "worktrees":
            return own, own.parent.parent
    return ()


def _pointed_at(file: Path) -> Path:
    target = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip() if file.is_file() else ""
    return Path(os.path.realpath(file.parent / target.replace("\0", "")))
