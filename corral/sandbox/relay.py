"""Carry bytes between connections, and end all of them together."""

import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakSet

CONNECT_TIMEOUT = 15
BUFFER_SIZE = 256 * 1024


class Relay:
    def __init__(self) -> None:
        self._sockets = WeakSet[socket.socket]()
        self._lock = threading.Lock()
        self._is_closed = False

    def keep(self, connection: socket.socket) -> socket.socket:
        """It will end at `close`."""
        with self._lock:
            if self._is_closed:
                _end(connection, socket.SHUT_RDWR)
            self._sockets.add(connection)
        return connection

    def connect(self, addresses: Sequence[str], port: int) -> socket.socket:
        """To the first address that answers."""
        try:
            connection = socket.create_connection((addresses[0], port), CONNECT_TIMEOUT)
        except OSError:
            if len(addresses) == 1:
                raise
            return self.connect(addresses[1:], port)
        connection.settimeout(None)
        return self.keep(connection)

    def join(self, client: socket.socket, server: socket.socket) -> None:
        """Carry both directions, until both have ended."""
        upload = threading.Thread(target=carry, args=(client, server), daemon=True)
        upload.start()
        carry(server, client)
        upload.join()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for connection in self._sockets:
                _end(connection, socket.SHUT_RDWR)  # The thread that uses it wakes, and closes it.


def carry(source: socket.socket, target: socket.socket) -> None:
    """Until the source has no more to send, which the target is then told."""
    buffer = memoryview(bytearray(BUFFER_SIZE))
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # The sender has decided what is worth a packet.
        while size := source.recv_into(buffer):
            target.sendall(buffer[:size])
    except OSError:
        _end(target, socket.SHUT_RDWR)
    else:
        _end(target, socket.SHUT_WR)


def _end(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)
