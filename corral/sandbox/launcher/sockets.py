"""Sockets at the basic level, which has no network namespace.

The supervisor makes each IP socket, and ties it to the loopback device, so that no other machine is in reach. The
user's own servers are on that device too. So the supervisor also makes each connection, on a copy of the socket that
it has kept, and only to a server of the command's or a port that the user has named.
"""

from __future__ import annotations

import errno
import os
import resource
import socket
import struct
from contextlib import suppress
from functools import cached_property

from corral.sandbox.launcher import kernel, notes
from corral.sandbox.launcher.caller import Caller, as_int
from corral.sandbox.launcher.copies import Folders, opened, through

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from corral.sandbox.plan import Address, Plan, Supervision

MOST_IDLE = 10_000
"""Nobody tells the supervisor when a socket is closed unused, so the oldest copy makes way."""
PROTOCOLS = {socket.SOCK_STREAM: socket.IPPROTO_TCP, socket.SOCK_DGRAM: socket.IPPROTO_UDP}
WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
IPV4_IN_IPV6 = "::ffff:"
DIAG_REQUEST = struct.Struct("=IHH8x BB2xI 2s2x16s16xIq")
"""A netlink header (length, type, flags), then an inet_diag_req_v2 (family, protocol, states) and its socket's ID
(local port, local address, device, cookie)."""
DIAG_ANSWER = struct.Struct("=4xH78xI")
"""The type of the message, and the socket's inode."""


