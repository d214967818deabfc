"""The macOS profile for sandbox-exec. Its text is tested; it has never been run on a Mac."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace

from corral.files.scratch import Scratch
from corral.sandbox.plan import Address, Plan
from corral.sandbox.policy import Policy

PROGRAM = "/usr/bin/sandbox-exec"
SYSTEM = (
    "/System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer "
    "/Library/Frameworks /Applications/Xcode.app /private/var/db/timezone /private/var/select /dev/fd "
    # A file that can be seen and not opened is fatal to many tools.
    "/private/etc /Library/Preferences /Library/Java /opt/homebrew/etc/gitconfig /opt/homebrew/etc/openssl@3 "
    "/opt/homebrew/etc/ca-certificates /opt/homebrew/lib /opt/homebrew/share"
)
OPENING = """\
(version 1)
(deny default)
(deny process-info*)
(allow process-exec process-fork)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm)
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx") (literal "/dev/tty"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))"""
NETWORK = """\
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow system-socket)"""
CERTIFICATES = '(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SecurityServer"))'

LOCAL_PORT = """\
(allow network-outbound (remote tcp "localhost:{port}"))
(allow network-bind network-inbound (local tcp "localhost:{port}"))"""
"""Seatbelt cannot tell a command's servers from the user's, so localhost is open only where the user has named it."""


def confine(plan: Plan, policy: Policy, scratch: Scratch) -> Plan:
    return replace(plan, argv=[PROGRAM, "-p", profile(policy, plan.open_ports), *plan.argv])


def profile(policy: Policy, open_ports: Iterable[Address] = ()) -> str:
    """Later rules win, so the denials come last."""
    ports = sorted({port for _, port in open_ports})
    rules = [
        OPENING,
        NETWORK if policy.grants.network else "",
        CERTIFICATES if policy.grants.network or ports else "",
        *(LOCAL_PORT.format(port=port) for port in ports),
        _rule("allow network-bind network-inbound network-outbound", "subpath", policy.all_writable),  # Unix sockets.
        _rule("allow file-read*", "subpath", [*SYSTEM.split(), *policy.readable, *policy.all_writable]),
        _rule("allow file-write*", "subpath", policy.all_writable),
        # The rules go by path, so renaming a folder above would get round them.
        _rule("deny file-write-unlink", "literal", sorted(policy.above_guarded)),
        _rule("deny file-write*", "subpath", policy.guards.read_only),
        _rule("deny file-read-data file-write* network-outbound", "subpath", policy.hidden),
    ]
    return "\n".join(filter(None, rules)) + "\n"


def _rule(action: str, kind: str, paths: Iterable[str]) -> str:
    """With no paths there is no rule, because a rule without a filter applies to everything."""
    quoted = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
    filters = " ".join(f"({kind} {path})" for path in quoted)
    return f"({action} {filters})" if filters else ""
