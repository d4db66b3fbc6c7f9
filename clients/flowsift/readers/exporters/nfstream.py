"""NFStream's flows, from its CSV or from packets. Its settings decide which columns there are."""

import re

from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Exporter, Memory, Traffic

_OF_ONE_HOST = "requested_server_name client_fingerprint server_fingerprint user_agent content_type"


def _prepare(block: Block, _: Memory) -> Block:
    """The flow's own first and last times are context enough, without each direction's."""
    return block.select(n for n in block.columns if not re.match(r"(?i)\w{3}2\w{3}_\w+_seen_ms", n))


NFSTREAM = Exporter(
    "nfstream",
    lambda block: block.has("bidirectional_first_seen_ms", "src2dst_packets", "dst2src_bytes"),
    _prepare,
    context={
        "expiration_id": "why NFStream wrote the flow when it did",
        "vlan_id": "an id",
        "tunnel_id": "an id",
        **dict.fromkeys(_OF_ONE_HOST.split(), "names a host or its software"),
        **dict.fromkeys(["splt_direction", "splt_ps", "splt_piat_ms"], "a list"),
        **dict.fromkeys(["system_process_pid", "system_process_name"], "names a process"),
    },
    traffic=Traffic(
        "bidirectional_first_seen_ms",
        "src_ip",
        "dst_ip",
        "dst_port",
        "bidirectional_duration_ms",
        "src2dst_bytes",
        "dst2src_bytes",
        "src2dst_packets",
        "dst2src_packets",
        tick=0.001,
    ),
)
