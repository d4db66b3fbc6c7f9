"""Dense layers: a linear model is one of them, an MLP several."""

from dataclasses import dataclass

import numpy as np

from flowsift.engine.kernels import dense, links
from flowsift.engine.model import (
    FLOATS,
    Array,
    Probabilities,
    Program,
    check_finite,
    require,
)


@dataclass(frozen=True, eq=False)
class Network:
    """Each layer is (inputs + 1, outputs), with the biases in its last row.

    The last layer may hold the scores of several models side by side, such as the folds of a
    calibrated classifier; their probabilities are averaged.
    """

    layers: tuple[Array, ...]
    activation: str
    link: str

    def prepare(self, features: int, classes: int) -> Program:
        require(self.layers, "it has no layers")
        require(self.activation in dense.ACTIVATIONS, "its activation is unknown")
        sizes = [features]
        for layer in self.layers:
            check_finite("layers", layer, FLOATS, sizes[-1] + 1, None)
            require(layer.size, "a layer is empty")
            sizes.append(layer.shape[1])
        width = links.width(self.link, classes)
        require(width and sizes[-1] % width == 0, "the scores do not fit the classes")
        weights = np.concatenate([layer.ravel() for layer in self.layers], dtype=np.float64)
        shape, forward = np.array(sizes, np.int64), dense.forward.load()
        activation, link = dense.ACTIVATIONS.index(self.activation), links.CODES[self.link]

        def run(X: Array) -> Probabilities:
            out = np.empty((len(X), classes), np.float32)
            forward(X.astype(np.float64, copy=False), weights, shape, activation, link, out)
            return out

        return Program(run, 0.03 + 0.00005 * len(weights))
