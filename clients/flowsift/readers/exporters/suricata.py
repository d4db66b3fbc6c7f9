"""Suricata's EVE log: its flow events, each with the signature of an alert that came before."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowsift.readers import cells
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Exporter, Memory, Traffic, kinds
from flowsift.readers.spelling import spelling_key

REMEMBERED_ALERTS = 20_000
_FEATURES = kinds(
    numbers="dest_port duration flow.pkts_toserver flow.pkts_toclient"
    " flow.bytes_toserver flow.bytes_toclient icmp_type icmp_code",
    categories="proto app_proto flow.state tcp.tcp_flags_ts tcp.tcp_flags_tc tcp.state",
)
_TEXT = "event_type timestamp src_ip dest_ip flow.start flow.end flow.reason alert.signature"
_OPTIONAL = ("community_id", "in_iface", "host", "label")

# The keys that are read from each event.
FIELDS: dict[str, type] = {
    "flow_id": int,
    "src_port": int,
    "flow.alerted": bool,
    **dict.fromkeys([*_TEXT.split(), *_OPTIONAL], str),
    **{name: float if kind == "number" else str for name, kind in _FEATURES.items()},
}


def is_event(record: Mapping[str, Any]) -> bool:
    return "event_type" in record and ("flow_id" in record or "stats" in record)


def _prepare(block: Block, memory: Memory) -> Block:
    untyped = pc.indices_nonzero(block.column("event_type").is_null()).to_pylist()
    block.faults.update(dict.fromkeys(untyped, 'not an EVE event: it has no "event_type"'))
    block = block.sound()
    events = cells.to_category(block.column("event_type")).map(spelling_key, "", str)
    _remember_alerts(block.take(events == "alert"), memory)
    block = block.take(events == "flow")
    alerted = pa.array(memory["alert_flows"])
    signatures = pa.array(memory["alert_signatures"], pa.binary()).cast(pa.string())
    found = pc.index_in(pa.array(cells.to_hashes(block.column("flow_id"))), alerted)
    # `flow.age` is in whole seconds.
    duration = np.round(block.seconds("flow.end") - block.seconds("flow.start"), 6)
    block = block.with_columns(
        {
            "duration": duration,
            "alerted": block.column("flow.alerted"),
            "signature": signatures.take(found),
        }
    )
    dropped = {"event_type", "alert.signature", "flow.alerted", "timestamp"}
    dropped |= {name for name in _OPTIONAL if block.column(name).null_count == len(block)}
    return block.select(name for name in block.columns if name not in dropped)


def _remember_alerts(alerts: Block, memory: Memory) -> None:
    """Newest first, so that a flow shows its last alert."""
    signatures = cells.to_category(alerts.column("alert.signature"))
    for key, new in {
        "alert_flows": cells.to_hashes(alerts.column("flow_id")),
        "alert_signatures": signatures.map(lambda text: text[:200].encode(), b"", np.bytes_),
    }.items():
        memory[key] = np.concatenate([new[::-1], memory.get(key, new[:0])[:REMEMBERED_ALERTS]])


SURICATA = Exporter(
    "suricata",
    lambda block: block.has("event_type", "flow_id", "flow.pkts_toserver"),
    _prepare,
    _FEATURES,
    {
        "alerted": "Suricata's own opinion, which the model should not copy",
        "signature": "Suricata's own opinion, which the model should not copy",
        "flow.reason": "why Suricata wrote the flow when it did",
    },
    Traffic(
        "flow.start",
        "src_ip",
        "dest_ip",
        "dest_port",
        "duration",
        "flow.bytes_toserver",
        "flow.bytes_toclient",
        "flow.pkts_toserver",
        "flow.pkts_toclient",
    ),
    id="flow_id",
)
