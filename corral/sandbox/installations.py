"""The installations of the tools on PATH, which commands may read."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from corral.files.paths import within

SYSTEM_SETTINGS = (
    "/etc/gitconfig /etc/pip.conf /etc/xdg/pip/pip.conf /etc/uv/uv.toml /etc/npmrc /etc/conda/.condarc "
    "/etc/maven/settings.xml /usr/etc/npmrc /usr/local/etc/npmrc"
)
SETTINGS_OF_AN_INSTALLATION = (".condarc", "pip.conf", "conf/settings.xml", "etc/npmrc")
BESIDE_BIN = ("include", "lib", "lib64", "libexec", "pyvenv.cfg", "share", "ssl")
WHOLE_INSTALLATION = ("conda-meta", "Cellar", "pkg/tool", "jmods", "lib/modules", "bin/m2.conf", "init.d/readme.txt")
"""Marks of conda, Homebrew, Go, a JDK, Maven and Gradle, which need more than what is beside bin."""
HOMES = ("JAVA_HOME", "GOROOT", "CONDA_PREFIX", "MAVEN_HOME", "VIRTUAL_ENV")


def installations(search_path: list[str], workspace: Path) -> tuple[list[str], list[str]]:
    """The paths, and the files of settings among them, which may hold credentials.

    Worked out once, before any command has had the chance to rewrite a link.
    """
    home = Path.home()
    folders = [*map(Path, search_path), *(Path(os.environ[name], "bin") for name in HOMES if name in os.environ)]
    outside = [folder for folder in folders if folder.is_absolute() and _is_apart(folder, home, workspace)]
    linked = {target for folder in outside for target in _linked_programs(folder)}
    found = [*linked, *(path for folder in folders for path in _base_python(folder, home))]
    for folder in {*outside, *(target.parent for target in linked if target.parent.name == "bin")}:
        found += [*_installation(folder, home), *_base_python(folder, home)]
    tools = [path for path in dict.fromkeys(found) if os.path.exists(path) and _is_apart(path, home, workspace)]
    own = (folder.parent / name for folder in outside for name in SETTINGS_OF_AN_INSTALLATION if folder.parent != home)
    settings = [*filter(os.path.isfile, {*SYSTEM_SETTINGS.split(), *map(str, own)})]
    return list(dict.fromkeys([*map(str, tools), *settings])), settings


def _is_apart(path: Path, home: Path, workspace: Path) -> bool:
    real = os.path.realpath(path)
    is_inside = within(os.path.normpath(path), str(workspace)) or within(real, str(workspace))
    return not (is_inside or within(str(home), real) or within(str(workspace), real))


def _installation(programs: Path, home: Path) -> Iterator[Path]:
    yield programs
    prefix = programs.parent
    if programs.name == "shims" and prefix.name.startswith("."):  # pyenv, rbenv, asdf
        yield prefix
    elif programs.name in ("bin", "condabin") and prefix not in (home, home / ".local"):
        if any(os.path.exists(prefix / mark) for mark in WHOLE_INSTALLATION):
            yield prefix
        else:
            yield from (prefix / name for name in BESIDE_BIN)


def _linked_programs(programs: Path) -> Iterator[Path]:
    """Where the links in a folder of programs lead, as those of pipx, npm and Homebrew do."""
    if programs.resolve() not in map(Path, ("/usr/bin", "/usr/sbin", "/bin", "/sbin")):
        with suppress(OSError), os.scandir(programs) as entries:
            for entry in entries:
                if entry.is_symlink() and entry.is_file() and os.access(entry.path, os.X_OK):
                    first_step = programs.resolve() / os.readlink(entry)
                    yield first_step.parent.resolve() / first_step.name
                    yield Path(os.path.realpath(entry))


def _base_python(programs: Path, home: Path) -> Iterator[Path]:
    """A virtual environment's python is a link. It can point anywhere, so it must lead to a real Python."""
    link = programs / "python"
    if not os.path.lexists(link):
        return
    real = Path(os.path.realpath(link))
    if real.name.startswith(("python", "pypy")) and any(real.parent.parent.glob("lib*/py*/os.py")):
        yield from _installation(real.parent, home)
        while link.is_symlink():
            link = Path(os.path.normpath(link.parent.resolve() / os.readlink(link)))
            yield link
