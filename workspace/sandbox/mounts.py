"""The full level: a file system that holds only what the policy grants. The launcher builds it."""

import os
from collections.abc import Iterable
from functools import cache

from workspace.paths import parents, within
from workspace.sandbox.policy import Policy

Mount = tuple[str, str, bool]
"""The source, where it appears, and whether it can be written."""


def plan_mounts(policy: Policy, blank: str) -> tuple[list[Mount], dict[str, str]]:
    """The mounts in order, and the links on the way to them. `blank` is an empty file."""
    routes = [_route(path) for path in policy.readable]
    links = {link: target for _, met in routes for link, target in met}
    readable = _outermost(real for real, _ in routes)
    mounts = [(path, path, False) for path in readable]
    mounts += [(path, path, True) for path in policy.writable if path != policy.workspace]

    root, writable = policy.workspace, policy.workspace in policy.writable
    mounts.append((root, root, writable))
    if writable:
        # A folder that is a mount point cannot be renamed, which would carry off what is fenced inside it.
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
