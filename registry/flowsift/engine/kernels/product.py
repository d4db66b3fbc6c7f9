"""Matrix products, with the weights packed so that a block of the result stays in registers.

BLAS would start threads of its own, and cost more to call than a single flow costs to score.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from flowsift.engine.kernels.jit import part
from flowsift.engine.kernels.vectors import (
    I64,
    Pointer,
    at_least,
    call,
    fold,
    load,
    operation,
    splat,
    store,
)
from flowsift.engine.model import Array

# numba keeps a cache for each set of processor features, so the code may depend on them.
REGISTER_BYTES = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 32
WIDE = 4 if REGISTER_BYTES == 64 else 2
"""Registers across a wide panel. What is left of the outputs goes in panels of one register."""


def padded(outputs: int, dtype: Any) -> int:
    lanes: int = REGISTER_BYTES // np.dtype(dtype).itemsize
    return -(-outputs // lanes) * lanes


def pack(layers: Sequence[Array], dtype: Any) -> Array:
    """(inputs + 1, outputs) matrices, biases last, as the panels that `multiply` reads."""
    lanes, panels = padded(1, dtype), []
    for layer in layers:
        full = np.zeros((len(layer), padded(layer.shape[1], dtype)), dtype)
        full[:, : layer.shape[1]] = layer
        cut = full.shape[1] - full.shape[1] % (WIDE * lanes)
        for block, width in ((full[:, :cut], WIDE * lanes), (full[:, cut:], lanes)):
            panels.append(block.reshape(len(full), -1, width).swapaxes(0, 1).ravel())
    return on_cache_line(np.concatenate(panels))


def pack_columns(layer: Array, dtype: Any) -> Array:
    """A layer for `dot`, or nothing if `multiply` is quicker.

    Each output has a register that starts with its bias, and then its weights. The last register
    ends with the last input, and is zero where it overlaps the one before.
    """
    lanes, inputs, outputs = padded(1, dtype), len(layer) - 1, layer.shape[1]
    if inputs < lanes or outputs * (inputs // lanes + 6) > inputs // 2:
        return np.empty(0, dtype)
    whole = (inputs - 1) // lanes * lanes
    columns = np.zeros((outputs, whole + 2 * lanes), dtype)
    columns[:, 0], columns[:, lanes : lanes + whole] = layer[-1], layer[:whole].T
    columns[:, whole - inputs :] = layer[whole:-1].T
    return on_cache_line(columns)


def on_cache_line(values: Array) -> Array:
    room = np.empty(values.size + 64, values.dtype)
    first = -room.ctypes.data % 64 // values.itemsize
    room[first : first + values.size] = values.ravel()
    return room[first : first + values.size]


@operation(types.float64)
def dot(b: Any, x: Any, at: Any, inputs: Any, weights: Any, column: Any) -> Any:
    """One output for one contiguous row: the way to fill registers when outputs are few."""
    lanes = _lanes(weights)
    total = cgutils.alloca_once_value(b, load(b, weights, column, lanes))
    last = b.sub(inputs, I64(lanes))
    with cgutils.for_range_slice(b, I64(0), inputs, I64(lanes)) as (f, _):
        row = load(b, x, b.add(at, b.select(b.icmp_signed("<", f, last), f, last)), lanes)
        w = load(b, weights, b.add(b.add(column, f), I64(lanes)), lanes)
        b.store(call(b, "fmuladd", row, w, b.load(total)), total)
    return b.fpext(fold(b, b.fadd, b.load(total)), ir.DoubleType())


def _lanes(values: Any) -> int:
    return REGISTER_BYTES // (4 if values.type.pointee == ir.FloatType() else 8)


def _block(rows: int, registers: int) -> Any:
    """An operation that multiplies `rows` rows by one panel."""

    def emit(
        b: Any, x: Any, start: Any, down: Any, across: Any, inputs: Any, weights: Any, panel: Any,
        floor: Any, out: Any, to: Any, stride: Any,
    ) -> None:  # fmt: skip
        lanes = registers * _lanes(weights)
        bias = load(b, weights, b.add(panel, b.mul(inputs, I64(lanes))), lanes)
        sums = [cgutils.alloca_once_value(b, bias) for _ in range(rows)]
        with cgutils.for_range(b, inputs) as loop:
            w = load(b, weights, b.add(panel, b.mul(loop.index, I64(lanes))), lanes)
            column = b.add(start, b.mul(loop.index, across))
            for row, total in enumerate(sums):
                value = b.load(b.gep(x, [b.add(column, b.mul(down, I64(row)))]))
                b.store(call(b, "fmuladd", splat(b, value, lanes), w, b.load(total)), total)
        lowest = splat(b, b.fptrunc(floor, weights.type.pointee), lanes)
        for row, total in enumerate(sums):
            store(b, at_least(b, b.load(total), lowest), out, b.add(to, b.mul(stride, I64(row))))

    return operation(types.void)(emit)


_wide_four, _wide_one, _narrow_eight, _narrow_one = (
    _block(4, WIDE), _block(1, WIDE), _block(8, 1), _block(1, 1)
)  # fmt: skip


@part
def multiply(
    x: Pointer, start: int, down: int, across: int, rows: int, inputs: int, weights: Pointer,
    panel: int, outputs: int, lanes: int, floor: float, out: Pointer, stride: int,
) -> None:  # fmt: skip
    """max(x @ weights + biases, floor), into rows of `out` that are `stride` apart.

    `x` steps by `down` to the next row and by `across` to the next input. `outputs` is padded,
    and `lanes` of them fill a register.
    """
    column = 0
    while column < outputs:
        wide, row = column + WIDE * lanes <= outputs, 0
        while row < rows:
            at, to = start + row * down, row * stride + column
            if wide and row + 4 <= rows:
                _wide_four(x, at, down, across, inputs, weights, panel, floor, out, to, stride)
                row += 4
            elif wide:
                _wide_one(x, at, down, across, inputs, weights, panel, floor, out, to, stride)
                row += 1
            elif row + 8 <= rows:
                _narrow_eight(x, at, down, across, inputs, weights, panel, floor, out, to, stride)
                row += 8
            else:
                _narrow_one(x, at, down, across, inputs, weights, panel, floor, out, to, stride)
                row += 1
        width = WIDE * lanes if wide else lanes
        column += width
        panel += (inputs + 1) * width
