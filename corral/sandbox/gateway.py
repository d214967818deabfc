"""One command's way to the hosts that the user has named. It runs in Corral's own process, outside the sandbox."""

import socket
import threading
import time
from contextlib import suppress

from corral.sandbox.hosts import Hosts
from corral.sandbox.plan import Address
from corral.sandbox.relay import Connections, carry_both_ways

MOST_CONNECTIONS = 256
"""At one time. Further ones wait."""


class Gateway:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._connections = Connections()
        self._room = threading.Semaphore(MOST_CONNECTIONS)
        # At the full level this only picks the port, on which the launcher then listens in the command's namespace.
        self._listener = socket.create_server(("127.0.0.1", 0)) if hosts.needs_a_proxy else None
        self.proxy: Address | None = self._listener.getsockname() if self._listener else None
        self.problems: dict[str, str | None] = {}
        """Messages about connections that failed, each with what --allow-host would have to name, if that is why."""

    @property
    def open_ports(self) -> list[Address]:
        return [*self._hosts.local_ports, self.proxy] if self.proxy else self._hosts.local_ports

    def start_proxy(self) -> None:
        """For a command that shares this machine's localhost."""
        if self._listener:
            self.serve(self._listener)

    def serve(self, listener: socket.socket) -> None:
        """It listens on one of `open_ports`."""
        threading.Thread(target=self._accept, args=(self._connections.add(listener),), daemon=True).start()

    def close(self) -> None:
        self._connections.end_all()
        if self._listener:
            self._listener.close()

    def _accept(self, listener: socket.socket) -> None:
        with listener:
            while not self._connections.are_ended:
                try:
                    client, _ = listener.accept()
                except OSError:  # There may be no descriptor to spare just now.
                    time.sleep(0.05)
                    continue
                self._connections.add(client)
                self._room.acquire()
                threading.Thread(target=self._pass_on, args=(client,), daemon=True).start()

    def _pass_on(self, client: socket.socket) -> None:
        try:
            with suppress(OSError), client:
                host, port, *_ = client.getsockname()
                if (host, port) == self.proxy:
                    from corral.sandbox.proxy import Proxy

                    Proxy(client, self._hosts, self._connections, self.problems).serve()
                    return
                # The command cannot tell which of localhost's addresses the server has, so each is tried.
                others = [address for address, its_port in self._hosts.local_ports if its_port == port]
                with self._connections.open(dict.fromkeys([host, *others]), port) as server:
                    carry_both_ways(client, server)
        finally:
            self._room.release()
