"""What is known of one exporter's records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from flowsift.readers import cells
from flowsift.readers.block import Block

Memory = dict[str, NDArray[Any]]
"""What earlier flows left behind. Arrays are replaced, never changed, so a copy is a snapshot."""


@dataclass(frozen=True)
class Traffic:
    """The columns that derived features are computed from. "Sent" is by the flow's source."""

    time: str
    source: str
    destination: str
    destination_port: str
    duration: str
    sent_bytes: str
    received_bytes: str
    sent_packets: str
    received_packets: str
    # Seconds in one unit of `duration`.
    tick: float = 1.0


@dataclass(frozen=True)
class Exporter:
    name: str
    recognises: Callable[[Block], bool]
    # Drops what is no flow, and evens out the exporter's versions and formats.
    prepare: Callable[[Block, Memory], Block] = lambda block, _: block
    # Name to kind. Without this list, whatever is not context is a feature.
    features: Mapping[str, str] = field(default_factory=dict)
    # Name to reason, for context that the general rules would miss.
    context: Mapping[str, str] = field(default_factory=dict)
    traffic: Traffic | None = None
    # A column that is unique to each flow, in any file.
    id: str | None = None


def kinds(numbers: str, categories: str) -> dict[str, str]:
    return dict.fromkeys(numbers.split(), "number") | dict.fromkeys(categories.split(), "category")


def respell(column: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    text = cells.to_category(column)
    values = pa.array([spell(value) for value in text.values], pa.string())
    return values.take(pa.array(text.codes, mask=text.codes < 0))
