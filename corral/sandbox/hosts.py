"""--allow-host: which names, addresses and ports commands may reach."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

from corral.sandbox.plan import Address

WEB_PORTS = (80, 443)
LOCALHOST = ("127.0.0.1", "::1")
HOST_AND_PORT = re.compile(r"(?P<wildcard>\*\.)?(?P<name>[^:]+|\[[\da-fA-F:.]+\])(:(?P<port>[0-9]{1,5}))?")
NAME = re.compile(r"([a-z\d_][a-z\d_-]*\.)*[a-z_][a-z\d_-]*")
"""Its last part does not start with a digit, because resolvers read 127.1 and 0x7f000001 as addresses."""


@dataclass(frozen=True)
class Host:
    name: str
    """In lower-case ASCII, or an IP address. With a leading `*.` it stands for every name below that."""
    ports: tuple[int, ...] = WEB_PORTS

    @classmethod
    def parse(cls, text: str) -> "Host":
        """Raises ValueError."""
        match = HOST_AND_PORT.fullmatch(text)
        ports = (int(match["port"]),) if match and match["port"] else WEB_PORTS
        if not match or ports[0] not in range(1, 65536):
            raise ValueError(text)
        if not match["wildcard"]:
            with suppress(ValueError):
                return cls(str(_address(match["name"].strip("[]"))), ports)
        name = match["name"].encode("idna").decode().lower().removesuffix(".")
        if not NAME.fullmatch(name):
            raise ValueError(text)
        return cls((match["wildcard"] or "") + name, ports)

    def __str__(self) -> str:
        """As the flag takes it."""
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.ports == WEB_PORTS else f"{name}:{self.ports[0]}"

    @property
    def local_addresses(self) -> Sequence[str]:
        """Empty, unless it is this machine's loopback device."""
        if self.name == "localhost":
            return LOCALHOST
        with suppress(ValueError):
            if ip_address(self.name).is_loopback:
                return [self.name]
        return []


@dataclass(frozen=True)
class Hosts:
    """All that the user has named."""

    named: Sequence[Host] = ()

    @property
    def local_ports(self) -> list[Address]:
        """These are open to any protocol."""
        return [(address, port) for host in self.named for address in host.local_addresses for port in host.ports]

    @property
    def needs_a_proxy(self) -> bool:
        return any(not host.local_addresses for host in self.named)

    def allows(self, name: str, port: int) -> bool:
        wildcards = (host for host in self.named if host.name.startswith("*.") and port in host.ports)
        return self._names_exactly(name, port) or any(name.endswith(host.name[1:]) for host in wildcards)

    def missing_grant(self, name: str, resolved: str, port: int) -> str | None:
        """What the user would have to name as well, before an allowed name may lead to this address."""
        address = _address(resolved)
        if self._names_exactly(str(address), port):
            return None
        if address.is_loopback or address.is_link_local or address.is_unspecified:
            return str(address)
        if not address.is_global and not self._names_exactly(name, port):
            return name
        return None

    def _names_exactly(self, name: str, port: int) -> bool:
        return any(name in (host.name, *host.local_addresses) and port in host.ports for host in self.named)


def as_flag_value(name: str, port: int) -> str:
    return str(Host(name, WEB_PORTS if port in WEB_PORTS else (port,)))


def refusal_of(value: str, reason: str | None = None) -> str:
    return f"{reason or f'Commands may not reach {value}.'} The user can allow it with --allow-host {value}."


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address
