"""Vector operations for the kernels, which numba would not find in a loop.

They are written with LLVM's portable vector types and name no processor's instructions. They take
pointers, whose indices skip numba's test for negative values.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as untyped_intrinsic

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = untyped_intrinsic
Pointer = Any
TILE = 64
"""How many float32 values one 64-bit mask describes."""
LANES = 16
"""How many values the other operations take at a time."""
I32, I64 = ir.IntType(32), ir.IntType(64)


def operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)` callable from a kernel. Integers arrive as int64."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = [
                    context.cast(builder, value, kind, types.int64)
                    if isinstance(kind, types.Integer)
                    else value
                    for value, kind in zip(
                        cgutils.unpack_tuple(builder, packed[0]), arguments, strict=True
                    )
                ]
                return emit(builder, *values) or context.get_dummy_value()

            return returns(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typer)

    return define


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """The array's first item. Take it only of an argument, which the caller keeps alive."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def aligned(_: Any, array: Any) -> Any:
    """Like `pointer`, moved up to a cache line. The array needs LANES items to spare."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        gap = builder.and_(builder.neg(builder.ptrtoint(data, I64)), I64(63))
        return builder.gep(data, [builder.udiv(gap, I64(array.dtype.bitwidth // 8))])

    return types.CPointer(array.dtype)(array), generate


def _address(b: Any, start: Any, at: Any, lanes: int) -> Any:
    return b.bitcast(b.gep(start, [at]), ir.VectorType(start.type.pointee, lanes).as_pointer())


def load(b: Any, start: Any, at: Any, lanes: int) -> Any:
    return b.load(_address(b, start, at, lanes), align=4)


def store(b: Any, vector: Any, start: Any, at: Any) -> None:
    b.store(vector, _address(b, start, at, vector.type.count), align=4)


def splat(b: Any, value: Any, lanes: int) -> Any:
    first = b.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, I32(0))
    return b.shuffle_vector(first, first, ir.VectorType(I32, lanes)(None))


def call(b: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return b.call(cgutils.get_or_insert_function(b.module, signature, name), vectors)


def lesser(b: Any, first: Any, second: Any) -> Any:
    return b.select(b.fcmp_ordered("<", first, second), first, second)


def fold(b: Any, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
    """Combines the lanes into one value, half with half."""
    while (half := vector.type.count // 2) > 0:
        picks = [ir.VectorType(I32, half)(list(range(at, at + half))) for at in (0, half)]
        vector = combine(*[b.shuffle_vector(vector, vector, pick) for pick in picks])
    return b.extract_element(vector, I32(0))


def at_least(b: Any, vector: Any, floor: Any) -> Any:
    """NaN stays NaN."""
    return b.select(b.fcmp_ordered("<", vector, floor), floor, vector)


@operation(types.int64)
def above(b: Any, values: Any, at: Any, limit: Any) -> Any:
    """A bit for each of TILE float32 values: whether it is above the limit."""
    vector = load(b, values, at, TILE)
    return b.bitcast(b.fcmp_ordered(">", vector, splat(b, limit, TILE)), I64)


@operation(types.int64)
def missing(b: Any, values: Any, at: Any) -> Any:
    """A bit for each of TILE values: whether it is NaN."""
    vector = load(b, values, at, TILE)
    return b.bitcast(b.fcmp_unordered("!=", vector, vector), I64)


@operation(types.void)
def add_where(b: Any, sums: Any, at: Any, mask: Any, value: Any) -> None:
    """Adds the value to those of TILE sums whose bit is set."""
    for first in range(0, TILE, 32):
        place = b.add(at, I64(first))
        old = load(b, sums, place, 32)
        chosen = b.bitcast(b.trunc(b.lshr(mask, I64(first)), I32), ir.VectorType(ir.IntType(1), 32))
        # The others get zero. Leaving them alone becomes a masked store, which is slow on AMD.
        store(b, b.fadd(old, b.select(chosen, splat(b, value, 32), old.type(None))), sums, place)


@operation(types.void)
def drain(b: Any, sums: Any, at: Any, totals: Any, to: Any) -> None:
    """Adds LANES float32 sums to float64 totals, and zeroes them."""
    part, total = load(b, sums, at, LANES), load(b, totals, to, LANES)
    store(b, b.fadd(total, b.fpext(part, total.type)), totals, to)
    store(b, part.type(None), sums, at)


@operation(types.void)
def clear(b: Any, values: Any, at: Any) -> None:
    """Zeroes LANES values."""
    store(b, ir.VectorType(values.type.pointee, LANES)(None), values, at)


@operation(types.float32)
def as_float(b: Any, bits: Any) -> Any:
    return b.bitcast(b.trunc(bits, I32), ir.FloatType())


@operation(types.int64)
def as_bits(b: Any, value: Any) -> Any:
    return b.zext(b.bitcast(value, I32), I64)


@operation(types.int64)
def lowest_bit(b: Any, mask: Any) -> Any:
    return b.cttz(mask, cgutils.true_bit)


@operation(types.void)
def exponentiate(b: Any, values: Any, at: Any) -> None:
    """exp of LANES values, in place."""
    store(b, _exp(b, load(b, values, at, LANES)), values, at)


@operation(types.void)
def squash(b: Any, values: Any, at: Any, height: Any) -> None:
    """In place, the logistic function of LANES values for height 1, and tanh for height 2."""
    x = load(b, values, at, LANES)
    one, h = x.type(1.0), splat(b, b.sitofp(height, x.type.element), LANES)
    curve = b.fdiv(h, b.fadd(one, _exp(b, b.fmul(x, b.fsub(x.type(0.0), h)))))
    store(b, b.fsub(curve, b.fsub(h, one)), values, at)


def _exp(b: Any, x: Any) -> Any:
    """2**n * exp(r) with |r| <= ln(2) / 2, to 3e-10. It stops short of overflow and underflow."""
    kind = x.type
    bits, fraction, bias = (32, 23, 127) if kind.element == ir.FloatType() else (64, 52, 1023)
    limit = (bias - 2) * math.log(2)
    x = lesser(b, kind(limit), at_least(b, x, kind(-limit)))
    # Adding this rounds to a whole n, and leaves 2**n's exponent in the lowest bits.
    rounder = kind(1.5 * 2**fraction + bias)
    rounded = call(b, "fmuladd", x, kind(1 / math.log(2)), rounder)
    r = call(b, "fmuladd", b.fsub(rounded, rounder), kind(-math.log(2)), x)
    series = kind(1 / math.factorial(8))
    for power in reversed(range(8)):
        series = call(b, "fmuladd", series, r, kind(1 / math.factorial(power)))
    whole = ir.VectorType(ir.IntType(bits), kind.count)
    return b.fmul(series, b.bitcast(b.shl(b.bitcast(rounded, whole), whole(fraction)), kind))
