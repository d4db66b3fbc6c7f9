"""A vote among the nearest labelled flows."""

from dataclasses import dataclass

import numpy as np

from flowsift.engine.kernels import nearest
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
        points, vote = np.ascontiguousarray(self.points.T, np.float64), nearest.vote.load()

        def run(X: Array) -> Probabilities:
            out = np.empty((len(X), classes), np.float32)
            X = X.astype(np.float64, copy=False)
            vote(X, points, self.labels, self.k, self.power, self.by_distance, out)
            return out

        return Program(run, 0.2 + 0.00003 * points.size)
