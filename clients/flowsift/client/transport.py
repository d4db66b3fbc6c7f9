"""Whether a connection uses TLS, and with which files."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from flowsift.flows.errors import BadInput


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca`, public authorities are trusted. The others are for mutual TLS."""

    ca: str | None = None
    cert: str | None = None
    key: str | None = None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def with_scheme(address: str, plain: str, tls: Tls) -> str:
    """A token leaves the machine in the clear only if the address says so, with `plain://`."""
    scheme, _, rest = address.strip().rpartition("://")
    try:
        parts = urlsplit(f"//{rest}")
        sound = parts.hostname and parts.port != 0 and scheme in ("", plain, f"{plain}s")
    except ValueError:
        sound = False
    if not sound:
        raise BadInput(f'"{address}" is not HOST:PORT, {plain}://HOST:PORT or {plain}s://HOST:PORT')
    is_local = is_loopback(parts.hostname or "") and tls == Tls()
    return f"{scheme or (plain if is_local else f'{plain}s')}://{rest}"
