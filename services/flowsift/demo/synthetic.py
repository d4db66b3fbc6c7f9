"""Made-up flows for the demo. They resemble a small network's, and prove nothing about one."""

from dataclasses import dataclass

import numpy as np

from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn

FLOWS = 24_000
NUMBERS = ("duration", "bytes_out", "bytes_in", "packets_out", "packets_in", "dst_port")


@dataclass(frozen=True)
class Kind:
    """Sizes are medians of log-normal distributions."""

    label: str
    share: float
    protocol: str
    ports: tuple[int, ...]
    states: tuple[str, ...]
    seconds: float
    bytes_out: float
    bytes_in: float
    spread: float


KINDS = (
    Kind("benign", 0.44, "tcp", (443, 443, 80), ("closed",) * 8 + ("reset",), 2, 1_500, 4e4, 1.3),
    Kind("benign", 0.22, "udp", (53, 53, 123), ("closed",), 0.02, 70, 160, 0.5),
    Kind("benign", 0.05, "tcp", (22,), ("closed", "reset"), 90, 2e4, 6e4, 1.4),
    Kind("benign", 0.04, "tcp", (443, 445), ("closed",), 25, 4e5, 3e4, 1.0),
    Kind("benign", 0.03, "tcp", (443, 80, 445), ("unanswered", "refused"), 3, 180, 0, 0.4),
    Kind("scan", 0.10, "tcp", (22, 23, 80, 445, 3389), ("unanswered", "refused"), 0.01, 60, 0, 0.6),
    Kind("brute force", 0.06, "tcp", (22, 3389), ("closed", "reset"), 4, 1_800, 2_600, 0.35),
    Kind("exfiltration", 0.04, "tcp", (443, 8443), ("closed",), 240, 3e7, 2e4, 0.9),
    Kind("dns tunnel", 0.02, "udp", (53,), ("closed",), 0.2, 300, 380, 0.35),
)


def traffic(seed: int) -> tuple[FlowBatch, TextColumn]:
    """Flows and their classes. The addresses are from ranges set aside for documentation."""
    rng = np.random.default_rng(seed)
    kinds = [KINDS[at] for at in rng.choice(len(KINDS), FLOWS, p=[kind.share for kind in KINDS])]
    medians = np.array([(kind.seconds, kind.bytes_out, kind.bytes_in) for kind in kinds])
    sizes = medians * rng.lognormal(0, np.array([[kind.spread] for kind in kinds]), (FLOWS, 3))
    packets = np.ceil(sizes[:, 1:] / rng.uniform(300, 1_400, (FLOWS, 2)))
    ports = [kind.ports[rng.integers(len(kind.ports))] for kind in kinds]
    numbers = np.column_stack([sizes[:, 0].round(4), sizes[:, 1:].round(), packets, ports])
    categories = (
        TextColumn.of(kind.protocol for kind in kinds),
        TextColumn.of(kind.states[rng.integers(len(kind.states))] for kind in kinds),
    )
    times = np.datetime64("now") + np.arange(-FLOWS, 0).astype("timedelta64[s]")
    context = {
        "time": TextColumn.of(f"{time}Z" for time in times),
        "src_ip": TextColumn.of(f"192.0.2.{host}" for host in rng.integers(2, 60, FLOWS)),
        "src_port": TextColumn.of(map(str, rng.integers(32_768, 61_000, FLOWS))),
        "dst_ip": TextColumn.of(f"198.51.100.{host}" for host in rng.integers(1, 255, FLOWS)),
    }
    schema = Schema(NUMBERS, ("protocol", "state"))
    flows = FlowBatch(schema, numbers.astype(np.float32), categories, context)
    return flows, TextColumn.of(kind.label for kind in kinds)
