"""A command's private home: the user's toolchains at their usual places, and nothing else of the user's."""

from pathlib import Path

from corral.files.repository import Repository
from corral.files.secrets import start_of
from corral.files.tree import remove_tree
from corral.sandbox.environment import pnpm_store
from corral.sandbox.git import personal_files
from corral.sandbox.policy import Level, Policy
from corral.sandbox.toolchains import PNPM_SETTINGS, WRITTEN_AT_EVERY_USE, Use, present
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import Mask
from corral.secrets.stand_ins import without_credentials


def populate_home(
    folder: Path, seen_at: Path, policy: Policy, level: Level, repository: Repository | None, mask: Mask
) -> None:
    """Done once, before any command has run. Commands find `folder` at `seen_at`, which may be the real home's path."""
    remove_tree(folder)  # A probe of another level may have left places to mount on.
    folder.mkdir()
    texts = personal_files(repository) if repository else {}
    for place, real in present(Use.SETTINGS).items():
        text = start_of(real)
        mask.learn(credentials_in(text, by_name_alone=True))
        texts[place] = without_credentials(text)
    # Left to itself, pnpm starts a new store wherever it can make hard links from. Version 11 reads a variable.
    texts[PNPM_SETTINGS] = f"{texts.get(PNPM_SETTINGS, '')}\nstore-dir={pnpm_store(policy, level, seen_at)}\n"
    texts[".local/share/NuGet/Migrations/1"] = ""  # Without this mark, NuGet takes a lock in /tmp.
    for place, text in texts.items():
        _with_folder_made(folder / place).write_text(text, encoding="utf-8", errors="replace")
    for place, real in (present(Use.INSTALL) | _linked_caches(policy, level)).items():
        if seen_at / place != Path(real):  # Otherwise it is mounted there.
            _with_folder_made(folder / place).symlink_to(real)


def _linked_caches(policy: Policy, level: Level) -> dict[str, str]:
    """On macOS a cache cannot be made to look writable. So one that would be written to starts empty."""
    caches = present(Use.CACHE)
    if level is not Level.SEATBELT:
        return caches
    may_download = policy.grants.may_download
    return {place: real for place, real in caches.items() if not may_download and place not in WRITTEN_AT_EVERY_USE}


def _with_folder_made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
