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


def on_cache_line(values: Array) -> Array:
    room = np.empty(values.size + 64, values.dtype)
    first = -room.ctypes.data % 64 // values.itemsize
    room[first : first + values.size] = values.ravel()
    return room[first : first + values.size]


def _block(rows: int, registers: int) -> Any:
    """An operation that multiplies `rows` rows by one panel."""

    def emit(
        b: Any, x: Any, start: Any, down: Any, across: Any, inputs: Any, weights: Any, panel: Any,
        floor: Any, out: Any, to: Any, stride: Any,
    ) -> None:  # fmt: skip
        kind = weights.type.pointee
        lanes = registers * REGISTER_BYTES // (4 if kind == ir.FloatType() else 8)
        bias = load(b, weights, b.add(panel, b.mul(inputs, I64(lanes))), lanes)
        sums = [cgutils.alloca_once_value(b, bias) for _ in range(rows)]
        with cgutils.for_range(b, inputs) as loop:
            w = load(b, weights, b.add(panel, b.mul(loop.index, I64(lanes))), lanes)
            column = b.add(start, b.mul(loop.index, across))
            for row, total in enumerate(sums):
                value = b.load(b.gep(x, [b.add(column, b.mul(down, I64(row)))]))
                b.store(call(b, "fmuladd", splat(b, value, lanes), w, b.load(total)), total)
        lowest = splat(b, b.fptrunc(floor, kind), lanes)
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
