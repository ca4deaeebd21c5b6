"""Where the station listens, and the names by which browsers may call it."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

lazy import psutil

from tonguereport.common.errors import UsageError
from tonguereport.records import Note

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Address:
    """The first of `names` is the one to give to people, and to put in QR codes."""

    host: str
    port: int
    names: tuple[str, ...]
    tls: bool

    @classmethod
    def of(cls, host: str, port: int, names: Iterable[str] = (), own_certificate: bool = False) -> Address:
        """Whatever other computers can reach speaks TLS."""
        host = host.strip("[]").lower()
        given = [name.lower() for name in names]
        if is_loopback(host):
            known = [host, *given, *_LOOPBACK_NAMES]
        elif (number := as_number(host)) and number.is_unspecified:
            known = [*given, *_interfaces(), *re.findall(r"^[\w-]+", socket.gethostname().lower()), *_LOOPBACK_NAMES]
        else:
            known = [*given, host]
        return cls(host, port, tuple(dict.fromkeys(map(_as_sent, known))), own_certificate or not is_loopback(host))

    @property
    def reaches_phones(self) -> bool:
        return not is_loopback(self.host)

    def url(self, name: str | None = None) -> str:
        name = name or self.names[0]
        return f"{'https' if self.tls else 'http'}://{f'[{name}]' if ':' in name else name}:{self.port}"


def as_number(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def is_loopback(name: str) -> bool:
    return number.is_loopback if (number := as_number(name)) else name == "localhost"


def _as_sent(name: str) -> str:
    """As a browser spells the name in its Host header."""
    with suppress(UnicodeError):
        if as_number(name) or re.fullmatch(r"[\w.-]+", name):
            return name.encode("idna").decode()
    raise UsageError(Note("error.host_name", {"name": name}))


def _interfaces() -> list[str]:
    """This computer's addresses. The range of most small routers comes first, ahead of virtual adapters."""
    entries = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
    numbers = (ip_address(entry.address) for entry in entries if entry.family == socket.AF_INET)
    usable = [str(number) for number in numbers if not (number.is_loopback or number.is_link_local)]
    return sorted(usable, key=lambda number: not number.startswith("192.168."))
