"""Say what the sandbox has to do with a failure, and name the narrowest flag. If that is unclear, say nothing."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping

from corral.files.paths import within
from corral.sandbox.environment import ORDINARY_VARIABLES
from corral.sandbox.policy import Level, Policy
from corral.sandbox.result import CommandResult
from corral.secrets.stand_ins import PLACEHOLDER

FILE_TOO_LARGE = 153
"""The exit code of a program that SIGXFSZ ended."""
REFUSED = re.compile(r"(?i)permission denied|read-only file system|resource busy|cross-device|EACCES|EROFS|EBUSY")
MISSING = re.compile(r"(?i)no such file|not found|nonexistent|ENOENT|does not exist|cannot find")
WORD = re.compile(r"""[^\s'"`‘’:,()\[\]]+""")  # noqa: RUF001
OFFLINE = re.compile(
    r"Network is unreachable|network is unreachable|name resolution|not resolve host|Name or service not known"
    r"|ENETUNREACH|EAI_AGAIN|ENOTCACHED|UnknownHostException|Unknown host|dial (tcp|udp)|[Nn]etwork connectivity is"
    r"|network was disabled|offline mode|--offline was specified"
)
REFUSED_CONNECTION = re.compile(r"Connection refused|ECONNREFUSED|(Couldn't|Failed to) connect")
NO_SOCKET = re.compile(r"(?is:socket.{0,400}?(operation not permitted|EPERM))|(listen|connect) EPERM")
BACKGROUND = re.compile(r"(?<![&>|<])&(?![&>])")
VARIABLE = re.compile(r"\b[A-Z][A-Z\d_]{2,}\b")


def hints(result: CommandResult, policy: Policy, level: Level, given: Mapping[str, str]) -> list[str]:
    """`given` is the command's environment."""
    if level is Level.OFF:
        return []
    found = [*_about_files(result.output, policy, level), *_about_the_network(result.output, policy, level)]
    found += _about_secrets(result.command, result.output, policy)
    if result.exit_code == FILE_TOO_LARGE or re.search("File too large|File size limit exceeded", result.output):
        found.append("A file may not grow past 1 GiB. The user can lift that with --no-sandbox.")
    if BACKGROUND.search(result.command) and not re.search("wait|kill", result.command):
        found.append("Background processes end with their command. Start a server and use it in one command.")
    if level is Level.BASIC and re.search(r"out of pty devices|/dev/ptmx", result.output):
        found.append("Pseudo-terminals need the sandbox's full level. --verbose tells the user how to get it.")
    if result.exit_code != 0:
        unset = (set(VARIABLE.findall(result.output)) & os.environ.keys()) - given.keys() - ORDINARY_VARIABLES
        found += [
            f"{name} is set outside, and not passed on. The user can pass it with --env {name}." for name in unset
        ]
    return list(dict.fromkeys(found))[:4]


def _about_the_network(output: str, policy: Policy, level: Level) -> Iterator[str]:
    if policy.grants.network:
        return
    if OFFLINE.search(output):
        yield "Commands have no network, so do not retry. The user can allow it with --allow-network."
    elif level is not Level.FULL and (NO_SOCKET.search(output) or REFUSED_CONNECTION.search(output)):
        yield "Commands have no network here, not even localhost. The user can allow it with --allow-network."
    elif REFUSED_CONNECTION.search(output):
        yield (
            "Each command has a localhost of its own, so a server that an earlier command started is gone: start it "
            "in this one. A server that runs outside needs the user's --allow-network."
        )


def _about_secrets(command: str, output: str, policy: Policy) -> Iterator[str]:
    words = {os.path.basename(word) for word in re.split(r"[^\w./-]+", command)}
    for path, text in policy.hidden.items():
        is_named = within(path, policy.workspace) and os.path.basename(path) in words
        if is_named or (PLACEHOLDER in output and PLACEHOLDER in text):
            name = _shown(path, policy)
            yield f"{name} may hold secrets, so commands get a stand-in. The user can open it with --allow-read {name}."


def _about_files(output: str, policy: Policy, level: Level) -> Iterator[str]:
    for line in output.splitlines():
        if (is_refused := bool(REFUSED.search(line))) or MISSING.search(line):
            words = (word.rstrip(".") for word in WORD.findall(line)[1:] if "/" in word or "." in word.rstrip("."))
            paths = (os.path.realpath(os.path.join(policy.workspace, word.replace("\0", ""))) for word in words)
            causes = (_cause(path, is_refused, policy, level) for path in paths)
            yield from [cause for cause in causes if cause][-1:]


def _cause(path: str, is_refused: bool, policy: Policy, level: Level) -> str | None:
    name = _shown(path, policy)
    if within(path, policy.workspace):
        return _cause_inside(path, policy) if is_refused else None
    if hidden := next((hidden for hidden in policy.hidden if within(path, hidden)), None):
        return f"{name} is hidden from commands. The user can open it with --allow-read {_shown(hidden, policy)}."
    if any(within(path, folder) for folder in (*policy.writable, "/proc", "/dev", "/sys")) or within(
        policy.workspace, path
    ):
        return None
    is_readable = any(within(path, os.path.realpath(folder)) for folder in policy.readable)
    exists = os.path.exists(path)
    folder = _shown(os.path.dirname(path), policy)
    if not exists and os.path.dirname(path) == "/tmp" and level is not Level.FULL and is_refused:
        return "/tmp cannot be written here. Use $TMPDIR."
    if exists and not is_readable:
        return f"{name} is outside the workspace. The user can open it with --allow-read {name}, or --allow-write."
    if is_readable and os.path.isfile(path) and os.access(path, os.X_OK):  # The name of the program that complains.
        return None
    # At the full level, the folder that a new file was meant for does not seem to exist.
    if os.path.isdir(os.path.dirname(path)) and folder != "/" and (is_refused or not (exists or is_readable)):
        return f"{folder} is outside the workspace. The user can let commands write there with --allow-write {folder}."
    return None


def _cause_inside(path: str, policy: Policy) -> str | None:
    if not policy.grants.workspace_writable:
        return "This run is read-only, so commands can write only to $TMPDIR."
    for fixed in policy.guards.read_only:
        if within(path, fixed) and os.path.basename(fixed) == ".git":
            return "Git is read-only, so do not retry. The user can allow writes to it with --allow-write .git."
        if within(path, fixed):
            return f"{_shown(fixed, policy)} is secret, protected or too large for undo, so it cannot be changed."
    if held := next(
        (fixed for fixed in policy.guards.read_only if within(fixed, path) and path != policy.workspace), None
    ):
        return f"{_shown(path, policy)} cannot be moved, because {_shown(held, policy)} may not be."
    return None


def _shown(path: str, policy: Policy) -> str:
    return shlex.quote(path.removeprefix(f"{policy.workspace}/"))
