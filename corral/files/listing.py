"""The files that git would show, found in one walk that also learns of the secrets among the rest."""

from corral.files.kinds import Folder, Kind, Kinds
from corral.files.secrets import may_be_secret

MOST_ENTRIES = 200_000
MOST_IGNORED_ENTRIES = 20_000
"""Ignored folders are entered only to look for secrets. Past this, the scan before a command finds the rest."""


def work_files(kinds: Kinds, start: str = "") -> list[str]:
    """Those under the folder `start`, empty folders among them, sorted. An ignored folder that is named is listed."""
    names: list[str] = []
    possible_secrets: list[str] = []
    ignored_entries = 0
    start_kind = kinds.folder(start).kind

    def enter(folder: Folder) -> bool:
        if folder.kind is Kind.IGNORED and ignored_entries > MOST_IGNORED_ENTRIES:
            return start_kind is Kind.IGNORED or kinds.has_tracked_files(folder.prefix[:-1])
        return folder.kind in (Kind.WORK, Kind.IGNORED, start_kind) and folder.kind is not Kind.GIT

    for folder, entries in kinds.walk(start, enter):
        files = [entry.name for entry in entries if not entry.is_dir(follow_symlinks=False)]
        names += [folder.prefix + base for base in files if kinds.of_file(folder, base) in (Kind.WORK, start_kind)]
        if folder.kind is Kind.WORK and folder.prefix and not entries:
            names.append(folder.prefix[:-1])
        if folder.kind in (Kind.WORK, Kind.IGNORED):
            possible_secrets += may_be_secret(folder.prefix, files)
        if folder.kind is Kind.IGNORED:
            ignored_entries += len(entries)
        if len(names) > MOST_ENTRIES:
            break
    kinds.secrets.learn(possible_secrets)
    return sorted(names)
