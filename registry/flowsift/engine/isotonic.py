"""A linear model whose scores are calibrated by piecewise linear curves."""

from dataclasses import dataclass

import numpy as np

from flowsift.engine.model import (
    Array,
    Probabilities,
    Program,
    check_finite,
    check_indices,
    require,
)


@dataclass(frozen=True, eq=False)
class Isotonic:
    """Score i, from `layer`, goes through the (2, points) curve i to the class `outputs[i]`."""

    layer: Array
    curves: tuple[Array, ...]
    outputs: Array

    def prepare(self, features: int, classes: int) -> Program:
        check_finite("layer", self.layer, (np.float64,), features + 1, len(self.curves))
        check_indices("outputs", self.outputs, len(self.curves), 0, classes)
        for curve in self.curves:
            check_finite("curves", curve, (np.float64,), 2, None)
            require(curve.size, "a curve is empty")

        def run(X: Array) -> Probabilities:
            scores = np.einsum("if,fs->si", X, self.layer[:-1]) + self.layer[-1, :, None]
            out = np.zeros((len(X), classes))
            for score, curve, output in zip(scores, self.curves, self.outputs, strict=True):
                out[:, output] = np.interp(score, *curve)
            if classes == 2:
                out[:, 0] = 1 - out[:, 1]
            out[~out.any(axis=1)] = 1
            out /= out.sum(axis=1, keepdims=True)
            return out.astype(np.float32)

        return Program(run, 0.05 + 0.0003 * self.layer.size)
