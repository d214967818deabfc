"""The one place where a process is started."""

import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from workspace.excerpt import HeadAndTail, first_few

OUTPUT_LIMIT = 10_000
STREAMS: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """None if it ran out of time."""
    output: str
    timeout: float
    hints: Sequence[str] = ()
    put_back: Sequence[str] = ()

    def report(self) -> str:
        """What the model reads."""
        ending = f"Exit code {self.exit_code}"
        if self.exit_code is None:
            ending = f"Timed out after {self.timeout:g} s and was stopped (the user's flag: --script-timeout)"
        notes = list(self.hints)
        if self.put_back:
            notes.append(f"These may not change, and were put back: {first_few(self.put_back, 5)}.")
        output = self.output.rstrip() or "(no output)"
        return "\n".join([ending, output, *(f"[sandbox] {note}" for note in notes)])


class Launcher:
    """Runs one command, and ends all that it started. Python starts up while the caller prepares the plan."""

    def __init__(self, source: str) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            if sys.platform != "win32":
                self._process = subprocess.Popen(
                    [os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8", "-c", source],
                    stdin=theirs.fileno(),
                    env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                    start_new_session=True,
                    **STREAMS,
                )

    def run(self, plan: dict[str, Any], descriptors: Sequence[int], timeout: float) -> Finished:
        process, output = self._hand_over(plan, descriptors), HeadAndTail(OUTPUT_LIMIT)
        reader = threading.Thread(target=_drain, args=(process.stdout, output), daemon=True)
        waiter = threading.Thread(target=process.wait, daemon=True)  # Popen's own timeout polls, and wakes late.
        reader.start()
        waiter.start()
        waiter.join(min(timeout, threading.TIMEOUT_MAX))
        code = process.returncode
        self.close()
        reader.join(1)  # Unconfined, a process that left the group may hold the pipe open for ever.
        return Finished(128 - code if code and code < 0 else code, output.text(), timeout)

    def close(self) -> None:
        if process := self._process:
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
            else:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._process = None
        self._lifeline.close()

    def _hand_over(self, plan: dict[str, Any], descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
        if self._process is None:  # Windows has no sandbox, so nothing stands between.
            self._process = subprocess.Popen(
                plan["argv"][-1],
                shell=True,
                cwd=plan["cwd"],
                env=plan["environment"],
                stdin=subprocess.DEVNULL,
                **STREAMS,
            )
        else:
            with suppress(ConnectionError):  # Then its output says why.
                socket.send_fds(self._lifeline, [b"!"], descriptors)
                self._lifeline.sendall(marshal.dumps(plan))
        return self._process


def _drain(pipe: IO[bytes], output: HeadAndTail) -> None:
    with pipe:
        while data := pipe.read(1 << 16):
            output.add(data)
