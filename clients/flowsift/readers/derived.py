"""Features computed from an exporter's own: rates, ratios, and counts over a window."""

from collections.abc import Collection

import numpy as np

from flowsift.readers import cells, window
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Memory, Traffic

# Raise it whenever a value would change, so that older models refuse the new flows.
VERSION = 1
RATIOS = (
    "bytes_per_second",
    "packets_per_second",
    "sent_bytes_per_packet",
    "received_bytes_per_packet",
    "sent_share_of_bytes",
    "sent_share_of_packets",
)
NAMES = RATIOS + window.NAMES


def feature_set(features: Collection[str]) -> str:
    return f"v{VERSION}" + f"+window{window.SECONDS}s" * _needs_window(features)


def derive(
    block: Block, traffic: Traffic, features: Collection[str], memory: Memory
) -> tuple[Block, dict[str, cells.Floats]]:
    """The block without its faulty rows, which must not be counted, and its derived features."""
    windowed = _needs_window(features)
    names = [traffic.sent_bytes, traffic.received_bytes, traffic.sent_packets]
    names += [traffic.received_packets, traffic.duration, traffic.destination_port]
    sent, received, out, back, duration, port = map(block.numbers, names)
    seconds = block.seconds(traffic.time) if windowed else None
    if block.faults:
        return derive(block.sound(), traffic, features, memory)
    duration = duration * traffic.tick
    with np.errstate(all="ignore"):
        ratios = [
            _ratio(sent + received, duration),
            _ratio(out + back, duration),
            _ratio(sent, out),
            _ratio(received, back),
            _ratio(sent, sent + received),
            _ratio(out, out + back),
        ]
    found = dict(zip(RATIOS, ratios, strict=True))
    if seconds is not None:
        source = cells.to_hashes(block.column(traffic.source))
        destination = cells.to_hashes(block.column(traffic.destination))
        found |= window.count(memory, seconds, source, destination, port, back == 0)
    return block, found


def _needs_window(features: Collection[str]) -> bool:
    return any(name in features for name in window.NAMES)


def _ratio(part: cells.Floats, whole: cells.Floats) -> cells.Floats:
    return np.where(whole > 0, part / whole, np.nan)
