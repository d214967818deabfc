"""A command's private home: the user's toolchains at their usual places, and nothing else of the user's."""

import os
import shutil
from pathlib import Path

from corral.files.repository import Repository
from corral.files.secrets import start_of
from corral.files.tree import remove_tree
from corral.sandbox.toolchains import Use, present
from corral.secrets.credentials import credentials_in
from corral.secrets.mask import Mask
from corral.secrets.stand_ins import without_credentials


def populate_home(home: Path, covers_real_home: bool, repository: Repository | None, mask: Mask) -> None:
    """Done once, before any command has run. Where it is mounted over the real one, the caches come as overlays."""
    remove_tree(home)  # A probe of another level may have left places to mount on.
    home.mkdir()
    for place, real in present(Use.SETTINGS).items():
        mask.learn(credentials_in(text := start_of(real), by_name_alone=True))
        _with_folder_made(home / place).write_text(without_credentials(text), encoding="utf-8")
    for place, real in present(Use.INSTALL).items():
        if not (covers_real_home and Path.home() / place == Path(real)):
            _with_folder_made(home / place).symlink_to(real)
    for place, real in {} if covers_real_home else present(Use.CACHE).items():
        (home / place).mkdir(parents=True)
        for name in os.listdir(real) if os.access(real, os.R_OK) else ():
            if name.endswith(".db") and os.access(f"{real}/{name}", os.R_OK):  # SQLite writes where a link leads.
                shutil.copy(f"{real}/{name}", home / place)
            else:
                (home / place / name).symlink_to(f"{real}/{name}")
    if repository:  # Tests that make a repository of their own need a name to commit under.
        settings = {name: value for name, value in repository.settings.items() if not name.startswith("core.")}
        lines = ['[{}]\n{} = "{}"\n'.format(*name.split("."), _escaped(value)) for name, value in settings.items()]
        (home / ".gitconfig").write_text("".join(lines), encoding="utf-8", errors="replace")
        _with_folder_made(home / ".config/git/ignore").write_text(
            start_of(repository.ignore_files[0][1]), encoding="utf-8"
        )


def _with_folder_made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
