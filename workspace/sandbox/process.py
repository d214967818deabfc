"""The one place where a process is started."""

import marshal
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from workspace.excerpt import HeadAndTail

OUTPUT_LIMIT = 10_000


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
            more = f" and {len(self.put_back) - 5} more" if len(self.put_back) > 5 else ""
            notes.append(f"These may not change, and were put back: {', '.join(self.put_back[:5])}{more}.")
        output = self.output.rstrip() or "(no output)"
        return "\n".join([ending, output, *(f"[sandbox] {note}" for note in notes)])


def run_process(launcher: str, plan: dict[str, Any], timeout: float) -> Finished:
    """Run the plan's command through the launcher, whose source is given, and end all that it started."""
    output = HeadAndTail(OUTPUT_LIMIT)
    process = _start(launcher, plan)
    reader = threading.Thread(target=_drain, args=(process.stdout, output), daemon=True)
    waiter = threading.Thread(target=process.wait, daemon=True)  # Popen's own timeout polls, and wakes late.
    try:
        reader.start()
        waiter.start()
        if process.stdin:
            with suppress(BrokenPipeError), open(process.stdin.fileno(), "wb", closefd=False) as lifeline:
                lifeline.write(marshal.dumps(plan))
        waiter.join(min(timeout, threading.TIMEOUT_MAX))
        code = process.returncode
    finally:
        _end(process)
        if reader.is_alive():
            reader.join(1)  # Unconfined, a process that left the group may hold the pipe open for ever.
    return Finished(128 - code if code and code < 0 else code, output.text(), timeout)


def _start(launcher: str, plan: dict[str, Any]) -> subprocess.Popen[bytes]:
    streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
    if sys.platform == "win32":
        options = {"cwd": plan["cwd"], "env": plan["environment"], "stdin": subprocess.DEVNULL}
        return subprocess.Popen(plan["argv"][-1], shell=True, **options, **streams)
    return subprocess.Popen(
        [os.path.realpath(sys.executable), "-I", "-S", "-X", "utf8", "-c", launcher],
        stdin=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        start_new_session=True,
        pass_fds=[] if plan["ruleset"] is None else [plan["ruleset"]],
        **streams,
    )


def _drain(pipe: IO[bytes], output: HeadAndTail) -> None:
    with pipe:
        while data := pipe.read(1 << 16):
            output.add(data)


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    if process.stdin:
        process.stdin.close()
