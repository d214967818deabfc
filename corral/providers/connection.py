"""What both providers need of HTTP: connections that last, and one deadline for a whole request."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import httpx2

from corral.providers.retry import TransientError

REQUEST_TIMEOUT = 600
"""Seconds. One long reply from a thinking model has been seen to take 273."""
IDLE_SECONDS = 30
T = TypeVar("T")


def client_settings() -> dict[str, Any]:
    return {
        "follow_redirects": False,  # A redirect would take the key along.
        "limits": httpx2.Limits(keepalive_expiry=120),
        "event_hooks": {"request": [lambda request: request.extensions.update(trace=_keep_alive)]},
    }


def _keep_alive(event: str, details: dict[str, Any]) -> None:
    """A router drops a connection that is silent for minutes, as one is while a model thinks."""
    if not event.endswith("connect_tcp.complete"):
        return
    connected = details["return_value"].get_extra_info("socket")
    if connected:
        with suppress(OSError):
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # Each system has some of them.
                if hasattr(socket, name):
                    connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), IDLE_SECONDS)


def within_deadline(send: Callable[[], T], seconds: float | None = None) -> T:
    """The client's own timeout is for each read, so a reply that comes a byte at a time would never reach it."""
    seconds = seconds or REQUEST_TIMEOUT
    outcome = Future[T]()

    def work() -> None:
        try:
            outcome.set_result(send())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()  # An executor's thread would be waited for at exit.
    if not wait([outcome], seconds).done:
        raise TransientError(f"The service gave no whole answer in {seconds:g} s.", attempts=2)
    return outcome.result()
