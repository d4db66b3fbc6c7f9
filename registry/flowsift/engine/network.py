"""Dense layers: a linear model is one of them, an MLP several."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowsift.engine.kernels import dense, links, product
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
        shape, widest = np.array(sizes, np.int64), product.padded(max(sizes), np.float32)
        activation, link = dense.ACTIVATIONS[self.activation], links.CODES[self.link]
        # Like scikit-learn, compute in float32 only when both weights and flows are.
        precisions = {dtype: np.result_type(dtype, *self.layers) for dtype in FLOATS}
        packed = {dtype: self._pack(dtype) for dtype in set(precisions.values())}
        paths = {given: (dtype, *packed[dtype]) for given, dtype in precisions.items()}
        cost = (
            0.005
            + 0.002 * sizes[-1]
            + 0.000003
            * sum(
                len(layer) * -(-layer.shape[1] * layer.itemsize // 64) * 64 for layer in self.layers
            )
        )

        def run(X: Array) -> Probabilities:
            dtype, weights, columns, forward = paths[X.dtype]
            X, out = X.astype(dtype, copy=False), np.empty((len(X), classes), np.float32)
            forward(X, weights, columns, shape, widest, activation, link, out)
            return out

        return Program(run, cost)

    def _pack(self, dtype: np.dtype[Any]) -> tuple[Array, Array, Callable[..., None]]:
        columns = product.pack_columns(self.layers[-1], dtype)
        return product.pack(self.layers, dtype), columns, dense.FORWARD[dtype.itemsize].load()
