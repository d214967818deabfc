"""All that commands may see of the tools on this machine: installations, caches, and settings less credentials."""

import os
from pathlib import Path

from corral.files.paths import within
from corral.files.secrets import start_of
from corral.sandbox.environment import local_sources, search_path
from corral.sandbox.installations import installations
from corral.sandbox.policy import Grants, Surroundings
from corral.sandbox.system_files import system_files
from corral.sandbox.toolchains import Use, present
from corral.secrets.stand_ins import has_credentials, without_credentials


def tools_in_sight(grants: Grants, venv: Path | None) -> Surroundings:
    def is_apart(path: str) -> bool:
        return not (within(path, grants.workspace) or within(grants.workspace, path))

    installed, system_settings = installations(search_path(venv), Path(grants.workspace))
    caches = {place: real for place, real in present(Use.CACHE).items() if is_apart(real)}
    user_settings = present(Use.SETTINGS)
    # Cargo's are read where they are, when its cache is.
    cargo_settings = [real for place, real in user_settings.items() if place.startswith(".cargo/")]
    registries = local_sources(map(start_of, (*system_settings, *user_settings.values())))
    others = filter(is_apart, [*present(Use.INSTALL).values(), *caches.values(), *cargo_settings, *registries])

    hidden = {}
    for path in filter(is_apart, (*system_settings, *cargo_settings)):
        real = os.path.realpath(path)
        text = start_of(path)
        if real not in grants.readable and has_credentials(text):
            hidden[real] = without_credentials(text)
    unchanging = {place: real for place, real in caches.items() if not any(within(real, p) for p in grants.writable)}
    return Surroundings([*system_files(), *installed, *others], hidden, unchanging)
