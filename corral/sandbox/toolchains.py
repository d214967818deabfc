"""What tools keep in the user's home, in one table. To support another tool, add a line."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from corral.files.secrets import SECRET_FOLDERS
from corral.files.tree import is_real_folder


class Use(Enum):
    INSTALL = "is readable"
    CACHE = "looks writable, and stays unchanged"
    SETTINGS = "is copied without its credentials"


class Place(NamedTuple):
    use: Use
    in_home: str
    variable: str = ""
    """The variable that moves it, and after a slash its path from there. The XDG ones need not be named."""


INSTALL, CACHE, SETTINGS = Use
UV_PYTHONS = ".local/share/uv/python"
PNPM_STORE = ".local/share/pnpm/store"
PNPM_SETTINGS = ".config/pnpm/rc"
# Name a cache itself, never the folder around it, which often holds credentials too.
PLACES = (
    Place(INSTALL, ".local/lib"),
    Place(INSTALL, ".local/pipx/venvs"),
    Place(INSTALL, ".local/share/pipx/venvs"),
    Place(INSTALL, ".local/share/pypoetry/venv"),
    Place(INSTALL, ".local/share/mise/installs"),
    Place(INSTALL, UV_PYTHONS, "UV_PYTHON_INSTALL_DIR"),
    Place(INSTALL, ".local/share/uv/tools", "UV_TOOL_DIR"),
    Place(INSTALL, ".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"),
    Place(INSTALL, ".rustup", "RUSTUP_HOME"),
    Place(INSTALL, ".gradle/jdks"),
    Place(INSTALL, ".luarocks"),
    Place(INSTALL, ".julia/artifacts"),
    Place(INSTALL, ".config/composer/vendor", "COMPOSER_HOME/vendor"),
    Place(INSTALL, "perl5/lib"),
    Place(CACHE, ".cache/pip", "PIP_CACHE_DIR"),
    Place(CACHE, ".cache/uv", "UV_CACHE_DIR"),
    Place(CACHE, ".cache/pypoetry", "POETRY_CACHE_DIR"),
    Place(CACHE, ".cache/pre-commit", "PRE_COMMIT_HOME"),
    Place(CACHE, ".cache/virtualenv"),
    Place(CACHE, ".local/share/virtualenv"),
    Place(CACHE, ".local/share/virtualenvs"),
    Place(CACHE, ".conda/envs"),
    Place(CACHE, ".npm/_cacache", "npm_config_cache/_cacache"),
    Place(CACHE, ".npm/_npx", "npm_config_cache/_npx"),
    Place(CACHE, ".cache/node/corepack", "COREPACK_HOME"),
    Place(CACHE, ".cache/pnpm"),
    Place(CACHE, PNPM_STORE, "PNPM_HOME/store"),
    Place(CACHE, ".cache/yarn"),
    Place(CACHE, ".yarn/berry", "YARN_GLOBAL_FOLDER"),
    Place(CACHE, ".local/share/yarn/berry"),
    Place(CACHE, ".bun/install/cache", "BUN_INSTALL_CACHE_DIR"),
    Place(CACHE, ".cache/deno", "DENO_DIR"),
    Place(CACHE, ".cache/composer", "COMPOSER_CACHE_DIR"),
    Place(CACHE, ".nuget/packages", "NUGET_PACKAGES"),
    Place(CACHE, ".pub-cache/hosted", "PUB_CACHE/hosted"),
    Place(CACHE, ".ivy2/cache"),
    Place(CACHE, ".cache/coursier"),
    Place(CACHE, ".cargo/registry", "CARGO_HOME/registry"),
    Place(CACHE, ".cargo/git", "CARGO_HOME/git"),
    Place(CACHE, "go/pkg/mod", "GOPATH/pkg/mod"),
    Place(CACHE, "go/pkg/mod", "GOMODCACHE"),
    Place(CACHE, ".cache/go-build", "GOCACHE"),
    Place(CACHE, ".m2/repository"),
    Place(CACHE, ".m2/wrapper"),
    Place(CACHE, ".gradle/caches", "GRADLE_USER_HOME/caches"),
    Place(CACHE, ".gradle/wrapper", "GRADLE_USER_HOME/wrapper"),
    Place(SETTINGS, ".config/pip/pip.conf", "PIP_CONFIG_FILE"),
    Place(SETTINGS, ".pip/pip.conf"),
    Place(SETTINGS, ".config/uv/uv.toml", "UV_CONFIG_FILE"),
    Place(SETTINGS, ".config/pypoetry/config.toml"),
    Place(SETTINGS, ".condarc", "CONDARC"),
    Place(SETTINGS, ".npmrc", "NPM_CONFIG_USERCONFIG"),
    Place(SETTINGS, PNPM_SETTINGS),
    Place(SETTINGS, ".yarnrc.yml"),
    Place(SETTINGS, ".cargo/config.toml", "CARGO_HOME/config.toml"),
    Place(SETTINGS, ".cargo/config", "CARGO_HOME/config"),
    Place(SETTINGS, ".config/go/env", "GOENV"),
    Place(SETTINGS, ".bundle/config"),
    Place(SETTINGS, ".m2/settings.xml"),
    Place(SETTINGS, ".m2/toolchains.xml"),
    Place(SETTINGS, ".gradle/gradle.properties", "GRADLE_USER_HOME/gradle.properties"),
)
PACKAGES = re.compile(r"packages|pkgs2?|gems|ruby")
"""Beyond the table, a folder of such a name in a tool's own folder is a cache too: ~/.julia/packages, ~/.gem/ruby."""
TOOL_FOLDERS = (".*", ".local/share/*")
WRITTEN_AT_EVERY_USE = (".cache/uv", ".cache/go-build", ".cache/pre-commit", ".gradle/caches")
READ_IN_PLACE = {
    ".cargo/registry": ("CARGO_HOME", "/registry"),
    ".cargo/git": ("CARGO_HOME", "/git"),
    "go/pkg/mod": ("GOMODCACHE", ""),
    ".yarn/berry": ("YARN_GLOBAL_FOLDER", ""),
    ".nuget/packages": ("NUGET_PACKAGES", ""),
}
"""Tools note the paths of these in what they build, and with no network only read them. So where the private home has
another path, each variable names the real cache, with the given suffix removed."""
XDG = {".cache/": "XDG_CACHE_HOME", ".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME"}
MOVING_VARIABLES = {
    place.variable.partition("/")[0] for place in PLACES if place.variable and place.use is not INSTALL
} | {*XDG.values()}
"""Commands do not get these: all that they moved is at its usual place in the private home."""


