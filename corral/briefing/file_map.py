"""The map of a workspace: every file if they fit, and else its folders and as much of its source as fits."""

import os
import stat
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from corral.files.paths import parents
from corral.text.excerpt import fit, size_of
from corral.workspace.workspace import Workspace


def file_map(workspace: Workspace, names: Sequence[str], source: Sequence[str], limit: int) -> str:
    def line(name: str) -> str:
        """Empty for a secret, or a file that has gone."""
        with suppress(OSError):
            status = os.lstat(workspace.root / name)
            if not workspace.kinds.secrets.covers(name):
                return f"{name}/" if stat.S_ISDIR(status.st_mode) else f"{name} {status.st_size}"
        return ""

    heading = f"# Workspace {workspace.root.name}: files and bytes, without ignored or secret ones"
    if not names:
        return f"{heading}\n(no files)"
    if len(names) < limit // 4:
        lines = fit(map(line, names), limit)
        if len(lines) == len(names):
            return "\n".join([heading, *filter(None, lines)])

    top_level = sorted((name for name in names if "/" not in name), key=lambda name: name.startswith("."))
    files = fit(map(line, top_level), limit // 4)
    folders = fit(_folder_lines(names, source), limit - _size(files))
    shallowest_first = sorted((name for name in source if "/" in name), key=lambda name: name.count("/"))
    files += fit(map(line, shallowest_first), limit - _size(files + folders))
    lines = sorted(filter(None, files + folders))
    return "\n".join([heading, *lines, f"[{len(names) - len(files):,} more files left out.]"])


def _folder_lines(names: Sequence[str], source: Sequence[str]) -> list[str]:
    """The top-level folders, and then those with source. Small ones deep down come last, and none before its parent."""
    files = _count_by_folder(names)
    source_files = _count_by_folder(source)
    folders = [folder for folder in files if "/" not in folder or folder in source_files]
    folders.sort(key=lambda folder: ("/" in folder, -source_files[folder] / (1 + folder.count("/")) ** 2, folder))
    return [f"{folder}/ ({files[folder]} files)" for folder in folders]


def _count_by_folder(names: Sequence[str]) -> Counter[str]:
    """How many of the files are in each folder, at any depth."""
    counts = Counter[str]()
    for folder, count in Counter(name.rpartition("/")[0] for name in names).items():
        for holder in parents(f"{folder}/"):
            counts[holder] += count
    return counts


def _size(lines: list[str]) -> int:
    return sum(size_of(line) + 1 for line in lines)
