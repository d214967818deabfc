"""Signals and the time limit. Each raises wherever the run is: in a request, a wait or a command."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from corral.errors import ConfigurationError

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Interrupted(BaseException):
    """Not an Exception, so that no tool or library mistakes it for a failure of its own."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Interrupted by {signal.Signals(number).name}.")
        self.number = number


class OutOfTime(BaseException):
    pass


@contextmanager
def interruptible() -> Iterator[None]:
    """Afterwards signals are ignored, so that the journal is completed and the result is printed."""

    def interrupt(number: int, frame: object) -> None:
        raise Interrupted(number)

    for number in SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup means it.
            signal.signal(number, interrupt)
    try:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        yield
    finally:
        for number in SIGNALS:
            if signal.getsignal(number) is interrupt:
                signal.signal(number, lambda number, frame: None)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return
    if sys.platform == "win32":
        raise ConfigurationError("--time-limit needs a timer signal, which Windows lacks. Use WSL2.")

    def expire(number: int, frame: object) -> None:
        raise OutOfTime(f"Stopped at the time limit of {seconds:g} s.")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)  # Again each second, in case a library swallows it.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
