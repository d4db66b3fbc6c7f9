"""Flows to the finite numbers that learners take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import types
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.scoring.jit import given, kernel

Matrix = NDArray[np.float32]
Indices = NDArray[np.int32]

_LARGEST = np.float32(1e30)
_MISSING_LOG = np.float32(-1)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Columns are the numbers, then one for each known category value, then the ratios.

    With `units`, a number becomes sign(x) log2(1 + |x| / unit), and a ratio is the difference of
    the two such columns that a row of `pairs` names. Without, NaN and infinity become 0, as in the
    papers. Each category ends with a column for the values that its vocabulary lacks.
    """

    numbers: int
    units: Matrix
    vocabularies: tuple[tuple[str, ...], ...]
    pairs: Indices

    @cached_property
    def plain_width(self) -> int:
        """The columns before the ratios."""
        return self.numbers + sum(len(words) + 1 for words in self.vocabularies)

    @property
    def width(self) -> int:
        return self.plain_width + len(self.pairs)

    def encode(self, flows: FlowBatch) -> Matrix:
        """(columns, flows): its transpose is the column-major matrix that the engine likes."""
        hot = np.empty((len(self._columns), len(flows)), np.int32)
        for at, (known, other) in enumerate(self._columns):
            text = flows.categories[at]
            table = [known.get(value, other) for value in text.values]
            table.append(-1)
            hot[at] = np.array(table, np.int32)[text.codes]
        numbers = np.ascontiguousarray(flows.numbers.T)
        columns: Matrix = _encode(numbers, self.units, hot, self.pairs, self.plain_width)
        return columns

    def cost(self) -> float:
        """Microseconds a flow."""
        return 0.0005 * self.numbers + 0.0001 * self.width + 0.005 * len(self.vocabularies)

    @cached_property
    def _columns(self) -> list[tuple[dict[str, int], int]]:
        columns, start = [], self.numbers
        for words in self.vocabularies:
            columns.append(
                ({word: start + at for at, word in enumerate(words)}, start + len(words))
            )
            start += len(words) + 1
        return columns


@kernel(inline="always")
def _log2(value: np.float32) -> np.float32:
    """Within 0.001 for values from 1 up, and unlike the C library's it vectorises."""
    bits = np.float32(value).view(np.int32)
    part = np.float32(bits & 0x7FFFFF) * np.float32(2**-23)
    bend = part * (np.float32(1) - part) * (np.float32(0.4228) - np.float32(0.1565) * part)
    return np.float32(np.float32((bits >> 23) - 127) + part + bend)


@kernel(
    given(types.float32, 2),
    given(types.float32, 1),
    given(types.int32, 2),
    given(types.int32, 2),
    types.int64,
)
def _encode(numbers: Matrix, units: Matrix, hot: Indices, pairs: Indices, plain: int) -> Matrix:
    flows = numbers.shape[1]
    columns = np.empty((plain + len(pairs), flows), np.float32)
    for column in range(len(numbers)):
        if len(units):
            factor = np.float32(1) / units[column]
            for flow in range(flows):
                value = numbers[column, flow]
                size = _log2(np.float32(1) + min(abs(value) * factor, _LARGEST))
                signed = -size if value < 0 else size
                columns[column, flow] = signed if value == value else _MISSING_LOG
        else:
            for flow in range(flows):
                value = numbers[column, flow]
                columns[column, flow] = value if abs(value) <= _LARGEST else np.float32(0)
    columns[len(numbers) : plain] = 0
    for category in range(len(hot)):
        for flow in range(flows):
            if hot[category, flow] >= 0:
                columns[hot[category, flow], flow] = 1
    for pair in range(len(pairs)):
        over, under, ratio = columns[pairs[pair, 0]], columns[pairs[pair, 1]], columns[plain + pair]
        for flow in range(flows):
            ratio[flow] = over[flow] - under[flow]
    return columns