def present(use: Use) -> dict[str, str]:
    """Maps the usual place in a home to the real path, for those that are on this machine."""
    found = dict(_package_folders()) if use is CACHE else {}
    for place in (place for place in PLACES if place.use is use):
        real = next(filter(os.path.exists, _candidates(place)), None)
        if real and (place.in_home not in found or place.variable in os.environ):  # GOMODCACHE beats GOPATH.
            found[place.in_home] = os.path.realpath(real)
    return found


def _package_folders() -> Iterator[tuple[str, str]]:
    home = os.path.expanduser("~")
    for tool in (folder for pattern in TOOL_FOLDERS for folder in glob.glob(pattern, root_dir=home)):
        with suppress(OSError):
            names = os.listdir(f"{home}/{tool}")
            if ".git" not in names and tool not in (*SECRET_FOLDERS, ".Trash"):  # Nor is ~/.dotfiles a tool's.
                for name in filter(PACKAGES.fullmatch, names):
                    path = f"{home}/{tool}/{name}"
                    if is_real_folder(path):
                        yield f"{tool}/{name}", os.path.realpath(path)


def _candidates(place: Place) -> Iterator[str]:
    variable, _, below = place.variable.partition("/")
    moved, _, _ = os.environ.get(variable, "").partition(os.pathsep)
    if os.path.isabs(moved):
        yield f"{moved}/{below}" if below else moved
        return
    for start, base in XDG.items():
        if place.in_home.startswith(start) and os.path.isabs(os.environ.get(base, "")):
            yield f"{os.environ[base]}/{place.in_home.removeprefix(start)}"
    yield os.path.expanduser(f"~/{place.in_home}")
    if place.in_home.startswith(".cache/"):  # On macOS.
        yield os.path.expanduser(f"~/Library/Caches/{place.in_home.removeprefix('.cache/')}")
