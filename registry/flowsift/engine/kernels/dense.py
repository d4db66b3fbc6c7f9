"""Runs a tile of flows through dense layers."""

import math

import numpy as np

from flowsift.engine.kernels.jit import kernel
from flowsift.engine.kernels.links import finish
from flowsift.engine.model import Array

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
TILE = 64


@kernel("(f8[:,:], f8[::1], i8[::1], i8, i8, f4[:,::1])")
def forward(X: Array, weights: Array, sizes: Array, activation: int, link: int, out: Array) -> None:
    widest = 0
    for size in sizes:
        widest = max(widest, size)
    a, b = np.empty((widest, TILE), np.float64), np.empty((widest, TILE), np.float64)
    for start in range(0, len(X), TILE):
        count, at = min(TILE, len(X) - start), 0
        for f in range(sizes[0]):
            for i in range(count):
                a[f, i] = X[start + i, f]
        for layer in range(1, len(sizes)):
            inputs, outputs = sizes[layer - 1], sizes[layer]
            for o in range(outputs):
                for i in range(count):
                    b[o, i] = weights[at + inputs * outputs + o]
                for f in range(inputs):
                    w = weights[at + f * outputs + o]
                    for i in range(count):
                        b[o, i] += w * a[f, i]
                if layer < len(sizes) - 1:
                    for i in range(count):
                        if activation == 1 and b[o, i] < 0:
                            b[o, i] = 0
                        elif activation == 2:
                            b[o, i] = math.tanh(b[o, i])
                        elif activation == 3:
                            b[o, i] = 1 / (1 + math.exp(-b[o, i]))
            at += (inputs + 1) * outputs
            a, b = b, a
        finish(a, sizes[-1], link, out, start, count)
