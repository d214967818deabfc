"""The HTTP proxy through which commands reach named hosts. It alone resolves names.

A connection carries one tunnel or one request, so that nothing can follow behind what has been allowed.
"""

import base64
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import h11

from corral.sandbox.hosts import Host, Hosts, as_flag_value, refusal_of
from corral.sandbox.relay import Relay, carry

OWN_HEADERS = (b"host", b"connection", b"keep-alive", b"upgrade", b"proxy-connection", b"proxy-authorization")
"""What the command says in these is not passed on."""


class Forbidden(Exception):
    """The user has not allowed this."""


@dataclass(frozen=True)
class Proxy:
    hosts: Hosts
    relay: Relay
    refused: dict[str, str]
    """It adds to this: see `Gateway.refused`."""

    def serve(self, client: socket.socket) -> None:
        incoming = h11.Connection(h11.SERVER)
        try:
            request = _next_event(incoming, client)
            if not isinstance(request, h11.Request):
                return None
            is_tunnel = request.method == b"CONNECT"
            url = urlsplit(("//" if is_tunnel else "") + request.target.decode())
            if not is_tunnel and url.scheme != "http":
                raise ValueError("only http:// can be asked for without CONNECT")
            host = Host.parse(url.netloc if url.port else f"{url.netloc}:80")
            upstream = _users_proxy("https" if is_tunnel else "http", host)
            server = self._connect(host, upstream)
        except Forbidden as refusal:
            return _fail(client, 403, str(refusal))
        except (ValueError, h11.ProtocolError):
            return _fail(client, 400, "Corral's proxy cannot read this request.")
        except OSError as error:
            return _fail(client, 502, f"Corral's proxy cannot reach {host}: {error}")

        with suppress(h11.ProtocolError), server:
            if is_tunnel:
                self._tunnel(client, incoming, server, host, upstream)
            else:
                _forward(client, incoming, request, server, url, upstream)
        return None

    def _connect(self, host: Host, upstream: SplitResult | None) -> socket.socket:
        (port,) = host.ports
        if not self.hosts.allow_name(host.name, port):
            raise self._refusal(host.name, port)
        try:
            resolved = [str(found[4][0]) for found in socket.getaddrinfo(host.name, port, type=socket.SOCK_STREAM)]
        except socket.gaierror:
            if not upstream:
                raise
            resolved = []  # Behind a proxy, often only that can resolve names.
        needed = {address: self.hosts.needed_for(host.name, address, port) for address in resolved}
        allowed = [address for address in resolved if not needed[address]]
        for address, name in needed.items():
            # The user's proxy could choose any of the addresses.
            if name and (upstream or not allowed):
                raise self._refusal(name, port, f"{host.name} leads to {address}, which is not a public address.")
        if not upstream:
            return self.relay.connect(allowed, port)
        if upstream.scheme != "http":
            raise OSError(f"the user's proxy is {upstream.scheme}://, and only http:// is supported")
        return self.relay.connect([str(upstream.hostname)], upstream.port or 80)

    def _refusal(self, name: str, port: int, reason: str | None = None) -> Forbidden:
        value = as_flag_value(name, port)
        self.refused[value] = refusal_of(value, reason)
        return Forbidden(self.refused[value])

    def _tunnel(
        self,
        client: socket.socket,
        incoming: h11.Connection,
        server: socket.socket,
        host: Host,
        upstream: SplitResult | None,
    ) -> None:
        outgoing = h11.Connection(h11.CLIENT)
        if upstream:
            target = str(host).encode()
            request = h11.Request(method="CONNECT", target=target, headers=[(b"Host", target), *_login(upstream)])
            server.sendall(outgoing.send(request) + outgoing.send(h11.EndOfMessage()))
            response = _next_event(outgoing, server)
            if outgoing.their_state is not h11.SWITCHED_PROTOCOL:
                return _fail(client, 502, f"The user's proxy answered {getattr(response, 'status_code', 'nothing')}.")
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + outgoing.trailing_data[0])
        server.sendall(incoming.trailing_data[0])
        return self.relay.join(client, server)


def _forward(
    client: socket.socket,
    incoming: h11.Connection,
    request: h11.Request,
    server: socket.socket,
    url: SplitResult,
    upstream: SplitResult | None,
) -> None:
    headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in OWN_HEADERS]
    headers += [(b"Host", url.netloc.encode()), (b"Connection", b"close")]
    target = request.target
    if upstream:
        headers += _login(upstream)
    else:
        target = b"/" + target[len(f"http://{url.netloc}") :].removeprefix(b"/")

    download = threading.Thread(target=carry, args=(server, client), daemon=True)
    download.start()
    outgoing = h11.Connection(h11.CLIENT)
    with suppress(OSError):  # A server may answer before it has read all.
        server.sendall(outgoing.send(h11.Request(method=request.method, target=target, headers=headers)))
        while incoming.their_state is h11.SEND_BODY:
            server.sendall(outgoing.send(_next_event(incoming, client)) or b"")
    download.join()


def _next_event(connection: h11.Connection, peer: socket.socket) -> h11.Event:
    event = connection.next_event()
    while not isinstance(event, h11.Event):
        connection.receive_data(peer.recv(1 << 16))
        event = connection.next_event()
    return event


def _users_proxy(scheme: str, host: Host) -> SplitResult | None:
    proxies = getproxies_environment()
    address = proxies.get(scheme) or proxies.get("all")
    if not address or host.local_addresses or proxy_bypass(str(host)):
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def _login(proxy: SplitResult) -> list[tuple[bytes, bytes]]:
    if not proxy.username:
        return []
    credentials = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(credentials))]


def _fail(client: socket.socket, status: int, reason: str) -> None:
    """Of a tunnel, most programs show only the first line."""
    line = " ".join(reason.split())
    client.sendall(f"HTTP/1.1 {status} {line}\r\nConnection: close\r\n\r\n{line}\n".encode("ascii", "replace"))
