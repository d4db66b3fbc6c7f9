"""A batch's addresses, ports and times, whatever its exporter calls them."""

import math
from bisect import bisect_left, bisect_right
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.text import TextColumn
from flowsift.store.endpoints import address_key, address_range, roles_of

Mask = NDArray[np.bool_]
_LAST_SECOND = 2.0**33


class Columns:
    """Each is worked out when first needed, once for each distinct value."""

    def __init__(self, flows: FlowBatch) -> None:
        self.flows = flows
        self._names: dict[str, str] = roles_of((*flows.context, *flows.schema.names))
        self._sorted: dict[str, tuple[list[bytes], NDArray[np.intp]]] = {}

    def text(self, role: str) -> TextColumn:
        return self.flows.column(self._names.get(role, ""))

    def within(self, role: str, addresses: str) -> Mask:
        """Which flows' source or destination is this address, or in this CIDR range."""
        if role not in self._sorted:
            column = self.text(role).compact()
            keys, ranks = np.unique(column.map(address_key, b"", object), return_inverse=True)
            self._sorted[role] = (keys.tolist(), ranks)
        ordered, ranks = self._sorted[role]
        first, last = address_range(addresses)
        return (ranks >= bisect_left(ordered, first)) & (ranks < bisect_right(ordered, last))

    @cached_property
    def ports(self) -> NDArray[np.float64]:
        """The destination's. NaN where there is none."""
        return self.text("destination_port").compact().map(_number, math.nan, np.float64)

    @cached_property
    def seconds(self) -> NDArray[np.float64]:
        """Since 1970. NaN where the time is missing, or is neither that nor ISO 8601."""
        column = self.text("time").compact()
        try:
            distinct = np.array([*column.values, "nan"], np.float64)
        except ValueError:
            distinct = np.array([*map(seconds_of, column.values), math.nan])
        distinct = np.where(distinct > 1e11, distinct / 1e3, distinct)
        return np.where((distinct >= 0) & (distinct < _LAST_SECOND), distinct, np.nan)[column.codes]


def seconds_of(text: str) -> float:
    """A time without a zone is UTC."""
    with suppress(ValueError, OverflowError):
        if not text[4:5].isdigit():
            time = datetime.fromisoformat(text)
            return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return _number(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
