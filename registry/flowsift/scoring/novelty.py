"""How unlike everything labelled a flow is: its distance to the nearest of a few prototypes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import types
from numpy.typing import NDArray

from flowsift.engine.kernels import product
from flowsift.engine.kernels.vectors import TILE, pointer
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
        arrays = self.origin, self.weights, self._packed, self.prototypes.shape[1]
        scores: Matrix = _score(columns, probabilities, *arrays, self.reach)
        return scores

    def cost(self) -> float:
        """Microseconds a flow."""
        return 0.01 + 1e-5 * self.prototypes.size

    @cached_property
    def _packed(self) -> Matrix:
        """A layer that gives each prototype's squared distance, less the flow's own square."""
        if not self.prototypes.size:
            return np.empty(0, np.float32)
        layer = np.vstack([-2 * self.prototypes, np.square(self.prototypes).sum(axis=0)])
        return product.pack([layer], np.float32)


_VECTOR, _MATRIX = given(types.float32, 1), given(types.float32, 2)
_LANES = product.padded(1, np.float32)


@kernel(fastmath=True)
def _squares(
    columns: Matrix, start: int, origin: Matrix, weights: Matrix, packed: Matrix, count: int,
    points: Matrix, products: Matrix, out: Matrix,
) -> None:  # fmt: skip
    """The squared distance to the nearest prototype, for a tile of flows from `start`."""
    flows, width, stride = len(out), len(origin), products.shape[1]
    for column in range(width):
        values, scaled = columns[column, start : start + flows], points[column]
        for flow in range(flows):
            scaled[flow] = value = (values[flow] - origin[column]) * weights[column]
            out[flow] += value * value
    product.multiply(
        pointer(points), 0, 1, points.shape[1], flows, width, pointer(packed), 0, stride, _LANES,
        -np.inf, pointer(products), stride,
    )  # fmt: skip
    for flow in range(flows):
        # Positive floats sort as their bits do, and a minimum of integers vectorises.
        least, own, row = np.int32(0x7F800000), out[flow], products[flow]
        for each in range(count):
            bits = np.float32(row[each] + own).view(np.int32)
            least = np.minimum(least, bits)
        out[flow] = np.int32(np.maximum(least, 0)).view(np.float32)


@kernel(_MATRIX, _MATRIX, _VECTOR, _VECTOR, types.float32[::1], types.int64, types.float32)
def _score(
    columns: Matrix,
    probabilities: Matrix,
    origin: Matrix,
    weights: Matrix,
    packed: Matrix,
    count: int,
    reach: float,
) -> Matrix:
    scores = np.zeros(columns.shape[1], np.float32)
    if count == 0:
        return scores
    tile = min(TILE, len(scores))
    points = np.empty((len(origin), tile), np.float32)
    products = np.empty((tile, (count + _LANES - 1) & -_LANES), np.float32)
    for start in range(0, len(scores), TILE):
        part = scores[start : start + TILE]
        _squares(columns, start, origin, weights, packed, count, points, products, part)
    one = np.float32(1)
    for flow in range(len(scores)):
        top = np.float32(0)
        for each in range(probabilities.shape[1]):
            top = max(top, probabilities[flow, each])
        distance = np.sqrt(scores[flow]) * (one + np.float32(4) * np.sqrt(one - min(top, one)))
        scores[flow] = one - reach / (distance + reach)
    return scores
