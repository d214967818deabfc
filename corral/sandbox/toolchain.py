"""The files outside the workspace that commands may read: the system's, and those of the tools on PATH."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

SYSTEM = (
    "/bin /sbin /lib /lib32 /lib64 /nix/store /opt/homebrew/Cellar /opt/homebrew/opt /usr/* "
    "/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage"
)
# /etc also holds passwords and tokens, so it is opened by name.
ETC = (
    "alternatives ca-certificates crypto-policies debian_version fonts gai.conf gitconfig group host.conf hosts "
    "java* ld-musl* ld.so.* locale.alias localtime magic maven/m2.conf mime.types nsswitch.conf os-release passwd "
    "perl pki/ca-trust pki/tls/cert* pki/tls/openssl.cnf protocols python* resolv.conf services ssl/cert* "
    "ssl/openssl.cnf terminfo timezone"
)
HOME = (
    ".cargo/registry .local/lib .local/pipx/venvs .local/share/mise/installs .local/share/pipx/venvs "
    ".local/share/uv/python .local/share/uv/tools .rustup"
)
BESIDE_BIN = ("conda-meta", "include", "lib", "lib64", "libexec", "pyvenv.cfg", "share", "ssl")


def toolchain(search_path: list[str], workspace: Path) -> list[str]:
    """Worked out once, before any command has had the chance to rewrite a link."""
    home = Path.home()
    patterns = [
        *SYSTEM.split(),
        *(f"/etc/{name}" for name in ETC.split()),
        *(f"{glob.escape(str(home))}/{name}" for name in HOME.split()),
    ]
    # Containers often keep projects in /usr/src.
    system = [path for pattern in patterns for path in glob.glob(pattern) if path != "/usr/src"]
    tools = [
        str(path)
        for folder in map(Path, search_path)
        for path in (*_installation(folder, home), *_base_python(folder, home))
        if os.path.exists(path) and _is_apart(path, home, workspace)
    ]
    return list(dict.fromkeys(system + tools))


def _is_apart(path: Path, home: Path, workspace: Path) -> bool:
    real = path.resolve()
    inside = path.is_relative_to(workspace) or real.is_relative_to(workspace)
    return not (inside or home.is_relative_to(real) or workspace.is_relative_to(real))


def _installation(programs: Path, home: Path) -> Iterator[Path]:
    yield programs
    if programs.name == "shims" and programs.parent.name.startswith("."):  # pyenv, rbenv, asdf
        yield programs.parent
    elif programs.name == "bin" and programs.parent not in (home, home / ".local"):
        yield from (programs.parent / name for name in BESIDE_BIN)


def _base_python(programs: Path, home: Path) -> Iterator[Path]:
    """A virtual environment's python is a link. It can point anywhere, so it must lead to a real Python."""
    link = programs / "python"
    real = Path(os.path.realpath(link))
    if real.name.startswith(("python", "pypy")) and any(real.parent.parent.glob("lib*/py*/os.py")):
        yield from _installation(real.parent, home)
        while link.is_symlink():
            link = link.parent / os.readlink(link)
            yield link
