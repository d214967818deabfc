"""One command's way to the hosts that the user has named. It runs in Corral's own process, outside the sandbox."""

import socket
import threading
from contextlib import suppress

from corral.sandbox.hosts import Hosts
from corral.sandbox.plan import Address
from corral.sandbox.relay import Relay

MOST_CONNECTIONS = 256
"""At one time, for each port. Further ones wait."""


class Gateway:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._relay = Relay()
        self._proxy_listener = self._relay.keep(socket.create_server(("127.0.0.1", 0))) if hosts.need_a_proxy else None
        self.proxy: Address | None = self._proxy_listener.getsockname() if self._proxy_listener else None
        self.refused: dict[str, str] = {}
        """By what --allow-host would have to name, why a connection was refused."""

    @property
    def open_ports(self) -> list[Address]:
        return [*self._hosts.local_ports, self.proxy] if self.proxy else self._hosts.local_ports

    def serve_on_this_machine(self) -> None:
        """For a command that has no localhost of its own."""
        if self._proxy_listener:
            self.serve(self._proxy_listener)

    def serve(self, listener: socket.socket) -> None:
        """It listens on one of `open_ports`, perhaps in the command's own network namespace."""
        threading.Thread(target=self._accept, args=(self._relay.keep(listener),), daemon=True).start()

    def close(self) -> None:
        self._relay.close()
        if self._proxy_listener:
            self._proxy_listener.close()

    def _accept(self, listener: socket.socket) -> None:
        room = threading.Semaphore(MOST_CONNECTIONS)
        with suppress(OSError), listener:
            while room.acquire():
                client, _ = listener.accept()
                threading.Thread(target=self._pass_on, args=(self._relay.keep(client), room), daemon=True).start()

    def _pass_on(self, client: socket.socket, room: threading.Semaphore) -> None:
        with suppress(OSError), client:
            host, port, *_ = client.getsockname()
            if (host, port) == self.proxy:
                from corral.sandbox.proxy import Proxy

                Proxy(self._hosts, self._relay, self.refused).serve(client)
            else:
                # The command cannot tell which of localhost's addresses the server has, so each is tried.
                others = [address for address, its_port in self._hosts.local_ports if its_port == port]
                with self._relay.connect([host, *others], port) as server:
                    self._relay.join(client, server)
        room.release()
