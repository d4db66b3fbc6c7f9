"""Finds each flow's nearest points."""

import math

import numpy as np

from flowsift.engine.kernels.jit import kernel
from flowsift.engine.model import Array


@kernel("(f8[:,:], f8[:,::1], i4[::1], i8, i8, b1, f4[:,::1])")
def vote(
    X: Array, points: Array, labels: Array, k: int, power: int, by_distance: bool, out: Array
) -> None:
    gaps, best = np.empty(len(labels), np.float64), np.empty(k, np.float64)
    label = np.empty(k, np.int32)
    for i in range(len(X)):
        for p in range(len(gaps)):
            gaps[p] = 0
        for f in range(len(points)):
            x = X[i, f]
            for p in range(len(gaps)):
                gap = points[f, p] - x
                gaps[p] += gap * gap if power == 2 else abs(gap)
        for j in range(k):
            best[j] = math.inf
        for p in range(len(gaps)):
            if gaps[p] < best[k - 1]:
                j = k - 1
                while j and best[j - 1] > gaps[p]:
                    best[j], label[j] = best[j - 1], label[j - 1]
                    j -= 1
                best[j], label[j] = gaps[p], labels[p]
        found, total = best[k - 1] < math.inf, 0.0
        for c in range(out.shape[1]):
            out[i, c] = 0 if found else math.nan
        if found:
            exact = best[0] == 0
            for j in range(k):
                gap = math.sqrt(best[j]) if power == 2 else best[j]
                best[j] = 1.0 if not by_distance else 1.0 * (gap == 0) if exact else 1 / gap
                total += best[j]
            for j in range(k):
                out[i, label[j]] += best[j] / total
