"""What both providers need of HTTP: connections that last, one deadline for a request, and replies that can go back."""

import json
import queue
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import httpx2

from corral.engine.messages import Call
from corral.engine.model import Flaw, Reply
from corral.providers.retry import TransientError

REQUEST_TIMEOUT = 600
"""Seconds. One long reply from a thinking model has been seen to take 273."""
IDLE_SECONDS = 30
DEEPEST = 100
T = TypeVar("T")


def client_settings() -> dict[str, Any]:
    return {
        "follow_redirects": False,  # A redirect would take the key along.
        "limits": httpx2.Limits(keepalive_expiry=120),
        "event_hooks": {"request": [lambda request: request.extensions.update(trace=_keep_alive)]},
    }


def _keep_alive(event: str, details: dict[str, Any]) -> None:
    """A router drops a connection that is silent for minutes, as one is while a model thinks."""
    if event.endswith("connect_tcp.complete") and (connected := details["return_value"].get_extra_info("socket")):
        with suppress(OSError):
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # Each system has some of them.
                if hasattr(socket, name):
                    connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), IDLE_SECONDS)


def within_deadline(send: Callable[[], T], seconds: float | None = None) -> T:
    """The client's own timeout is for each read, so a reply that drips would never reach it."""
    outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()

    def work() -> None:
        try:
            outcome.put((send(), None))
        except BaseException as error:
            outcome.put((None, error))

    threading.Thread(target=work, daemon=True).start()
    try:
        value: T
        value, error = outcome.get(timeout=seconds or REQUEST_TIMEOUT)
    except queue.Empty:
        raise TransientError(
            f"The service gave no whole answer in {seconds or REQUEST_TIMEOUT:g} s.", attempts=2
        ) from None
    if error:
        raise error
    return value


def sendable(reply: Reply) -> Reply:
    """A reply that could not be stored or sent back is malformed, or it would spoil every later request."""
    held = [reply.message.provider_details, *(call.args for call in reply.message.calls)]
    with suppress(RecursionError, UnicodeEncodeError, ValueError):
        json.dumps([held, [(c.name, c.id) for c in reply.message.calls]], ensure_ascii=False, allow_nan=False).encode()
        if _depth(held) < DEEPEST:
            return reply
    parts = tuple(part for part in reply.message.parts if not isinstance(part, Call))
    flaw = reply.flaw or (Flaw.MALFORMED if reply.message.calls else None)
    return replace(reply, flaw=flaw, message=replace(reply.message, parts=parts, provider_details={}))


def _depth(value: object) -> int:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inside), default=0)
