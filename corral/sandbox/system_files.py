"""The system's files that commands may read. /etc also holds passwords and tokens, so it is opened only in part."""

import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from corral.files.secrets import is_secret, start_of
from corral.secrets.stand_ins import has_credentials
from corral.text.reading import all_bytes

SYSTEM = (
    "/bin /sbin /lib /lib32 /lib64 /nix/store /opt/homebrew/Cellar /opt/homebrew/opt /usr/* "
    "/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage"
)
ETC = (
    "alternatives ca-certificates crypto-policies debian_version fonts gai.conf gitattributes group host.conf hosts "
    "java* ld-musl* ld.so.* locale.alias localtime magic maven mime.types nsswitch.conf os-release passwd "
    "perl pki/ca-trust pki/tls/cert* pki/tls/openssl.cnf protocols python* resolv.conf services ssl/cert* "
    "ssl/openssl.cnf terminfo timezone"
)
PROGRAM_NAME = re.compile(r"[A-Za-z]+")
"""Of /etc/php82, /etc/php.ini or /etc/chromium.d."""
SYSTEM_MANAGERS = {"apk", "apt", "debconf", "dnf", "docker", "dpkg", "pacman", "rpm", "systemd", "yum", "zypp"}
"""They cannot work in the sandbox, and their settings are the likeliest to hold a token."""
WORTH_A_LOOK = re.compile(r"(?im)^(?![#;]).*(pass|pwd|secret|token|key|auth|@).*")
"""Most lines of most files are comments, and a close look at all of them would slow every start."""
MOST_ENTRIES = 500


def system_files(root: str = "") -> list[str]:
    patterns = [*SYSTEM.split(), *(f"/etc/{name}" for name in ETC.split())]
    listed = [path for pattern in patterns for path in glob.glob(root + pattern)]
    settings = [path for path in _settings_of_programs(root) if path not in listed and _is_public(path)]
    return [path for path in (*listed, *settings) if path != "/usr/src"]  # Containers often keep projects there.


def _settings_of_programs(root: str) -> Iterator[str]:
    """What is named for a program that has a folder of its own under /usr, and is not a service."""
    for path in glob.glob(f"{root}/etc/*"):
        match = PROGRAM_NAME.match(os.path.basename(path))
        name = match[0] if match else ""
        if os.path.isfile(f"{root}/usr/bin/{name}") and name not in SYSTEM_MANAGERS:
            has_folder = any(os.path.isdir(f"{root}/usr/{top}/{name}") for top in ("lib", "lib64", "share"))
            if has_folder and not os.path.exists(f"{root}/usr/lib/systemd/system/{name}.service"):
                yield path


def _is_public(top: str) -> bool:
    """Whether any user may read all of it, and none of it looks like a credential."""
    paths = [top]
    with suppress(OSError):
        for path in paths:  # The list grows as folders are entered.
            mode = os.lstat(path).st_mode
            if not mode & stat.S_IROTH or len(paths) > MOST_ENTRIES or (path == top and stat.S_ISLNK(mode)):
                return False
            if stat.S_ISDIR(mode):
                paths += [f"{path}/{name}" for name in os.listdir(path)]
            elif stat.S_ISREG(mode) and _holds_a_credential(path) and not _is_as_shipped(path):
                return False
        return True
    return False


def _holds_a_credential(path: str) -> bool:
    lines = [match[0] for match in WORTH_A_LOOK.finditer(start_of(path))]
    return is_secret(*os.path.split(path)) or has_credentials("\n".join(lines))


def _is_as_shipped(path: str) -> bool:
    """Debian's Chromium comes with keys that everyone has."""
    digest = hashlib.md5(all_bytes(path), usedforsecurity=False).hexdigest()
    return os.fsencode(f" {path} {digest}") in all_bytes("/var/lib/dpkg/status")
