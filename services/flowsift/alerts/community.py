"""Community ID, the hash by which Zeek, Suricata and SIEMs name one flow alike."""

from functools import lru_cache

import communityid

from flowsift.alerts.columns import Columns

PROTOCOLS = {"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "ah": 51}
PROTOCOLS |= {"ipv6-icmp": 58, "icmp6": 58, "icmpv6": 58, "ospf": 89, "vrrp": 112, "sctp": 132}
_ICMP, _WITH_PORTS = (1, 58), (1, 6, 17, 58, 132)
_ROLES = ("protocol", "source", "destination", "source_port", "destination_port")
_HASH = communityid.CommunityID()


def community_ids(columns: Columns) -> list[str | None]:
    """The sensor's own where it logged one, since it may use a seed. None without a 5-tuple."""
    flows = columns.flows
    parts = [columns.text(role).tolist() for role in _ROLES]
    parts += [flows.column(name).tolist() for name in ("icmp_type", "icmp_code")]
    packed = flows.schema.exporter == "nfdump"
    return [
        logged or _community_id(packed, *values)
        for logged, *values in zip(flows.column("community_id").tolist(), *parts, strict=True)
    ]


def protocol_number(protocol: str | None, source: str | None) -> int | None:
    name = (protocol or "").lower()
    number = int(name) if name.isdecimal() and len(name) <= 3 else PROTOCOLS.get(name)
    # Zeek calls ICMPv6 "icmp" too.
    return 58 if number == 1 and ":" in (source or "") else number


@lru_cache(maxsize=4_096)
def _community_id(
    packed: bool,
    protocol: str | None,
    source: str | None,
    destination: str | None,
    source_port: str | None,
    destination_port: str | None,
    icmp_type: str | None,
    icmp_code: str | None,
) -> str | None:
    number = protocol_number(protocol, source)
    ports: tuple[int, ...] = ()
    try:
        if number in _ICMP and icmp_type and icmp_code:
            ports = int(icmp_type), int(icmp_code)
        elif number in _ICMP and packed:
            ports = divmod(int(destination_port or ""), 256)
        elif number in _WITH_PORTS:
            ports = int(source_port or ""), int(destination_port or "")
        if number is None or number > 255:
            return None
        return str(_HASH.calc(communityid.FlowTuple(number, source, destination, *ports)))
    except ValueError, communityid.Error:
        return None
