"""How unlike everything labelled a flow is: its distance to the nearest of a few prototypes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import types
from numpy.typing import NDArray

from flowsift.scoring.jit import given, kernel

Matrix = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Novelty:
    """`prototypes` is (columns, prototypes), in the space `(encoded - origin) * weights`.

    The distance counts up to five times as the model's own confidence falls, since a flow of a new
    kind tends to split the vote. One that then comes to `reach` scores 0.5.
    """

    origin: Matrix
    weights: Matrix
    prototypes: Matrix
    reach: float

    def score(self, columns: Matrix, probabilities: Matrix) -> Matrix:
        """Encoded (columns, flows) -> (flows,) in [0, 1]."""
        arrays = self.origin, self.weights, self.prototypes, self._norms
        scores: Matrix = _score(columns, probabilities, *arrays, self.reach)
        return scores

    def cost(self) -> float:
        """Microseconds a flow."""
        return 0.02 + 1e-5 * self.prototypes.size

    @cached_property
    def _norms(self) -> Matrix:
        return np.asarray(np.square(self.prototypes).sum(axis=0), np.float32)


_VECTOR, _MATRIX = given(types.float32, 1), given(types.float32, 2)


@kernel(_MATRIX, _MATRIX, _VECTOR, _VECTOR, _MATRIX, _VECTOR, types.float32, fastmath=True)
def _score(
    columns: Matrix,
    probabilities: Matrix,
    origin: Matrix,
    weights: Matrix,
    prototypes: Matrix,
    norms: Matrix,
    reach: float,
) -> Matrix:
    width, count = prototypes.shape
    scores = np.zeros(columns.shape[1], np.float32)
    if count == 0:
        return scores
    partial = np.empty(count, np.float32)
    bits = partial.view(np.int32)
    used = np.zeros(width + 4, np.int64)
    values = np.zeros(width + 4, np.float32)
    for flow in range(len(scores)):
        # One-hot columns and idle counters are mostly at the origin, and those cost nothing.
        size, own = 0, np.float32(0)
        for column in range(width):
            value = (columns[column, flow] - origin[column]) * weights[column]
            used[size], values[size] = column, np.float32(-2) * value
            own += value * value
            size += value != 0
        for at in range(size, size + 4):
            values[at] = 0
        for each in range(count):
            partial[each] = norms[each] + own
        for at in range(0, size, 4):
            a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
            i, j, k, m = used[at], used[at + 1], used[at + 2], used[at + 3]
            for each in range(count):
                partial[each] += (
                    a * prototypes[i, each]
                    + b * prototypes[j, each]
                    + c * prototypes[k, each]
                    + d * prototypes[m, each]
                )
        # Positive floats sort as their bits do, and a minimum of integers vectorises.
        least = bits[0]
        for each in range(count):
            least = min(least, bits[each])
        distance = np.sqrt(np.int32(max(least, 0)).view(np.float32))
        top = np.float32(0)
        for each in range(probabilities.shape[1]):
            top = max(top, probabilities[flow, each])
        distance *= 1 + 4 * np.sqrt(max(1 - top, 0))
        scores[flow] = distance / (distance + reach)
    return scores
