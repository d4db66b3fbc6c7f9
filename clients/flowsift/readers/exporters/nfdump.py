"""NetFlow and IPFIX as nfdump prints them. Every form gets the names of its classic CSV."""

import numpy as np
import pyarrow.compute as pc

from flowsift.readers import cells, roles
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Exporter, Memory, Traffic, kinds, respell

# The names in JSON, and in the CSV of newer versions.
_SPELLINGS = {
    "ts": "first t_first firstSeen",
    "te": "last t_last lastSeen",
    "td": "duration",
    "sa": "src4_addr src6_addr srcAddr",
    "da": "dst4_addr dst6_addr dstAddr",
    "sp": "src_port srcPort",
    "dp": "dst_port dstPort",
    "pr": "proto",
    "flg": "tcp_flags flags",
    "stos": "src_tos",
    "ipkt": "in_packets packets",
    "ibyt": "in_bytes bytes",
    "opkt": "out_packets",
    "obyt": "out_bytes",
    "ra": "ip4_router ip6_router",
}
_PROTOCOLS = {"1": "ICMP", "2": "IGMP", "6": "TCP", "17": "UDP", "47": "GRE", "50": "ESP"}
_PROTOCOLS |= {"51": "AH", "58": "ICMP6", "89": "OSPF", "112": "VRRP", "132": "SCTP"}


def _recognises(block: Block) -> bool:
    return (
        block.has("ts", "td", "sa", "da", "pr", "ipkt", "ibyt")
        or block.has("firstSeen", "srcAddr", "dstAddr", "packets", "bytes")
        or block.has("export_sysid", "in_packets", "in_bytes")
    )


def _prepare(block: Block, _: Memory) -> Block:
    columns = {}
    for name, others in _SPELLINGS.items():
        found = [block.column(other) for other in (name, *others.split()) if block.has(other)]
        if found:
            columns[name] = pc.coalesce(*map(cells.to_strings, found)) if found[1:] else found[0]
    # nfdump's own `label` is the name of a filter, and is "<none>" without one.
    labels = [name for name in block.columns if roles.likeliest_label([name])]
    if block.has("export_sysid") and labels == ["label"]:
        named = set(cells.to_category(block.column("label")).values) - {"<none>"}
        labels = labels if named else []
    original, block = block, block.with_columns(columns).select([*columns, *labels])
    if not block.has("td"):
        block = block.with_columns({"td": np.round(block.seconds("te") - block.seconds("ts"), 3)})
    # CSV packs ICMP's type and code into the port, and writes zeros where JSON has no key.
    icmp = 256 * original.numbers("icmp_type") + original.numbers("icmp_code")
    port = block.numbers("dp")
    return block.with_columns(
        {
            "dp": np.where(np.isnan(port), np.nan_to_num(icmp), port),
            "pr": respell(block.column("pr"), lambda text: _PROTOCOLS.get(text, text.upper())),
            "opkt": np.nan_to_num(block.numbers("opkt")),
            "obyt": np.nan_to_num(block.numbers("obyt")),
        }
    )


NFDUMP = Exporter(
    "nfdump",
    _recognises,
    _prepare,
    kinds(numbers="dp td stos ipkt ibyt opkt obyt", categories="pr flg"),
    {"ra": "an address"},
    Traffic("ts", "sa", "da", "dp", "td", "ibyt", "obyt", "ipkt", "opkt"),
)
