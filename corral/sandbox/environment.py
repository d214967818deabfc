"""The variables that a command gets: those of the user's that steer toolchains and tests, and our own."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from socket import gethostname

from corral.files.secrets import start_of
from corral.sandbox.plan import Address
from corral.sandbox.policy import Level, Policy
from corral.sandbox.toolchains import MOVING_VARIABLES, PNPM_STORE, READ_IN_PLACE, UV_PYTHONS, Use, present
from corral.secrets.credentials import names_a_credential, settings_in, shaped_like_credentials, without_url_passwords

PASSED_ON = re.compile(
    r"CI|LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|NO_COLOR|SOURCE_DATE_EPOCH|COMSPEC|PATHEXT|SYSTEMROOT|WINDIR"
    r"|(PYTHON|PYTEST_|PYENV_|PIP_|UV_|POETRY_|CONDA_|MAMBA_|TOX|HYPOTHESIS_|COVERAGE_|MYPY|RUFF_|PIPX_)\w*|VIRTUAL_ENV"
    r"|DJANGO_(SETTINGS_MODULE|CONFIGURATION)|FLASK_(APP|ENV|DEBUG)|(APP|RAILS|RACK|MIX|BABEL)_ENV|MPLBACKEND"
    r"|(NODE_|NPM_CONFIG_|npm_config_|PNPM_|YARN_|COREPACK_|NVM_|VOLTA_|TS_NODE_|JEST_|VITEST_|PLAYWRIGHT_)\w+"
    r"|(CARGO_|RUST|CGO_|JAVA_|JDK_|MAVEN_|GRADLE_|CMAKE_|ASDF_|MISE_|RBENV_|GEM_|DOTNET_|OMP_|OPENBLAS_|MKL_)\w+"
    r"|GO(ROOT|FLAGS|PROXY|PRIVATE|NOPROXY|NOSUMDB|SUMDB|INSECURE|OS|ARCH|AMD64|TOOLCHAIN|WORK|EXPERIMENT|DEBUG)"
    r"|CC|CXX|AR|(C|CXX|CPP|LD|MAKE)FLAGS|CPATH|(LD_|DYLD_)?LIBRARY_PATH|PKG_CONFIG_PATH|CLASSPATH|M2_HOME|SDKROOT"
    r"|(BUN_|BUNDLE_|COMPOSER_|PHP_|RUBY|NUGET_|R_LIBS|LUA_|JULIA_|DENO_)\w*|PERL5LIB"
    r"|QT_QPA_PLATFORM|SDL_VIDEODRIVER|DEVELOPER_DIR|GO111MODULE"
)
PROXIES = re.compile(r"(?i)(https?|no|all)_proxy")
PROXY_VARIABLES = (
    "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy "
    "PIP_PROXY npm_config_proxy npm_config_https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY CARGO_HTTP_PROXY"
)
"""Those of the tools override a proxy in the user's settings, which commands could not reach."""
CERTIFICATES = re.compile(
    r"SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|PIP_CERT|GIT_SSL_CAINFO|CARGO_HTTP_CAINFO|(?i:npm_config_cafile)"
)
SOURCES = re.compile(
    r"(?i)constraint|find.links|index|registry|goproxy|^(pip_|ssl_)?cert|ca_?(bundle|certs|info|file)"
    r"|^(GEM_HOME|GEM_PATH|BUNDLE_PATH|NODE_PATH|PERL5LIB|R_LIBS\w*)$"
)
"""Settings that may name a place on this machine which packages come from, or certificates."""
OWN_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "CORRAL_API_KEY")
SHARED_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
"""Corral's too. But many projects' tests are skipped without them, so that a command lacks these is worth a word."""
ORDINARY_VARIABLES = {"PWD", "OLDPWD", "SHELL", "SHLVL", "TERM", "DEBUG", "HOSTNAME", "_", *OWN_KEYS}
"""That a command lacks these is never worth a word."""
PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"


def own_venv(root: Path, top: Path | None) -> Path | None:
    """The workspace's, else the nearest above it in its repository."""
    folders = (folder for folder in (root, *root.parents) if folder.is_relative_to(top or root))
    venvs = (folder / name for folder in folders for name in (".venv", "venv"))
    return next((venv for venv in venvs if os.path.isfile(venv / "pyvenv.cfg")), None)


def search_path(venv: Path | None) -> list[str]:
    """The project's own environment, then the user's PATH, then our Python in case there is no other."""
    folders = [str(venv / PROGRAMS) if venv else "", *os.get_exec_path(), os.path.dirname(sys.executable)]
    return list(dict.fromkeys(filter(os.path.isabs, folders)))


def local_sources(settings: Iterable[str]) -> list[str]:
    """The paths that the user's variables and these texts give for one of `SOURCES`."""
    given = [
        (name, value) for name, value in os.environ.items() if PASSED_ON.fullmatch(name) or CERTIFICATES.fullmatch(name)
    ]
    given += [(name, value) for text in settings for name, value, _ in settings_in(text)]
    values = (value.replace("file://", "") for name, value in given if SOURCES.search(name))
    paths = (word for value in values for word in re.split(r"[\s,|]+|:(?!//)", value))
    return [
        path for path in paths if os.path.isabs(path) and os.path.exists(path) and not Path.home().is_relative_to(path)
    ]


