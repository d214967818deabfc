"""The full level: a file system that holds only what the policy grants. The launcher builds it."""

import os
import socket
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from landlockpy import AccessFS, AccessNet, Ruleset

from corral.files.paths import parents, within
from corral.files.scratch import Scratch
from corral.files.secrets import start_of
from corral.sandbox import basic, seccomp
from corral.sandbox.plan import Mount, Plan, Supervision
from corral.sandbox.policy import Policy
from corral.sandbox.stand_in_files import in_sight, stand_in_file, stand_in_files


def confine(plan: Plan, policy: Policy, scratch: Scratch) -> Plan:
    routes = [_route(path) for path in policy.readable]
    readable = _outermost(real for real, _ in routes)
    supervision = None
    if policy.guards.shared_inodes:
        supervision = Supervision(*seccomp.supervised(seccomp.WRITING_INTO_A_FILE), policy.guards.shared_inodes)
    return replace(
        plan,
        seccomp=seccomp.denials(namespaces=True, abi=basic.abi(), network=plan.network),
        rulesets=[_scopes_only()] if basic.abi() >= basic.SCOPES_SINCE else [],
        supervision=supervision,
        new_root=str(scratch.folder("root")),
        mounts=_mounts(policy, readable, scratch, plan.environment["HOME"]),
        layers=str(scratch.folder("layers")),
        links={link: target for _, links in routes for link, target in links},
    )


def _scopes_only() -> int:
    """The mounts guard the files. Landlock guards abstract sockets, for when the network is shared."""
    with Ruleset(handled_fs=AccessFS.NONE, handled_net=AccessNet.NONE, scoped=basic.SCOPES) as ruleset:
        return os.dup(ruleset.fileno())


def _mounts(policy: Policy, readable: list[str], scratch: Scratch, home: str) -> list[Mount]:
    """In order: a later one covers an earlier one."""
    root = policy.workspace
    private = {"/tmp": str(scratch.folder("tmp")), home: str(scratch.folder("home"))}
    mounts: list[Mount] = [("write", source, place) for place, source in private.items()]
    # Around the workspace nothing can be written, rather than written to a private folder and lost.
    for parent in parents(root):
        is_covered = parent in private or any(within(parent, path) for path in readable)
        if os.path.dirname(parent) in private and not is_covered:
            mounts.append(("empty", "", parent))
    mounts += [("read", path, path) for path in readable if path != root]
    if not policy.grants.network:  # In Docker, the machine's name leads to an address that the namespace lacks.
        hosts = f"127.0.0.1 localhost\n127.0.0.1 {socket.gethostname()}\n{start_of('/etc/hosts')}"
        mounts.append(("read", stand_in_file(hosts, scratch), os.path.realpath("/etc/hosts")))
    mounts += [("overlay", path, path) for path in policy.caches.values()]
    mounts += [("write", path, path) for path in policy.writable if path != private[home]]
    mounts.append(("write" if policy.grants.workspace_writable else "read", root, root))

    covers: list[Mount] = [("read", file, path) for path, file in stand_in_files(policy, scratch).items()]
    covers += [("empty", "", path) for path in in_sight(policy) if os.path.isdir(path)]
    covers_inside = [(how, source, place) for how, source, place in covers if within(place, root)]
    mounts += [(how, source, place) for how, source, place in covers if not within(place, root)]
    mounts.sort(key=_depth)
    return [*mounts, *_read_only_inside(policy), *covers_inside]


def _read_only_inside(policy: Policy) -> list[Mount]:
    root = policy.workspace
    read_only = policy.guards.read_only
    if not (policy.grants.workspace_writable and read_only):
        return []
    # A folder that is a mount point cannot be renamed, which would carry off what is read-only inside it.
    # The workspace then goes over these once more, so that files still move freely between folders.
    above = {f"{root}/{folder}" for path in read_only for folder in parents(os.path.relpath(path, root))}
    mounts: list[Mount] = [("write", path, path) for path in (*sorted(above), root)]
    return mounts + [("read", path, path) for path in read_only]


def _depth(mount: Mount) -> int:
    _, _, place = mount
    return place.count("/")


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not (kept and within(path, kept[-1])) and os.path.exists(path):
            kept.append(path)
    return kept


@cache
def _route(path: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Where an existing path leads, and each link that is met on the way."""
    here = "/"
    links: list[tuple[str, str]] = []
    for part in path.split("/"):
        step = os.path.normpath(os.path.join(here, part))
        if os.path.islink(step):
            target = os.readlink(step)
            links.append((step, target))
            step, further_links = _route(os.path.join(here, target))
            links += further_links
        here = step
    return here, tuple(links)
