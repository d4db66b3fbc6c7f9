"""Zeek's conn log."""

import pyarrow.compute as pc

from flowsift.readers import cells
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Exporter, Memory, Traffic, kinds, respell


def _prepare(block: Block, _: Memory) -> Block:
    if block.origin.format != "tsv":
        # A log that was converted to another format keeps its dashes.
        words = (name for name in ("service", "history") if block.has(name))
        block = block.with_columns(
            {name: respell(block.column(name), lambda text: text.strip("-")) for name in words}
        )
    if block.origin.sparse and block.column("conn_state").null_count:
        others = pc.and_(*(block.column(name).is_null() for name in ("conn_state", "orig_pkts")))
        for row in pc.indices_nonzero(others).to_pylist():
            block.faults[row] = "not a record of Zeek's conn log"
    if block.has("label", "detailed-label"):
        # IoT-23 gives benign flows no detail.
        labels = (cells.to_strings(block.column(name)) for name in ("detailed-label", "label"))
        block = block.with_columns({"detailed-label": pc.coalesce(*labels)})
    return block


ZEEK = Exporter(
    "zeek",
    lambda block: block.has("ts", "id.orig_h", "id.resp_h", "conn_state"),
    _prepare,
    kinds(
        numbers="id.resp_p duration orig_bytes resp_bytes missed_bytes"
        " orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes",
        categories="proto service conn_state history",
    ),
    {
        "local_orig": "depends on the sensor's settings",
        "local_resp": "depends on the sensor's settings",
        "tunnel_parents": "ids of other flows",
        "ip_proto": "only Zeek 7.1 and later write it",
    },
    Traffic(
        "ts",
        "id.orig_h",
        "id.resp_h",
        "id.resp_p",
        "duration",
        "orig_ip_bytes",
        "resp_ip_bytes",
        "orig_pkts",
        "resp_pkts",
    ),
    id="uid",
)
