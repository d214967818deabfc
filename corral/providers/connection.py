"""What every service needs of HTTP: the user's proxy and certificates, connections that last, and one deadline."""

import os
import re
import socket
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import httpx2

from corral.errors import ConfigurationError
from corral.providers.failures import TransientError

REQUEST_TIMEOUT = 600
"""Seconds. One long reply from a thinking model has been seen to take 273."""
IDLE_SECONDS = 30
PLAIN_LOCALHOST = re.compile(r"(?i)http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)")
PROXY_VARIABLE = re.compile(r"(?i)(https?|all)_proxy")
T = TypeVar("T")


def client_settings(url: str = "", tls: ssl.SSLContext | None = None) -> dict[str, Any]:
    return {
        **network_settings(url, tls),
        "follow_redirects": False,  # A redirect would take the key along.
        "limits": httpx2.Limits(keepalive_expiry=120),
        "event_hooks": {"request": [lambda request: request.extensions.update(trace=_keep_alive)]},
    }


def network_settings(url: str, tls: ssl.SSLContext | None = None) -> dict[str, Any]:
    """A client's arguments for the user's proxy and certificates. `tls` has those, if they are loaded already."""
    if PLAIN_LOCALHOST.match(url):
        return {"trust_env": False}  # A proxy must not see what is meant to stay on this machine.
    _prepare_proxy_variables()
    try:
        tls = tls or httpx2.create_ssl_context()
    except OSError as error:
        raise ConfigurationError(f"Cannot read SSL_CERT_FILE as a PEM file of certificates: {error}") from None
    if os.environ.get("SSL_CERT_FILE"):
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default, which many a company's authority fails.
    return {"verify": tls}


def _prepare_proxy_variables() -> None:
    """Desktops write socks:// for SOCKS5. httpx2 refuses that, and heeds NO_PROXY only for a proxy in a variable."""
    for name in filter(PROXY_VARIABLE.fullmatch, os.environ):
        address = os.environ[name].replace("socks://", "socks5://")
        if address and not _is_usable_proxy(address):
            raise ConfigurationError(f"{name} must look like http://HOST:PORT or socks5://HOST:PORT, and not SOCKS4.")
        os.environ[name] = address


def _is_usable_proxy(address: str) -> bool:
    with suppress(ValueError, httpx2.InvalidURL):  # Their messages may quote a password.
        url = httpx2.Proxy(address if "://" in address else f"http://{address}").url
        return bool(url.host) and (url.port or 0) < 2**16
    return False


def certificate_advice(error: BaseException | None) -> str:
    """What to do, if a certificate that is not trusted is behind this error."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return "If your company has a certificate authority of its own, set SSL_CERT_FILE to a PEM file that holds it."
    return certificate_advice(error.__cause__ or error.__context__) if error else ""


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
    if advice := certificate_advice(outcome.exception()):
        raise ConfigurationError(f"The service's certificate is not trusted: {outcome.exception()}\n{advice}")
    return outcome.result()
