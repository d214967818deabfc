"""The HTTP proxy through which commands reach named hosts. It alone resolves names.

A connection carries one tunnel or one request, so that nothing can follow behind what has been allowed.
"""

import base64
import socket
import threading
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import h11

from corral.sandbox.hosts import Host, Hosts, as_flag_value, refusal_of
from corral.sandbox.relay import Connections, carry, carry_both_ways, shut_down

OWN_HEADERS = (b"host", b"connection", b"keep-alive", b"upgrade", b"proxy-connection", b"proxy-authorization")
"""What the command says in these is not passed on."""


class Forbidden(Exception):
    """The user has not allowed this."""


class Proxy:
    """For one connection of the command's."""

    def __init__(
        self, client: socket.socket, hosts: Hosts, connections: Connections, problems: dict[str, str | None]
    ) -> None:
        """It adds to `problems`, which are the gateway's."""
        self._client = client
        self._hosts = hosts
        self._connections = connections
        self._problems = problems
        self._incoming = h11.Connection(h11.SERVER)
        self._outgoing = h11.Connection(h11.CLIENT)
        self._users_proxy: SplitResult | None = None

    def serve(self) -> None:
        try:
            request = _next_event(self._incoming, self._client)
            if not isinstance(request, h11.Request):
                return
            is_tunnel = request.method == b"CONNECT"
            url = urlsplit(("//" if is_tunnel else "") + request.target.decode())
            if not is_tunnel and url.scheme != "http":
                raise ValueError("only http:// can be asked for without CONNECT")
            host = Host.parse(url.netloc if url.port else f"{url.netloc}:80")
        except (ValueError, h11.ProtocolError):
            self._fail(400, "Corral's proxy cannot read this request.")
            return

        try:
            self._users_proxy = _users_proxy_for(host, "https" if is_tunnel else "http")
            with self._connect(host) as server:
                if is_tunnel:
                    self._tunnel(server, host)
                else:
                    self._forward(server, request, url.netloc)
        except Forbidden as refusal:
            self._fail(403, str(refusal))
        except ValueError:  # Its own words could quote the password.
            self._fail(502, "The address of the user's proxy is malformed.")
        except (OSError, h11.ProtocolError) as error:
            route = " through the user's proxy" if self._users_proxy else ""
            self._fail(502, f"Corral's proxy cannot reach {host}{route}: {error}")

    def _connect(self, host: Host) -> socket.socket:
        (port,) = host.ports
        upstream = self._users_proxy
        if not self._hosts.allows(host.name, port):
            raise self._refusal(host.name, port)
        try:
            resolved = [str(found[4][0]) for found in socket.getaddrinfo(host.name, port, type=socket.SOCK_STREAM)]
        except socket.gaierror:
            if not upstream:
                raise
            resolved = []  # Behind a proxy, often only that can resolve names.
        missing_grants = {address: self._hosts.missing_grant(host.name, address, port) for address in resolved}
        allowed = [address for address in resolved if not missing_grants[address]]
        for address, name in missing_grants.items():
            # The user's proxy could choose any of the addresses.
            if name and (upstream or not allowed):
                raise self._refusal(name, port, f"{host.name} leads to {address}, which is not a public address.")
        if not upstream:
            return self._connections.open(allowed, port)
        if upstream.scheme != "http":
            raise OSError(f"the user's proxy is {upstream.scheme}://, and only http:// is supported")
        return self._connections.open([str(upstream.hostname)], upstream.port or 80)

    def _refusal(self, name: str, port: int, reason: str | None = None) -> Forbidden:
        value = as_flag_value(name, port)
        message = refusal_of(value, reason)
        self._problems[message] = value
        return Forbidden(message)

    def _tunnel(self, server: socket.socket, host: Host) -> None:
        outgoing = self._outgoing
        if self._users_proxy:
            target = str(host).encode()
            headers = [(b"Host", target), *_login(self._users_proxy)]
            server.sendall(outgoing.send(h11.Request(method="CONNECT", target=target, headers=headers)))
            server.sendall(outgoing.send(h11.EndOfMessage()))
            response = _next_event(outgoing, server)
            if outgoing.their_state is not h11.SWITCHED_PROTOCOL:
                raise OSError(f"the user's proxy answered {getattr(response, 'status_code', 'nothing')}")
        self._client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + outgoing.trailing_data[0])
        server.sendall(self._incoming.trailing_data[0])
        carry_both_ways(self._client, server)

    def _forward(self, server: socket.socket, request: h11.Request, authority: str) -> None:
        headers = [(name, value) for name, value in request.headers.raw_items() if name.lower() not in OWN_HEADERS]
        headers += [(b"Host", authority.encode()), (b"Connection", b"close")]
        target = request.target
        if self._users_proxy:
            headers += _login(self._users_proxy)
        else:
            target = b"/" + target[len(f"http://{authority}") :].removeprefix(b"/")
        server.sendall(self._outgoing.send(h11.Request(method=request.method, target=target, headers=headers)))

        download = threading.Thread(target=carry, args=(server, self._client), daemon=True)
        download.start()
        try:
            while self._incoming.their_state is h11.SEND_BODY:
                server.sendall(self._outgoing.send(_next_event(self._incoming, self._client)) or b"")
            while self._client.recv(1 << 16):  # Any further request is dropped.
                pass
            shut_down(server)
        except (OSError, h11.ProtocolError):  # The client has given up, or the server has answered early.
            shut_down(server, socket.SHUT_WR)
        download.join()

    def _fail(self, status: int, reason: str) -> None:
        """The reason goes in the status line too, because for CONNECT most programs show only that."""
        line = " ".join(reason.split())
        self._problems.setdefault(line, None)
        response = f"HTTP/1.1 {status} {line}\r\nConnection: close\r\n\r\n{line}\n"
        self._client.sendall(response.encode("ascii", "replace"))


def _next_event(connection: h11.Connection, peer: socket.socket) -> h11.Event:
    event = connection.next_event()
    while not isinstance(event, h11.Event):
        connection.receive_data(peer.recv(1 << 16))
        event = connection.next_event()
    return event


def _users_proxy_for(host: Host, scheme: str) -> SplitResult | None:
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
