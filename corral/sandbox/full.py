"""The full level: a file system that holds only what the policy grants. The launcher builds it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from landlockpy import AccessFS, AccessNet, Ruleset

from corral.files.paths import parents, within
from corral.files.scratch import Scratch
from corral.sandbox import basic, seccomp
from corral.sandbox.plan import Mount, Plan, Supervision
from corral.sandbox.policy import Policy
from corral.sandbox.stand_in_files import in_sight, stand_in_files


def confine(plan: Plan, policy: Policy, scratch: Scratch) -> Plan:
    mounts, links = _mounts(policy, scratch, plan.environment)
    supervision = None
    if policy.guards.shared_inodes:
        calls = seccomp.supervised(tree=False, reads=False, connects=False)
        supervision = Supervision(*calls, policy.guards.shared_inodes, policy.workspace)
    return replace(
        plan,
        seccomp=seccomp.denials(namespaces=True, abi=basic.abi(), network=policy.grants.network),
        rulesets=[_scopes_only()] if basic.abi() >= basic.SCOPES_SINCE else [],
        supervision=supervision,
        new_root=str(scratch.folder("root")),
        mounts=mounts,
        layers=str(scratch.folder("layers")),
        links=links,
        network=policy.grants.network,
    )


def _scopes_only() -> int:
    """The mounts guard the files. Landlock guards abstract sockets, for when the network is shared."""
    with Ruleset(handled_fs=AccessFS.NONE, handled_net=AccessNet.NONE, scoped=basic.SCOPES) as ruleset:
        return os.dup(ruleset.fileno())


def _mounts(policy: Policy, scratch: Scratch, environment: Mapping[str, str]) -> tuple[list[Mount], dict[str, str]]:
    """The mounts in order, and the links on the way to them."""
    root = policy.workspace
    home = environment["HOME"]
    routes = [_route(path) for path in policy.readable]
    links = {link: target for _, met in routes for link, target in met}
    readable = _outermost(real for real, _ in routes)
    private = {"/tmp": str(scratch.folder("tmp")), home: str(scratch.folder("home"))}
    mounts: list[Mount] = [("write", source, place) for place, source in private.items()]
    # Around the workspace nothing can be written, rather than written to a private folder and lost.
    for parent in map(str, Path(root).parents):
        if os.path.dirname(parent) in private and not any(within(parent, path) for path in readable):
            mounts += [] if parent in private else [("empty", "", parent)]
    mounts += [("read", path, path) for path in readable if path != root]
    mounts += [("overlay", source, f"{home}/{place}") for place, source in policy.caches.items()]
    mounts += [("write", path, path) for path in policy.writable if path != private[home]]
    mounts.append(("write" if policy.grants.workspace_writable else "read", root, root))

    inside: list[Mount] = [("read", file, path) for path, file in stand_in_files(policy, scratch).items()]
    inside += [("empty", "", path) for path in in_sight(policy) if os.path.isdir(path)]
    mounts += [mount for mount in inside if not within(mount[2], root)]
    mounts.sort(key=lambda mount: mount[2].count("/"))
    if policy.grants.workspace_writable and policy.guards.read_only:
        # A folder that is a mount point cannot be renamed, which would carry off what is read-only inside it.
        # The workspace then goes over these once more, so that files still move freely between folders.
        above = {
            f"{root}/{folder}" for path in policy.guards.read_only for folder in parents(os.path.relpath(path, root))
        }
        mounts += [("write", path, path) for path in (*sorted(above), root)]
        mounts += [("read", path, path) for path in policy.guards.read_only]
    return mounts + [mount for mount in inside if within(mount[2], root)], links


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
    met = list[tuple[str, str]]()
    for part in path.split("/"):
        step = os.path.normpath(os.path.join(here, part))
        if os.path.islink(step):
            met.append((step, os.readlink(step)))
            step, further = _route(os.path.join(here, met[-1][1]))
            met += further
        here = step
    return here, tuple(met)
