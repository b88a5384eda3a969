"""Adds to `lanes` the operations for tables that are several vectors wide, and for looking weights up by lane."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float32
from llvmlite import ir
from numba import types

from gatejax.kernels.compiled import compiled
from gatejax.kernels.lanes import WIDTH, Lanes, address, intrinsic, shuffle, vector_type

_INT, _WORD = ir.IntType(32), ir.IntType(64)
_VECTOR, _INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)
_LANES = vector_type("Lanes", _VECTOR)
_MANTISSA, _BIAS = 23, 127  # Of a float32.


@intrinsic
def divide(_: Any, a: Any, b: Any) -> Any:
    """Returns `a / b`, lane by lane."""
    return _LANES(_LANES, _LANES), lambda context, builder, signature, args: builder.fdiv(*args)


@intrinsic
def at_least(_: Any, value: Any, least: Any) -> Any:
    """Returns `value`, with 0 in the lanes where it is under `least`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">=", *args), args[0], ir.Constant(_VECTOR, None))

    return _LANES(_LANES, _LANES), emit


@intrinsic
def float_bits(_: Any, value: Any) -> Any:
    """Returns the bits of each lane as a number, which is about `2 ** 23 * (log2(value) + 127)`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(builder.bitcast(args[0], _INTEGERS), _VECTOR)

    return _LANES(_LANES), emit


@intrinsic
def exponent_of(_: Any, value: Any) -> Any:
    """Returns the floor of the base-2 logarithm of a positive float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.lshr(builder.bitcast(args[0], _INT), _INT(_MANTISSA))
        return builder.sub(builder.zext(biased, _WORD), _WORD(_BIAS))

    return types.int64(types.float32), emit


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """Returns `2.0 ** exponent`, for an exponent of -1022 to 1023."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.shl(builder.add(args[0], _WORD(1023)), _WORD(52)), ir.DoubleType())

    return types.float64(types.int64), emit


@intrinsic
def look_up(_: Any, low: Any, high: Any, indices: Any) -> Any:
    """Returns, for each lane of `indices`, that lane of the 32 in `low` and then `high`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wanted = builder.fptosi(args[2], _INTEGERS)
        wrapped = builder.and_(wanted, ir.Constant(_INTEGERS, [WIDTH - 1] * WIDTH))
        halves = [ir.Constant(_VECTOR, None)] * 2
        for lane in range(WIDTH):
            source = builder.extract_element(wrapped, _INT(lane))
            for half in (0, 1):
                halves[half] = builder.insert_element(
                    halves[half], builder.extract_element(args[half], source), _INT(lane)
                )
        return builder.select(builder.icmp_unsigned("==", wanted, wrapped), *halves)

    return _LANES(_LANES, _LANES, _LANES), emit


@intrinsic
def pairs_at(_: Any, table: Any, index: Any, offsets: Any, row: Any) -> Any:
    """Returns `table[index + k]` and `table[index + k + 1]`, for the 16 values `k` from `offsets[row]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = address(context, builder, table, args[0], args[1])
        first_offset = address(context, builder, offsets, args[2], args[3])
        words = ir.Constant(ir.VectorType(_WORD, WIDTH), None)
        for lane in range(WIDTH):
            pair = builder.gep(start, [builder.load(builder.gep(first_offset, [_INT(lane)]))])
            word = builder.load(builder.bitcast(pair, _WORD.as_pointer()), align=4)
            words = builder.insert_element(words, word, _INT(lane))
        both = builder.bitcast(words, ir.VectorType(ir.FloatType(), 2 * WIDTH))
        halves = [shuffle(builder, both, both, list(range(half, 2 * WIDTH, 2))) for half in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_LANES, 2)(table, types.intp, offsets, types.intp), emit


def _window(start: int) -> Callable[[Lanes, Lanes], Lanes]:
    """Returns an operation that takes 16 lanes, from lane `start` on, of two vectors laid end to end."""

    def typed(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return shuffle(builder, args[0], args[1], list(range(start, start + WIDTH)))

        return _LANES(_LANES, _LANES), emit

    return intrinsic(typed)


# `back1(before, value)` gives each lane of `value` the one before it, and `ahead1(value, after)` the one after it.
back1, back2, back4 = (_window(WIDTH - by) for by in (1, 2, 4))
ahead1, ahead2, ahead4 = (_window(by) for by in (1, 2, 4))


@compiled
def from_cache_line(space: Float32[np.ndarray, "size"]) -> Float32[np.ndarray, "_"]:
    """Returns an array from its first cache line on, so that none of its vectors straddles two."""
    return space[-np.int64(space.ctypes.data // 4) % WIDTH :]


@compiled
def aligned(size: int) -> Float32[np.ndarray, "size"]:
    """Returns an empty array that starts a cache line."""
    return from_cache_line(np.empty(size + WIDTH, np.float32))[:size]
