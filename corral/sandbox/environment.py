"""The variables that a command gets: a few harmless ones of the user's, and our own."""

import os
import sys
from pathlib import Path

from corral.sandbox.policy import Policy

PASSED_ON = (
    "CONDA_PREFIX GOROOT JAVA_HOME LANG LANGUAGE LC_ALL LC_CTYPE LOGNAME PYENV_ROOT PYENV_VERSION RUSTUP_HOME "
    "RUSTUP_TOOLCHAIN TZ USER VIRTUAL_ENV COMSPEC PATHEXT SYSTEMROOT WINDIR"
)
PASSED_ON_WITH_NETWORK = (
    "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy "
    "NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE"
)
PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"


def own_venv(root: Path) -> Path | None:
    return next((root / name for name in (".venv", "venv") if os.path.isfile(root / name / "pyvenv.cfg")), None)


def search_path(root: Path) -> list[str]:
    """The workspace's own environment, then the user's PATH, then our Python in case there is no other."""
    venv = own_venv(root)
    folders = [str(venv / PROGRAMS) if venv else "", *os.get_exec_path(), os.path.dirname(sys.executable)]
    return list(dict.fromkeys(filter(os.path.isabs, folders)))


def environment(policy: Policy, programs: Path, home: Path, temporary: Path) -> dict[str, str]:
    root, network = Path(policy.workspace), policy.network or not policy.sandboxed
    names = f"{PASSED_ON} {PASSED_ON_WITH_NETWORK if network else ''}".split()
    # A proxy's address can carry a password before an @.
    variables = {name: os.environ[name] for name in names if "@" not in os.environ.get(name, "@")}
    if venv := own_venv(root):
        variables |= {"VIRTUAL_ENV": str(venv), "UV_NO_SYNC": "1"}
    if not network:
        variables["UV_OFFLINE"] = "1"
    if (rustup := Path.home() / ".rustup").is_dir():
        variables.setdefault("RUSTUP_HOME", str(rustup))
    if policy.sandboxed:  # The user's own list of safe directories is out of sight.
        variables |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}
    return variables | {
        **policy.variables,
        "PATH": os.pathsep.join([str(programs), *search_path(root)]),
        **dict.fromkeys(["HOME", "USERPROFILE"], str(home)),
        **dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(temporary)),
        "PYTHONUSERBASE": str(Path.home() / ".local"),
        "PYTHONUNBUFFERED": "1",  # What was printed before a timeout must come back.
        "PYTHONIOENCODING": "utf-8",
        # Caches stay out of the workspace, and so out of its patch. pytest puts its own in TOX_ENV_DIR.
        "PYTHONDONTWRITEBYTECODE": "1",
        "TOX_ENV_DIR": str(temporary),
        "MYPY_CACHE_DIR": str(temporary / "mypy"),
        "RUFF_CACHE_DIR": str(temporary / "ruff"),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",  # At the full level the workspace is a mount of its own.
    }
