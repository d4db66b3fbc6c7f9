"""Runs a tile of flows through dense layers."""

import math

import numpy as np

from flowsift.engine.kernels.jit import Kernel, part
from flowsift.engine.kernels.links import LOGISTIC, finish
from flowsift.engine.kernels.product import REGISTER_BYTES, dot, multiply
from flowsift.engine.kernels.vectors import LANES, TILE, aligned, pointer, squash
from flowsift.engine.model import Array

# The codes of SIGMOID and TANH are their heights in `squash`.
IDENTITY, SIGMOID, TANH, RELU = range(4)
ACTIVATIONS = {"identity": IDENTITY, "logistic": SIGMOID, "tanh": TANH, "relu": RELU}


@part
def _layers(
    X: Array, weights: Array, columns: Array, sizes: Array, activation: int, link: int, out: Array,
    first: Array, second: Array, doubles: Array,
) -> None:  # fmt: skip
    size, packed, result, scores = pointer(sizes), pointer(weights), pointer(out), pointer(doubles)
    last, classes, lanes = len(sizes) - 1, out.shape[1], REGISTER_BYTES // X.itemsize
    groups = size[last] // (1 if link == LOGISTIC else classes)
    for start in range(0, len(X), TILE):
        count, panel = min(TILE, len(X) - start), 0
        x, down, across = pointer(X), X.strides[0] // X.itemsize, X.strides[1] // X.itemsize
        at, y, spare = start * down, aligned(first), aligned(second)
        for layer in range(last - 1 if len(columns) else last):
            inputs, width = size[layer], (size[layer + 1] + lanes - 1) & -lanes
            hidden = layer + 1 < last
            floor = 0.0 if hidden and activation == RELU else -math.inf
            multiply(
                x, at, down, across, count, inputs, packed, panel, width, lanes, floor, y, width
            )
            if hidden and SIGMOID <= activation <= TANH:
                for to in range(0, count * width, LANES):
                    squash(y, to, activation)
            panel += (inputs + 1) * width
            x, y, spare, at, down, across = y, spare, y, 0, width, 1
        inputs, outputs = size[last - 1], size[last]
        if len(columns) and across != 1:
            for f in range(inputs):
                for i in range(count):
                    y[i * inputs + f] = x[at + i * down + f * across]
            x, at, down = y, 0, inputs
        for s in range(outputs):
            column = s * (len(columns) // outputs)
            for i in range(count):
                scores[i * outputs + s] = (
                    dot(x, at + i * down, inputs, pointer(columns), column)
                    if len(columns)
                    else x[i * down + s]
                )
        finish(scores, count * groups, link, classes)
        if groups > 1:
            for i in range(count):
                for c in range(classes):
                    total = 0.0
                    for g in range(groups):
                        total += scores[(i * groups + g) * classes + c]
                    scores[i * classes + c] = total / groups
        for to in range(count * classes):
            result[start * classes + to] = scores[to]


def _forward(
    X: Array, weights: Array, columns: Array, sizes: Array, widest: int, activation: int,
    link: int, out: Array,
) -> None:  # fmt: skip
    """`columns` is the last layer packed for `dot`, or empty."""
    room = min(TILE, len(X)) * widest + 2 * LANES
    first, second = np.empty(room, weights.dtype), np.empty(room, weights.dtype)
    doubles = np.empty(2 * room, np.float64)
    _layers(X, weights, columns, sizes, activation, link, out, first, second, doubles)


SIGNATURE = "(f{0}[:,:], f{0}[::1], f{0}[::1], i8[::1], i8, i8, i8, f4[:,::1])"
FORWARD = {size: Kernel(_forward, SIGNATURE.format(size)) for size in (4, 8)}
"""By the size of the floats that it computes in."""
