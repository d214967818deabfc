import os

from corral.text.excerpt import fit
from corral.workspace.workspace import Workspace


def get_files_info(workspace: Workspace, directory: str = ".") -> str:
    """List one directory."""
    with os.scandir(workspace.folder(directory)) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    lines = fit(map(_describe, entries), workspace.limits.listed_characters)
    left_out = len(entries) - len(lines)
    if left_out:
        lines.append(f"[{left_out:,} more entries left out. Find one with run_command and ls or find.]")
    return "\n".join(lines) or "The directory is empty."


def _describe(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{entry.name} -> {os.readlink(entry)}"
    if entry.is_dir():
        return f"{entry.name}/ (directory)"
    if entry.is_file():
        return f"{entry.name} ({entry.stat().st_size} bytes)"
    return f"{entry.name} (special file)"