def environment(
    policy: Policy, level: Level, venv: Path | None, home: Path, tmp: Path, proxy: Address | None
) -> dict[str, str]:
    if level is Level.OFF:
        variables = {name: value for name, value in os.environ.items() if name not in OWN_KEYS + SHARED_KEYS}
    else:
        variables = _passed_on(policy) | _private_places(policy, level, home, tmp) | _network(policy, level, proxy)
        if java_options := _java_options(level, home, tmp, proxy):
            variables["JAVA_TOOL_OPTIONS"] = " ".join([variables.get("JAVA_TOOL_OPTIONS", ""), *java_options]).strip()
        is_borrowed = venv and not venv.resolve().is_relative_to(policy.workspace)
        if is_borrowed or not policy.grants.workspace_writable:  # Then uv could not bring it up to date.
            variables["UV_NO_SYNC"] = "1"
    if venv:
        variables["VIRTUAL_ENV"] = str(venv)
    return variables | {
        "PATH": os.pathsep.join(search_path(venv)),
        "PYTHONUNBUFFERED": "1",  # What was printed before a timeout must come back.
        "PYTHONIOENCODING": "utf-8",
        "GIT_OPTIONAL_LOCKS": "0",
        **policy.grants.variables,
    }


def keep_uv_offline(policy: Policy, command: str, variables: Mapping[str, str]) -> dict[str, str]:
    """With only localhost open, uv fails at a stale cache entry. So it goes online only for an index that is there."""
    hosts = policy.grants.hosts
    if not hosts.named or hosts.needs_a_proxy:
        return {}
    files = [f"{policy.workspace}/pyproject.toml", f"{policy.workspace}/uv.toml", *present(Use.SETTINGS).values()]
    settings = "\n".join([command, *variables.values(), *map(start_of, files)])
    has_index = any(re.search(rf"https?://\S+:{port}\b", settings) for _, port in hosts.local_ports)
    return {} if has_index else {"UV_OFFLINE": "1"}


def withheld_names(given: Mapping[str, str]) -> list[str]:
    """Of the user's variables, those that are not in a command's environment."""
    return sorted(os.environ.keys() - given.keys() - ORDINARY_VARIABLES - MOVING_VARIABLES)


def pnpm_store(policy: Policy, level: Level, home: Path) -> str:
    """As a command sees it."""
    real = policy.caches.get(PNPM_STORE)
    return real if real and level is Level.FULL else str(home / PNPM_STORE)


def _passed_on(policy: Policy) -> dict[str, str]:
    patterns = [PASSED_ON]
    if policy.grants.network:
        patterns += [PROXIES, CERTIFICATES]
    elif policy.grants.hosts.named:
        patterns.append(CERTIFICATES)
    passed = {}
    for name, value in os.environ.items():
        if name not in MOVING_VARIABLES and any(pattern.fullmatch(name) for pattern in patterns):
            value = without_url_passwords(value)
            has_credential = names_a_credential(name) or any(shaped_like_credentials(value))
            if name == "GOPRIVATE" or not has_credential:
                passed[name] = value
    return passed


def _private_places(policy: Policy, level: Level, home: Path, tmp: Path) -> dict[str, str]:
    variables = {
        "HOME": str(home),
        **dict.fromkeys(["TMPDIR", "TEMP", "TMP", "XDG_RUNTIME_DIR"], str(tmp)),
        # The user's own list of safe directories is out of sight, and the workspace may be a mount of its own.
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "safe.directory",
        "GIT_CONFIG_VALUE_0": "*",
        "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
        "UV_LINK_MODE": "copy",  # No hard link can be made from a cache into the workspace.
        "pnpm_config_store_dir": pnpm_store(policy, level, home),
    }
    if not policy.grants.opens_git:  # Git LFS writes even for `git status`.
        variables |= {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_1": "lfs.storage", "GIT_CONFIG_VALUE_1": f"{tmp}/lfs"}
    if pythons := present(Use.INSTALL).get(UV_PYTHONS):  # A new environment links there, and outlasts the private home.
        variables["UV_PYTHON_INSTALL_DIR"] = pythons
    if not policy.grants.workspace_writable:  # pytest puts its own cache in TOX_ENV_DIR.
        variables |= {"TOX_ENV_DIR": str(tmp), "MYPY_CACHE_DIR": f"{tmp}/mypy", "RUFF_CACHE_DIR": f"{tmp}/ruff"}
    return variables


def _network(policy: Policy, level: Level, proxy: Address | None) -> dict[str, str]:
    if proxy:
        to_proxy = dict.fromkeys(PROXY_VARIABLES.split(), "http://{}:{}".format(*proxy))
        to_localhost = dict.fromkeys(
            ["NO_PROXY", "no_proxy"], f"localhost,{gethostname()},127.0.0.1,127.0.0.0/8,::1,0.0.0.0"
        )
        return to_proxy | to_localhost | {"NODE_USE_ENV_PROXY": "1"}
    if policy.grants.may_download:
        return {}
    variables = {"UV_OFFLINE": "1", "npm_config_offline": "true", "CARGO_NET_OFFLINE": "true"}
    if level is not Level.FULL:
        for place, (variable, below) in READ_IN_PLACE.items():
            if place in policy.caches:
                variables[variable] = policy.caches[place].removesuffix(below)
    return variables


def _java_options(level: Level, home: Path, tmp: Path, proxy: Address | None) -> list[str]:
    """Java reads none of the variables for these."""
    options = []
    if level is not Level.FULL or home != _home_in_passwd():
        options += [f'"-Duser.home={home}"', f'"-Djava.io.tmpdir={tmp}"']
    if proxy:
        host, port = proxy
        options += [f"-D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}" for scheme in ("http", "https")]
        options.append(f"-Dhttp.nonProxyHosts=localhost|{gethostname()}|127.*|[::1]|0.0.0.0")
    return options


def _home_in_passwd() -> Path:
    import pwd

    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return Path()
