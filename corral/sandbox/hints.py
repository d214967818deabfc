"""Say what the sandbox has to do with a failure, and name the narrowest flag. If that is unclear, say nothing."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from corral.files.paths import within
from corral.sandbox.hosts import refusal_of
from corral.sandbox.policy import Level, Policy
from corral.sandbox.result import CommandResult
from corral.secrets.stand_ins import PLACEHOLDER

MOST_HINTS = 4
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
REFUSED_CONNECTION = re.compile(r"[Cc]onnection refused|ECONNREFUSED|(Couldn't|Failed to) connect")
NO_SOCKET = re.compile(r"(?is:socket.{0,400}?(operation not permitted|EPERM))|(listen|connect) EPERM")
LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:port[ =])?(\d{2,5})\b")
BACKGROUND = re.compile(r"(?<![&>|<])&(?![&>])")
VARIABLE = re.compile(r"\b[A-Z][A-Z\d_]{2,}\b")


def with_hints(result: CommandResult, policy: Policy, level: Level, withheld: Collection[str]) -> CommandResult:
    """It may add to `refused_hosts` too. `withheld` names the user's variables that the command did not get."""
    output = result.output
    found = [*_about_files(output, policy, level), *_about_secrets(result.command, output, policy)]
    if not (policy.grants.network or result.notes):  # The launcher and the gateway know better.
        servers = _users_servers_in(output, policy) if level is Level.FULL else []
        if servers:
            result = replace(result, refused_hosts=servers)
            found += map(refusal_of, servers)
        else:
            found += _about_the_network(output, policy, level)
    if result.exit_code == FILE_TOO_LARGE or re.search("File too large|File size limit exceeded", output):
        found.append("A file may not grow past 1 GiB. The user can lift that with --no-sandbox.")
    if BACKGROUND.search(result.command) and not re.search("wait|kill", result.command):
        found.append("Background processes end with their command. Start a server and use it in one command.")
    if result.exit_code != 0:
        for name in sorted(set(VARIABLE.findall(output)).intersection(withheld)):
            found.append(f"{name} is set outside, and not passed on. The user can pass it with --env {name}.")
    return replace(result, notes=[*result.notes, *islice(dict.fromkeys(found), MOST_HINTS)])


def _users_servers_in(output: str, policy: Policy) -> list[str]:
    """A network namespace refuses them unseen. So this goes by the ports that the command complains of."""
    complaints = (line for line in output.splitlines() if REFUSED_CONNECTION.search(line))
    ports = {int(port) for line in complaints for port in LOCAL_PORT.findall(line)}
    ports -= {port for _, port in policy.grants.hosts.local_ports}
    if not ports:
        return []
    from corral.sandbox.launcher.sockets import listener_at

    with suppress(OSError, OverflowError):
        return [f"localhost:{port}" for port in ports if listener_at("127.0.0.1", port) or listener_at("::1", port)]
    return []


def _about_the_network(output: str, policy: Policy, level: Level) -> Iterator[str]:
    if OFFLINE.search(output) and policy.grants.hosts.needs_a_proxy:
        yield "Only programs that use $HTTPS_PROXY reach the named hosts. Others need the user's --allow-network."
    elif OFFLINE.search(output):
        yield (
            "Commands have no network, so do not retry. "
            "The user can allow a host with --allow-host HOST, or all with --allow-network."
        )
    elif level is Level.SEATBELT and NO_SOCKET.search(output):
        yield "Localhost is closed here. The user can open a port with --allow-host localhost:PORT."
    elif REFUSED_CONNECTION.search(output):
        yield (
            "A server that an earlier command started is gone: start it in this one. "
            "A server that runs outside needs the user's --allow-host localhost:PORT."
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
        is_refused = bool(REFUSED.search(line))
        if is_refused or MISSING.search(line):
            causes = [_cause(path, is_refused, policy, level) for path in _paths_in(line, policy)]
            yield from [cause for cause in causes if cause][-1:]


def _paths_in(line: str, policy: Policy) -> Iterator[str]:
    for word in WORD.findall(line.replace("\0", ""))[1:]:  # The first names the program.
        word = word.rstrip(".")
        if ("/" in word or "." in word) and not word.startswith(("/dev/", "/proc/")):  # Those lead elsewhere here.
            yield os.path.realpath(os.path.join(policy.workspace, word))


def _cause(path: str, is_refused: bool, policy: Policy, level: Level) -> str | None:
    name = _shown(path, policy)
    if within(path, policy.workspace):
        return _cause_inside(path, policy) if is_refused else None
    for hidden in policy.hidden:
        if within(path, hidden):
            return f"{name} is hidden from commands. The user can open it with --allow-read {_shown(hidden, policy)}."
    is_open = any(within(path, folder) for folder in (*policy.writable, "/proc", "/dev", "/sys"))
    if is_open or within(policy.workspace, path):
        return None
    is_readable = any(within(path, os.path.realpath(folder)) for folder in policy.readable)
    exists = os.path.exists(path)
    folder = _shown(os.path.dirname(path), policy)
    if level is not Level.FULL and is_refused and ((folder == "/tmp" and not exists) or within(path, "/tmp/.dotnet")):
        return "/tmp cannot be written here. Use $TMPDIR. A program that will not needs the user's --allow-write /tmp."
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
    for read_only in policy.guards.read_only:
        if within(path, read_only) and os.path.basename(read_only) == ".git":
            return "Git is read-only, so do not retry. The user can allow writes to it with --allow-write .git."
        if within(path, read_only):
            return f"{_shown(read_only, policy)} is secret, protected or too large for undo, so it cannot be changed."
    for read_only in policy.guards.read_only:
        if within(read_only, path) and path != policy.workspace:
            return f"{_shown(path, policy)} cannot be moved, because {_shown(read_only, policy)} may not be."
    return None


def _shown(path: str, policy: Policy) -> str:
    return shlex.quote(path.removeprefix(f"{policy.workspace}/"))