class Sockets:
    def __init__(self, plan: Plan, supervision: Supervision, is_read_only: Callable[[str], bool]) -> None:
        self._plan = plan
        self._is_read_only = is_read_only
        self._supervision = supervision
        self._writable = Folders(supervision.writable)
        self._own: set[int] = set()
        """The inodes of all the command's IP sockets."""
        self._idle: dict[int, socket.socket] = {}
        """The copies, by inode, until a socket listens or connects. Then the command must be able to close it."""

    def make(self, caller: Caller, family: int, kind: int, protocol: int) -> int:
        if not self._kernel_can_guard_localhost:
            raise OSError(errno.EPERM, "localhost is closed")
        plain_kind = socket.SocketKind(kind & kernel.SOCK_TYPE_MASK)
        if plain_kind not in PROTOCOLS or as_int(protocol) not in (0, PROTOCOLS[plain_kind]):
            raise OSError(errno.EPROTONOSUPPORT, "neither TCP nor UDP")
        new = _loopback_socket(as_int(family), as_int(kind))
        # UDP can get past the device, so sending is shut off. Gradle and others need a socket that only receives.
        if plain_kind == socket.SOCK_DGRAM:
            with suppress(OSError):  # This takes effect, and yet reports that the socket is not connected.
                new.shutdown(socket.SHUT_WR)
        inode = os.fstat(new.fileno()).st_ino
        self._own.add(inode)
        self._idle[inode] = new
        most_descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if len(self._idle) > min(MOST_IDLE, most_descriptors // 2):
            oldest = next(iter(self._idle))
            self._idle.pop(oldest).close()
            self._own.remove(oldest)
        return caller.give(os.dup(new.fileno()), kind)

    def bind(self, caller: Caller, descriptor: int, address: int, size: int) -> int | None:
        copy = self._idle.get(_inode(caller, descriptor))
        if copy is None:
            return None
        sockaddr = _read_sockaddr(caller, address, size)
        host, port = _parse(sockaddr)
        is_moved = _is_this_machines(host)
        if is_moved:
            host = "127.0.0.1"
        if port:
            # The command may have closed a socket that had this port, as one does to find a free port.
            for inode, other in list(self._idle.items()):
                if other is not copy and other.type == copy.type and other.getsockname()[1] == port:
                    self._idle.pop(inode).close()
            # With SO_REUSEPORT it could share the port of a server of the user's.
            if copy.type == socket.SOCK_STREAM and self._is_the_users(listener_at(host, port)):
                raise OSError(errno.EADDRINUSE, "the user's port")
        if is_moved:
            copy.bind(_spelled_for(copy, host, port))
            return 0
        return kernel.call("bind", copy.fileno(), sockaddr, len(sockaddr))

    def listen(self, caller: Caller, descriptor: int) -> None:
        copy = self._idle.pop(_inode(caller, descriptor), None)
        if copy is not None:
            copy.close()

    def connect(self, caller: Caller, descriptor: int, address: int, size: int) -> int | Callable[..., int] | None:
        sockaddr = _read_sockaddr(caller, address, size)
        if _family(sockaddr) == socket.AF_UNIX:
            return None if self._supervision.landlock_guards_unix else self._connect_unix(caller, descriptor, sockaddr)
        if self._plan.network:
            return None
        host, port = _parse(sockaddr)
        inode = _inode(caller, descriptor)
        if inode not in self._idle:
            raise OSError(errno.EISCONN if inode in self._own else errno.ENOBUFS, "there is no copy of it")
        copy = self._idle[inode]
        if _is_this_machines(host):
            host = "127.0.0.1"
        if copy.type != socket.SOCK_STREAM or not _is_loopback(host):
            raise OSError(errno.ENETUNREACH, "UDP, or another machine")
        self._refuse_unless_allowed(host, port)
        del self._idle[inode]

        def connect(caller: Caller) -> int:
            with copy:
                copy.connect(_spelled_for(copy, host, port))
            return 0

        return connect if os.get_blocking(copy.fileno()) else connect(caller)

    def _refuse_unless_allowed(self, host: str, port: int) -> None:
        listener = listener_at(host, port)
        if listener is None:
            raise OSError(errno.ECONNREFUSED, "nobody listens")
        if self._is_the_users(listener) and (host, port) not in self._plan.open_ports:
            notes.send(notes.REFUSED, f"localhost:{port}" if host in WILDCARDS.values() else f"{host}:{port}")
            raise OSError(errno.ECONNREFUSED, "the user's server")

    def _is_the_users(self, listener: int | None) -> bool:
        return listener is not None and listener not in self._own

    def _connect_unix(self, caller: Caller, descriptor: int, sockaddr: bytes) -> int:
        """Before ABI 9, Landlock does not guard unix sockets. The command gets one that is connected here."""
        given = os.fsdecode(sockaddr[2:].partition(b"\0")[0])
        real = os.path.realpath(caller.absolute(kernel.AT_FDCWD, given))
        if not given or real not in self._writable or self._is_read_only(real):
            raise OSError(errno.EACCES if given and os.path.exists(real) else errno.ENOENT, "outside")
        flags = caller.flags_of(descriptor)
        with opened(real) as target, socket.socket(socket.AF_UNIX) as ours:
            ours.settimeout(5)
            ours.connect(through(target))
            ours.setblocking(not flags & os.O_NONBLOCK)
            caller.give(ours.detach(), flags, as_number=as_int(descriptor))
        return 0

    @cached_property
    def _kernel_can_guard_localhost(self) -> bool:
        with suppress(OSError), _loopback_socket(socket.AF_INET, socket.SOCK_STREAM) as probe:
            probe.bind(("127.0.0.1", 0))
            probe.listen()
            if listener_at(*probe.getsockname()) == os.fstat(probe.fileno()).st_ino:
                return True
        notes.send(notes.TEXT, notes.LOCALHOST_IS_CLOSED)
        return False


def listener_at(host: str, port: int) -> int | None:
    """The inode of the socket that the kernel would hand a connection to this address."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    header = (DIAG_REQUEST.size, kernel.SOCK_DIAG_BY_FAMILY, kernel.NLM_F_REQUEST)
    which = (family, socket.IPPROTO_TCP, 1 << kernel.TCP_LISTEN)
    where = (port.to_bytes(2), socket.inet_pton(family, host), kernel.LOOPBACK_IFINDEX, kernel.INET_DIAG_NOCOOKIE)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, kernel.NETLINK_SOCK_DIAG) as netlink:
        netlink.send(DIAG_REQUEST.pack(*header, *which, *where))
        kind, inode = DIAG_ANSWER.unpack_from(netlink.recv(4096).ljust(DIAG_ANSWER.size))
    return int(inode) if kind == kernel.SOCK_DIAG_BY_FAMILY else None


def _loopback_socket(family: int, kind: int) -> socket.socket:
    """To untie it takes a capability that commands lack."""
    new = socket.socket(family, kind)
    new.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return new


def _is_loopback(host: str) -> bool:
    return host == "::1" or host.startswith("127.")


def _is_this_machines(host: str) -> bool:
    """Its IPv4 address on a network, to which its name leads in Docker. For a command that stands for localhost."""
    if ":" in host or _is_loopback(host):
        return False
    with suppress(OSError), socket.socket() as probe:
        probe.bind((host, 0))
        return True
    return False


def _spelled_for(copy: socket.socket, host: str, port: int) -> Address:
    is_ipv4_on_ipv6 = copy.family == socket.AF_INET6 and ":" not in host
    return (IPV4_IN_IPV6 + host if is_ipv4_on_ipv6 else host), port


def _inode(caller: Caller, descriptor: int) -> int:
    return os.stat(caller.descriptor(descriptor)).st_ino


def _read_sockaddr(caller: Caller, address: int, size: int) -> bytes:
    return caller.read(address, min(size & 0xFFFF, kernel.SOCKADDR_SIZE))


def _family(sockaddr: bytes) -> int:
    return int(struct.unpack_from("H", sockaddr)[0])


def _parse(sockaddr: bytes) -> Address:
    """Where a connection to this sockaddr leads, with one spelling for each place."""
    match _family(sockaddr):
        case socket.AF_INET:
            host = socket.inet_ntop(socket.AF_INET, sockaddr[4:8])
        case socket.AF_INET6:
            host = socket.inet_ntop(socket.AF_INET6, sockaddr[8:24])
        case _:
            raise OSError(errno.EAFNOSUPPORT, "not an IP address")
    if "." in host:
        host = host.removeprefix(IPV4_IN_IPV6)
    return WILDCARDS.get(host, host), int.from_bytes(sockaddr[2:4])
