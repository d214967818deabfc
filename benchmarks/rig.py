"""What every timing shares: one loopback Gemini, a scratch home, and a way to measure a process."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

from tests.support.loopback import Loopback

CORRAL = str(Path(sys.executable).with_name("corral"))
MODEL = "gemini-3.8-flash"


@dataclass
class Case:
    command: Sequence[str]
    cwd: Path
    turns: Sequence[object] = ()
    service: Loopback | None = None
    env: dict[str, str] = field(default_factory=dict)
    exit_code: int = 0
    prepare: Callable[[], object] = lambda: None
    verify: Callable[[Loopback], bool] = lambda service: True


@dataclass(frozen=True)
class Figures:
    wall: float
    megabytes: float
    requests: float
    kilobytes_sent: float
    last_turn: float
    """The seconds between the last two requests: the last turn's calls, with all that surrounds them."""


def _medians(measured: list[Figures]) -> Figures:
    columns = zip(*map(astuple, measured), strict=True)
    return Figures(*map(statistics.median, columns))


class Rig:
    def __init__(self, scratch: Path, service: Loopback, rounds: int) -> None:
        self.scratch = scratch
        self.service = service
        self.rounds = rounds
        self.home = scratch / "home"
        self.home.mkdir(exist_ok=True)
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "GEMINI_API_KEY": "a-dummy-key",
            "GOOGLE_GEMINI_BASE_URL": service.url,
        }

    def compare(self, cases: dict[str, Case]) -> dict[str, Figures]:
        """Medians of interleaved rounds, after one round that warms the caches."""
        rounds = [{name: self.measure(case) for name, case in cases.items()} for _ in range(self.rounds + 1)][1:]
        return {name: _medians([each[name] for each in rounds]) for name in cases}

    def measure(self, case: Case) -> Figures:
        case.prepare()
        os.sync()  # What one case wrote must not slow the next.
        service = case.service or self.service
        peak = self.scratch / "peak"
        log = self.scratch / "log"
        service.play(*case.turns)
        # GNU time stands between, because a process inherits the peak memory of the one that starts it.
        command = ["/usr/bin/time", "-f", "%M", "-o", peak, *case.command]
        with log.open("wb") as output:
            started = time.perf_counter()
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, cwd=case.cwd, env=self.env | case.env, **streams)
            process.wait()
            wall = time.perf_counter() - started
        requests = service.requests
        if process.returncode != case.exit_code or len(requests) != len(case.turns) or not case.verify(service):
            paths = [request.path for request in requests]
            last = str(requests[-1].body)[-1500:] if requests else ""
            raise SystemExit(f"{case.command} went wrong. It asked {paths}\n{last}\n{log.read_text()[-3000:]}")
        return Figures(
            wall,
            int(peak.read_text().split()[-1]) / 1024,
            len(requests),
            sum(request.size for request in requests) / 1000,
            requests[-1].arrived - requests[-2].arrived if len(requests) > 1 else 0,
        )
