"""The full level: a file system that holds only what the policy grants. The launcher builds it."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from landlockpy import AccessFS, AccessNet, Ruleset

from corral.sandbox import basic, seccomp
from corral.sandbox.plan import Plan
from corral.sandbox.policy import Policy
from corral.workspace.paths import parents, within
from corral.workspace.scratch import Scratch


def confine(plan: Plan, policy: Policy, scratch: Scratch) -> Plan:
    blank = scratch.path / "blank"
    blank.touch(0o400)
    mounts, links = _mounts(policy, str(blank))
    return replace(
        plan,
        seccomp=seccomp.program(namespaces=True, abi=basic.abi(), network=policy.network, read_only=False),
        rulesets=[_scopes_only()] if basic.abi() >= basic.SCOPES_SINCE else [],
        new_root=str(scratch.folder("root")),
        mounts=mounts,
        links=links,
        network=policy.network,
    )


def _scopes_only() -> int:
    """The mounts guard the files. Landlock guards abstract sockets, for when the network is shared."""
    with Ruleset(handled_fs=AccessFS.NONE, handled_net=AccessNet.NONE, scoped=basic.SCOPES) as ruleset:
        return os.dup(ruleset.fileno())


def _mounts(policy: Policy, blank: str) -> tuple[list[tuple[str, str, bool]], dict[str, str]]:
    """The mounts in order, and the links on the way to them. `blank` is an empty file."""
    routes = [_route(path) for path in policy.readable]
    links = {link: target for _, met in routes for link, target in met}
    readable = _outermost(real for real, _ in routes)
    mounts = [(path, path, False) for path in readable]
    mounts += [(path, path, True) for path in policy.writable]

    root, writable = policy.workspace, policy.workspace_writable
    mounts.append((root, root, writable))
    if writable:
        # A folder that is a mount point cannot be renamed, which would carry off what is read-only inside it.
        # The workspace then goes over these once more, so that files still move freely between folders.
        above = {f"{root}/{folder}" for path in policy.read_only for folder in parents(os.path.relpath(path, root))}
        mounts += [(path, path, True) for path in (*sorted(above), root)]
        mounts += [(path, path, False) for path in policy.read_only]
    visible = [path for path in policy.hidden if any(within(path, folder) for folder in (root, *readable))]
    return mounts + [(blank, path, False) for path in visible if not os.path.isdir(path)], links


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split("/")):
        if not (kept and within(path, kept[-1])) and os.path.exists(path):
            kept.append(path)
    return kept


@cache
def _route(path: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """Where an existing path leads, and each link that is met on the way."""
    here, met = "/", list[tuple[str, str]]()
    for part in path.split("/"):
        step = os.path.normpath(os.path.join(here, part))
        if os.path.islink(step):
            met.append((step, os.readlink(step)))
            step, further = _route(os.path.join(here, met[-1][1]))
            met += further
        here = step
    return here, tuple(met)
