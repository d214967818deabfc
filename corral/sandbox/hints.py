"""Recognise a failure that the sandbox caused, so that the model stops trying and the user learns the flag."""

import os
import re
from collections.abc import Iterator

from corral.sandbox.policy import Level, Policy
from corral.sandbox.result import CommandResult
from corral.workspace.paths import within

FILE_TOO_LARGE = 153
"""The exit code of a program that SIGXFSZ ended."""
DENIED = re.compile(r"Permission denied|Read-only file system|Operation not permitted|resource busy|EACCES|EROFS")
OFFLINE = re.compile(
    r"Network is unreachable|Connection refused|name resolution|not resolve host|Name or service not known"
    r"|ENETUNREACH|ECONNREFUSED|EAI_AGAIN|[Nn]etwork connectivity is disabled|(?s:socket.*not permitted)"
)
MISSING = re.compile(r"No such file|not found|nonexistent|ENOENT")
PATH = re.compile(r"(?<![\w./])(?:/|\.\./)[\w./@+-]+")


def hints(command: str, finished: CommandResult, policy: Policy, level: Level) -> Iterator[str]:
    if level is Level.OFF:
        return
    output = finished.output
    if not policy.network and OFFLINE.search(output):
        yield "Commands have no network, so do not retry. The user can allow it with --allow-network."
    elif DENIED.search(output) or _misses_withheld_path(output, policy):
        may_write = "the workspace and $TMPDIR" if policy.workspace_writable else "$TMPDIR"
        yield (
            f"Commands read only the workspace and the system's tools, and write only {may_write}; never .git, "
            "secrets, protected or hard-linked files or installed packages. If that is the cause, do not retry: "
            "the user can widen it with --allow-read PATH or --no-sandbox."
        )
        if level is Level.BASIC and any(within(path, policy.workspace) for path in policy.hidden):
            yield "A new file in or above a folder with a secret can be read only by the next command."
    if finished.exit_code == FILE_TOO_LARGE or "File too large" in output or "File size limit exceeded" in output:
        yield "A file may not grow past 1 GiB. The user can lift that with --no-sandbox."
    words = {os.path.basename(word) for word in re.split(r"[^\w./-]+", command)}
    if named := sorted(words & {os.path.basename(path) for path in policy.hidden if not os.path.isdir(path)}):
        yield f"{', '.join(named)} may hold secrets, and is hidden. The user can open it with --allow-read PATH."


def _misses_withheld_path(output: str, policy: Policy) -> bool:
    """At the full level, what is not granted does not seem to exist."""
    named = {path for line in filter(MISSING.search, output.splitlines()) for path in PATH.findall(line)}
    if not named:
        return False
    granted = {os.path.realpath(folder) for folder in (*policy.readable, *policy.writable)}
    paths = (os.path.realpath(os.path.join(policy.workspace, path)) for path in named)
    parents = (os.path.dirname(path) for path in paths if not any(within(path, folder) for folder in granted))
    return any(parent != "/" and os.path.exists(parent) for parent in parents)
