"""A folder of clones, and working copies of them at any commit. The clones themselves are never changed."""

import subprocess
from pathlib import Path


def git(folder: Path, *arguments: object) -> str:
    done = subprocess.run(["git", "-C", folder, *map(str, arguments)], capture_output=True)
    if done.returncode:
        raise LookupError(f"git {arguments[0]} in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def find_clone(clones: Path, repo: str) -> Path:
    """For `psf/requests`: `psf/requests`, `psf__requests` or `requests`."""
    for name in (repo, repo.replace("/", "__"), repo.rpartition("/")[2]):
        if (clones / name / ".git").exists() or (clones / name / "HEAD").is_file():  # sympy's clone has a sympy in it.
            return (clones / name).resolve()
    raise LookupError(f"There is no clone of {repo} in {clones}.")


def check_out(clone: Path, commit: str, folder: Path) -> None:
    """It gets no branch or tag, so that `git log` shows nothing of what came after, the fix least of all."""
    if not folder.exists():
        git(clone, "init", "--quiet", folder)
    git(folder, "fetch", "--quiet", "--no-tags", clone, commit)
    git(folder, "checkout", "--quiet", "--force", "--detach", commit)
