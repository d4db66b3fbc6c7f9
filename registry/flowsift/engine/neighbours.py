"""A vote among the nearest labelled flows."""

from dataclasses import dataclass

import numpy as np

from flowsift.engine.kernels import nearest, product
from flowsift.engine.kernels.vectors import LANES, TILE
from flowsift.engine.model import (
    FLOATS,
    Array,
    Probabilities,
    Program,
    check_finite,
    check_indices,
    require,
)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """`power` is 2 for Euclidean distance and 1 for Manhattan. The earlier point wins a tie."""

    points: Array
    labels: Array
    k: int
    power: int
    by_distance: bool

    def prepare(self, features: int, classes: int) -> Program:
        check_finite("points", self.points, FLOATS, None, features)
        check_indices("labels", self.labels, len(self.points), 0, classes)
        require(0 < self.k <= len(self.points), "it wants more neighbours than it has points")
        require(self.power in (1, 2), "its distance is unknown")
        rows = np.zeros((len(self.points), -(-features // LANES) * LANES))
        rows[:, :features] = self.points
        rows = product.on_cache_line(rows).reshape(rows.shape)
        centre, panels, trust = self._screen(rows)
        search, vote = nearest.search.load(), nearest.vote.load()

        def run(X: Array) -> Probabilities:
            gaps, found = np.empty((len(X), self.k)), np.empty((len(X), self.k), np.int32)
            X, out = X.astype(np.float64, copy=False), np.zeros((len(X), classes), np.float32)
            search(X, rows, centre, panels, trust, self.power, gaps, found)
            vote(gaps, found, self.labels, self.by_distance, out)
            return out

        each = 0.00008 + 0.0000085 * features if trust else 0.003 + 0.00005 * features
        return Program(run, (0.02 + 0.0001 * features) * (self.k + 3) + each * len(rows))

    def _screen(self, rows: Array) -> tuple[Array, Array, float]:
        """The float32 product that bounds distances from below, and how far it can be trusted."""
        size, features = self.points.shape
        # Rounding errors grow with the distance from the origin, so move that among the points.
        sample = np.sort(rows[:: -(-size // 32)], axis=0)
        centre = sample[len(sample) // 2]
        trust = 1 - (2 * features + 16) * 2.0**-23
        layer = np.zeros((features + 1, -(-size // TILE) * TILE))
        with np.errstate(over="ignore"):
            centred = self.points - centre[:features]
            norms = np.einsum("ij,ij->i", centred, centred)
            layer[:-1, :size] = -2 * centred.T
            layer[-1, :size], layer[-1, size:] = trust * norms, np.inf
            panels = product.pack([layer], np.float32)
        usable = self.power == 2 and norms.max() < nearest.MAX_NORM
        return centre, panels, trust if usable else 0.0
