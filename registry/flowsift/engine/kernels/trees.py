"""Walks a tile of flows through one tree at a time, without branches."""

import numpy as np

from flowsift.engine.kernels.jit import kernel
from flowsift.engine.kernels.links import finish
from flowsift.engine.model import Array

TILE = 256
INFINITY_BITS = 0x7F800000


@kernel("(i4[::1], i4[::1], u4[::1], i4[::1], i4[::1], u1[::1], u4[:,::1], u4[::1], i4[:,::1])")
def lay_out(
    sizes: Array, feature: Array, threshold: Array, left: Array, right: Array,
    missing_left: Array, nodes: Array, roots: Array, scratch: Array,
) -> float:  # fmt: skip
    """Orders nodes so that children are adjacent. Returns a flow's likely steps, or -1."""
    first, leaves, steps = 0, 0, 0.0
    for t in range(len(sizes)):
        for n in range(first, first + sizes[t]):
            scratch[n, 1] = leaves
            leaves += left[n] < 0
        roots[t], scratch[first, 0] = first, first
        at, end = first, first + 1
        while at < end:
            n = scratch[at, 0]
            if left[n] < 0:
                nodes[at, 1], nodes[at, 2], nodes[at, 3] = INFINITY_BITS, at, scratch[n, 1]
            else:
                if end + 2 > first + sizes[t] or left[n] >= sizes[t]:
                    return -1.0
                if right[n] < 0 or right[n] >= sizes[t]:
                    return -1.0
                nodes[at, 0] = (2 * feature[n] + (missing_left[n] == 0)) * TILE
                nodes[at, 1], nodes[at, 2] = threshold[n], end
                scratch[end, 0], scratch[end + 1, 0] = first + left[n], first + right[n]
                end += 2
            at += 1
        steps += 1.5 * np.log2(end - first + 1)
        first += sizes[t]
    return steps


@kernel("(f4[:,:], u4[:,::1], u4[::1], i4[::1], f4[:,::1], f8[::1], f8, i8, f4[:,::1])")
def walk(
    X: Array, nodes: Array, roots: Array, outputs: Array, values: Array, base: Array,
    scale: float, link: int, out: Array,
) -> None:  # fmt: skip
    tile = np.empty(2 * X.shape[1] * TILE, np.float32)
    scores = np.empty((len(base), TILE), np.float64)
    state = np.empty((3, TILE), np.uint32)
    thresholds = nodes.view(np.float32)
    for start in range(0, len(X), TILE):
        count = min(TILE, len(X) - start)
        for f in range(X.shape[1]):
            for i in range(count):
                tile[2 * f * TILE + i] = tile[(2 * f + 1) * TILE + i] = X[start + i, f]
        for c in range(len(base)):
            for i in range(count):
                scores[c, i] = 0
        for t in range(len(roots)):
            for i in range(count):
                state[0, i], state[1, i] = i, roots[t]
            live = np.uint64(count)
            while live:
                kept = np.uint64(0)
                for j in range(live):
                    flow, n = state[0, j], state[1, j]
                    x, limit = tile[nodes[n, 0] + flow], thresholds[n, 1]
                    to = nodes[n, 2] + np.uint32(
                        (x > limit) | ((x != x) & (nodes[n, 0] & TILE != 0))
                    )
                    state[0, kept], state[1, kept], state[2, flow] = flow, to, to
                    kept += np.uint64(nodes[to, 2] != to)
                live = kept
            for c in range(values.shape[1]):
                row = np.uint64(outputs[t] + c)
                for i in range(count):
                    scores[row, i] += values[nodes[state[2, i], 3], c]
        for c in range(len(base)):
            for i in range(count):
                scores[c, i] = base[c] + scale * scores[c, i]
        finish(scores, len(base), link, out, start, count)
