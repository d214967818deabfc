"""Carry bytes between connections, and end all of them together."""

import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakSet

CONNECT_TIMEOUT = 15
BUFFER_SIZE = 256 * 1024


class Connections:
    def __init__(self) -> None:
        self.are_ended = False
        self._sockets = WeakSet[socket.socket]()
        self._lock = threading.Lock()

    def add(self, connection: socket.socket) -> socket.socket:
        with self._lock:
            self._sockets.add(connection)
            if self.are_ended:
                shut_down(connection)
        return connection

    def open(self, addresses: Iterable[str], port: int) -> socket.socket:
        """To the first address that answers."""
        failure = OSError("it has no address")
        for address in addresses:
            try:
                connection = socket.create_connection((address, port), CONNECT_TIMEOUT)
            except OSError as error:
                failure = error
            else:
                connection.settimeout(None)
                return self.add(connection)
        raise failure

    def end_all(self) -> None:
        """The thread that uses each wakes, and closes it."""
        with self._lock:
            self.are_ended = True
            for connection in self._sockets:
                shut_down(connection)


def carry_both_ways(client: socket.socket, server: socket.socket) -> None:
    upload = threading.Thread(target=carry, args=(client, server), daemon=True)
    upload.start()
    carry(server, client)
    upload.join()


def carry(source: socket.socket, target: socket.socket) -> None:
    """Until the source has no more to send, which the target is then told."""
    buffer = memoryview(bytearray(BUFFER_SIZE))
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # The sender has decided what is worth a packet.
        while size := source.recv_into(buffer):
            target.sendall(buffer[:size])
    except OSError:
        shut_down(target)
    else:
        shut_down(target, socket.SHUT_WR)


def shut_down(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        connection.shutdown(how)
