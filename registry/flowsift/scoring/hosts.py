"""Who sent a group of flows, as 64 bits: the sketches of two groups merge by OR."""

from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.readers.roles import context_roles

_BITS = np.left_shift(1, np.arange(64, dtype=np.int64))
_UNKNOWN = np.empty(0, np.int64)
_roles = lru_cache(maxsize=64)(context_roles)


def host_bits(flows: FlowBatch) -> NDArray[np.int64]:
    """One bit for each flow, by its source. Empty for flows without one."""
    if not flows.context or (name := _roles(tuple(flows.context)).get("source")) is None:
        return _UNKNOWN
    column = flows.context[name]
    table = np.zeros(len(column.values) + 1, np.int64)
    table[:-1] = _BITS[np.fromiter(map(crc32, map(str.encode, column.values)), np.int64) & 63]
    return table[column.codes]


def at_least(sketches: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Hosts can share a bit, so this is exact for a few, and never more than 64."""
    return np.bitwise_count(sketches.view(np.uint64))
