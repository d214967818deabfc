"""The map of a workspace: every file if they fit, and else the shape of its source."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress

from corral.files.paths import parents
from corral.text.excerpt import fit, size_of
from corral.workspace.workspace import Workspace


def file_map(workspace: Workspace, names: Sequence[str], source: Collection[str], limit: int) -> str:
    def line(name: str) -> str:
        with suppress(OSError):
            status = os.lstat(workspace.root / name)
            if not workspace.kinds.secrets.covers(name):
                return f"{name}/" if stat.S_ISDIR(status.st_mode) else f"{name} {status.st_size}"
        return ""

    heading = f"# Workspace {workspace.root.name}: files and bytes, without ignored or secret ones"
    if len(everything := fit(map(line, names if len(names) < limit // 4 else ()), limit)) == len(names):
        return "\n".join([heading, *(filter(None, everything) if names else ["(no files)"])])

    files = _by_folder(names)
    source_files = _by_folder(source)
    folders = [folder for folder in files if "/" not in folder or folder in source_files]
    # A folder comes after its parent, which has at least as much source. Small ones deep down come last.
    folders.sort(key=lambda folder: ("/" in folder, -source_files[folder] / (1 + folder.count("/")) ** 2, folder))
    top_files = sorted((name for name in names if "/" not in name), key=lambda name: name.startswith("."))
    lines = fit(map(line, top_files), limit // 4)
    listed = len(lines)
    lines += fit((f"{folder}/ ({files[folder]} files)" for folder in folders), limit - _size(lines))
    shallow = sorted((name for name in source if "/" in name), key=lambda name: name.count("/"))
    lines += (more := fit(map(line, shallow), limit - _size(lines)))
    return "\n".join(
        [heading, *sorted(filter(None, lines)), f"[{len(names) - listed - len(more):,} more files left out.]"]
    )


def _by_folder(names: Collection[str]) -> Counter[str]:
    counts = Counter[str]()
    for folder, count in Counter(name.rpartition("/")[0] for name in names).items():
        counts.update(dict.fromkeys([folder, *parents(folder)] if folder else [], count))
    return counts


def _size(lines: list[str]) -> int:
    return sum(size_of(line) + 1 for line in lines)
