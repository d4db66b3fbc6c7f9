"""Finds each flow's nearest points exactly, at nearly the price of a float32 matrix product.

|x - p|² is |x|² + |p|² - 2 x.p. In float32, less its worst rounding error, that is a lower bound,
and only the few points that it cannot rule out are measured in float64.
"""

import math
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from flowsift.engine.kernels.jit import kernel, part
from flowsift.engine.kernels.product import REGISTER_BYTES, multiply
from flowsift.engine.kernels.vectors import (
    I32,
    I64,
    LANES,
    TILE,
    Pointer,
    above,
    aligned,
    at_least,
    call,
    fold,
    lesser,
    load,
    lowest_bit,
    operation,
    pointer,
    splat,
    store,
)
from flowsift.engine.model import Array

ROWS = 32
MAX_NORM = 1e36
"""Past this squared length float32 may overflow, and every point is measured."""


@operation(types.void)
def _centre(b: Any, x: Any, row: Any, centre: Any, f: Any, out: Any) -> None:
    """LANES of x - centre, rounded to float32."""
    gap = b.fsub(load(b, x, b.add(row, f), LANES), load(b, centre, f, LANES))
    store(b, b.fptrunc(gap, ir.VectorType(ir.FloatType(), LANES)), out, b.add(row, f))


@operation(types.float64)
def _distance(b: Any, x: Any, at: Any, points: Any, to: Any, width: Any, power: Any) -> Any:
    """The sum of |x - point| ** power, for power 1 or 2."""
    sums = cgutils.alloca_once_value(b, load(b, x, at, LANES).type(None))
    with cgutils.for_range_slice(b, I64(0), width, I64(LANES)) as (f, _):
        gap = b.fsub(load(b, x, b.add(at, f), LANES), load(b, points, b.add(to, f), LANES))
        term = b.select(b.icmp_signed("==", power, I64(2)), b.fmul(gap, gap), call(b, "fabs", gap))
        b.store(b.fadd(b.load(sums), term), sums)
    return fold(b, b.fadd, b.load(sums))


@operation(types.float32)
def _kth_of_lanes(b: Any, values: Any, at: Any, count: Any, k: Any) -> Any:
    """A value that at least k of `count` values do not exceed, if k <= LANES."""
    least = cgutils.alloca_once_value(b, load(b, values, at, LANES))
    with cgutils.for_range_slice(b, at, b.add(at, count), I64(TILE)) as (first, _):
        parts = [load(b, values, b.add(first, I64(i)), LANES) for i in range(0, TILE, LANES)]
        b.store(reduce(partial(lesser, b), [*parts, b.load(least)]), least)
    lanes, rank = b.load(least), ir.VectorType(I32, LANES)(None)
    for lane in range(LANES):
        other = splat(b, b.extract_element(lanes, I32(lane)), LANES)
        rank = b.add(rank, b.zext(b.fcmp_ordered("<", other, lanes), rank.type))
    wanted = b.icmp_signed("<", rank, splat(b, b.trunc(k, I32), LANES))
    return fold(b, partial(at_least, b), b.select(wanted, lanes, lanes.type(-math.inf)))


@part
def _insert(best: Pointer, rows: Pointer, first: int, at: int, gap: float, row: int) -> None:
    """Keeps best[first..at] sorted, and the earlier point ahead among equals."""
    last = at
    while at >= first and (gap < best[at] or (gap == best[at] and row < rows[at])):
        if at < last:
            best[at + 1], rows[at + 1] = best[at], rows[at]
        best[at], rows[at] = gap, row
        at -= 1


@part
def _search(
    X: Array, points: Array, centre: Array, panels: Array, trust: float, power: int, gaps: Array,
    found: Array, singles: Array, doubles: Array,
) -> None:  # fmt: skip
    """`trust` is the share of |x|² + |p|² that rounding cannot remove; 0 measures every point."""
    (size, width), features, k = points.shape, X.shape[1], gaps.shape[1]
    span, tall = (size + TILE - 1) & -TILE, min(ROWS, len(X))
    stride, down, across = span + LANES, X.strides[0] // 8, X.strides[1] // 8
    bounds, centred = aligned(singles), aligned(singles[tall * stride :])
    x, best, rows, middle = aligned(doubles), pointer(gaps), pointer(found), pointer(centre)
    for start in range(0, len(X), ROWS):
        count = min(ROWS, len(X) - start)
        for f in range(features):
            for i in range(count):
                x[i * width + f] = pointer(X)[(start + i) * down + f * across]
        for i in range(count):
            for f in range(features, width):
                x[i * width + f] = 0
            for f in range(0, width, LANES):
                _centre(x, i * width, middle, f, centred)
        if trust:
            multiply(
                centred, 0, width, 1, count, features, pointer(panels), 0, span,
                REGISTER_BYTES // 4, -math.inf, bounds, stride,
            )  # fmt: skip
        for i in range(count):
            first = (start + i) * k
            last = first + k - 1
            for at in range(first, first + k):
                best[at], rows[at] = math.inf, -1
            norm = _distance(x, i * width, middle, 0, width, 2)
            screened = trust > 0 and norm < MAX_NORM
            # The likeliest points go first, since their distances rule out most of the others.
            limit = _kth_of_lanes(bounds, i * stride, span, k)
            for likely in (True, False):
                for block in range(0, span, TILE):
                    mask = -1 if likely else 0
                    if screened:
                        mask ^= above(bounds, i * stride + block, limit)
                        if not likely:
                            reach = best[last] - trust * norm + 1e-30
                            mask &= ~above(bounds, i * stride + block, np.float32(reach))
                    mask &= -1 if block + TILE <= size else (1 << size - block) - 1
                    while mask:
                        row = block + lowest_bit(mask)
                        mask &= mask - 1
                        gap = _distance(x, i * width, pointer(points), row * width, width, power)
                        _insert(best, rows, first, last, gap, row)
            for at in range(first, first + k):
                gap = best[at] if rows[last] >= 0 else math.nan
                best[at] = math.sqrt(gap) if power == 2 else gap


@kernel("(f8[:,:], f8[:,::1], f8[::1], f4[::1], f8, i8, f8[:,::1], i4[:,::1])")
def search(
    X: Array, points: Array, centre: Array, panels: Array, trust: float, power: int, gaps: Array,
    found: Array,
) -> None:  # fmt: skip
    tall, (size, width) = min(ROWS, len(X)), points.shape
    singles = np.empty(tall * (size + TILE + LANES + width) + LANES, np.float32)
    doubles = np.empty(tall * width + LANES, np.float64)
    _search(X, points, centre, panels, trust, power, gaps, found, singles, doubles)


@kernel("(f8[:,::1], i4[:,::1], i4[::1], b1, f4[:,::1])")
def vote(gaps: Array, found: Array, labels: Array, by_distance: bool, out: Array) -> None:
    """Adds each neighbour's share to `out`, which starts as zeros."""
    for i in range(len(gaps)):
        nearest, total = gaps[i, 0], 0.0
        if nearest != nearest:
            for c in range(out.shape[1]):
                out[i, c] = math.nan
            continue
        for j in range(gaps.shape[1]):
            # Points at distance 0 get 1, and then all others get 0.
            weight = nearest / gaps[i, j] if by_distance and gaps[i, j] else 1.0
            out[i, labels[found[i, j]]] += weight
            total += weight
        for c in range(out.shape[1]):
            out[i, c] /= total
