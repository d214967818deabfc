"""The one place where a command's process is started."""

import errno
import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from typing import IO, Any

from corral.sandbox.gateway import Gateway
from corral.sandbox.launcher import notes
from corral.sandbox.plan import Plan
from corral.sandbox.result import CommandResult
from corral.text.excerpt import HeadAndTail

MOST_OUTPUT = 2_000_000
STREAMS: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
LAUNCHER_MODULES = (
    "kernel notes namespaces watchdog caller copies caches new_files terminals shared_memory files sockets "
    "supervisor main"
)
"""Each comes after those that it imports."""
BOOTSTRAP = """
import marshal, sys
package = sys.modules["corral.sandbox.launcher"] = type(sys)("launcher")
for name, code in marshal.loads(sys.stdin.buffer.read(int(sys.argv[1]))):
    module = vars(package)[name] = sys.modules["corral.sandbox.launcher." + name] = type(sys)(name)
    exec(code, vars(module))
sys.stdout.write("!"), sys.stdout.flush()
module.main()
"""


@cache
def launcher_code() -> bytes:
    """The launcher is sent its code, because its files may lie in the workspace and have been rewritten since."""
    folder = os.path.join(os.path.dirname(__file__), "launcher")
    loaders = (SourceFileLoader(name, os.path.join(folder, f"{name}.py")) for name in LAUNCHER_MODULES.split())
    return marshal.dumps([(loader.name, loader.get_code(loader.name)) for loader in loaders])


class Launcher:
    """Runs one command, and ends all that it started. Made early, its Python starts up while Corral works."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._has_started = False
        self._channel, theirs = socket.socketpair()
        """The launcher's stdin: its code and plan go out on this, and its notes come back."""
        self._requests, their_requests = socket.socketpair()
        self._their_requests = their_requests.fileno()
        with theirs, their_requests:
            if sys.platform != "win32":
                code = launcher_code()
                self._process = subprocess.Popen(
                    [os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8", "-c", BOOTSTRAP, str(len(code))],
                    stdin=theirs.fileno(),
                    pass_fds=[self._their_requests],
                    env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                    start_new_session=True,
                    **STREAMS,
                )
                self._channel.sendall(code)

    def run(self, plan: Plan, timeout: float, unshare: Callable[[int], bool], gateway: Gateway) -> CommandResult:
        server = threading.Thread(target=_serve, args=(self._requests.dup(), unshare, gateway), daemon=True)
        server.start()
        try:
            process = self._start(plan)
            output = HeadAndTail(MOST_OUTPUT)
            reader = threading.Thread(target=_drain, args=(process.stdout, output), daemon=True)
            waiter = threading.Thread(target=process.wait, daemon=True)  # Popen's own timeout polls, and wakes late.
            reader.start()
            waiter.start()
            waiter.join(min(timeout, threading.TIMEOUT_MAX))
            code = process.returncode
            told = self._notes()
        finally:
            self.close()
            server.join()
        reader.join(1)  # Unconfined, a process that left the group may hold the pipe open for ever.
        exit_code = 128 - code if code and code < 0 else code
        return CommandResult(exit_code, output.text(), timeout, told[notes.TEXT], told[notes.REFUSED])

    def close(self) -> None:
        if process := self._process:
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
            else:
                self._channel.close()  # At this the launcher ends all that the command started.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(10 if self._has_started else 0)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._process = None
        self._channel.close()
        with suppress(OSError), self._requests:
            self._requests.shutdown(socket.SHUT_RDWR)

    def _start(self, plan: Plan) -> subprocess.Popen[bytes]:
        if self._process is None:  # Windows has no sandbox, so nothing stands between.
            self._process = subprocess.Popen(
                plan.argv[-1], shell=True, cwd=plan.cwd, env=plan.environment, stdin=subprocess.DEVNULL, **STREAMS
            )
            return self._process
        assert self._process.stdout
        self._process.stdout.read(1)  # It has read its code, so it cannot read past that and drop the descriptors.
        supervision = plan.supervision and vars(plan.supervision)
        data = marshal.dumps(vars(plan) | {"supervision": supervision, "requests": self._their_requests})
        self._has_started = True
        with suppress(ConnectionError):  # Then its output says why.
            if plan.rulesets:  # macOS has refused a message with an empty list of descriptors.
                socket.send_fds(self._channel, [len(data).to_bytes(8)], plan.rulesets)
            else:
                self._channel.sendall(len(data).to_bytes(8))
            self._channel.sendall(data)
        for descriptor in plan.rulesets:
            os.close(descriptor)
        return self._process

    def _notes(self) -> dict[str, list[str]]:
        by_kind: dict[str, list[str]] = {notes.TEXT: [], notes.REFUSED: []}
        self._channel.setblocking(False)
        with suppress(OSError):
            for note in os.fsdecode(self._channel.recv(1 << 16)).split("\0")[:-1]:
                kind, _, text = note.partition(" ")
                by_kind[kind].append(text)
        return by_kind


def _serve(requests: socket.socket, unshare: Callable[[int], bool], gateway: Gateway) -> None:
    """A request brings a listener for the gateway, or is an inode to unshare."""
    with suppress(OSError), requests:
        while sys.platform != "win32":
            message, listeners, _, _ = socket.recv_fds(requests, 8, 1)
            if not message:
                return
            if listeners:
                gateway.serve(socket.socket(fileno=listeners[0]))
            else:
                requests.sendall(bytes([_error_of(unshare, int.from_bytes(message))]))


def _error_of(unshare: Callable[[int], bool], inode: int) -> int:
    """0, or EMLINK if the file has other names still, or what went wrong."""
    try:
        return 0 if unshare(inode) else errno.EMLINK
    except Exception as error:
        return getattr(error, "errno", None) or errno.EIO


def _drain(pipe: IO[bytes], output: HeadAndTail) -> None:
    with pipe:
        while data := pipe.read(1 << 16):
            output.add(data)
