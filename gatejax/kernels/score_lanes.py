"""Gives numba a SIMD vector of 16 alignment scores, of 16 bits each. As in `lanes`, nothing checks an index."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from gatejax.kernels.lanes import WIDTH, address, intrinsic, shuffle, vector_type

_VECTOR = ir.VectorType(ir.IntType(16), WIDTH)
_ZEROS = ir.Constant(_VECTOR, None)
_SCORES = vector_type("Scores", _VECTOR)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Returns a vector with the same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, builder.insert_element(_ZEROS, args[0], ir.IntType(32)(0)), _ZEROS, [0] * WIDTH)

    return _SCORES(types.int16), emit


def _pointer(context: Any, builder: Any, array: Any, args: Any) -> Any:
    pointer = address(context, builder, array, args[0], args[1])
    return builder.bitcast(pointer, ir.VectorType(ir.IntType(array.dtype.bitwidth), WIDTH).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Returns `array[index : index + 16]`, of scores or of bytes, as a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.load(_pointer(context, builder, array, args), align=1), _VECTOR)

    return _SCORES(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Writes a vector to `array[index : index + 16]`, of scores or of bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, array, args)
        builder.store(builder.trunc(args[2], pointer.type.pointee), pointer, align=1)

    return types.void(array, types.intp, _SCORES), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    """Returns `a + b`, lane by lane."""
    return _SCORES(_SCORES, _SCORES), lambda context, builder, signature, args: builder.add(*args)


def _choice(relation: str) -> Callable[..., Any]:
    """Returns an operation that picks `then` in the lanes where `a` and `b` are in this relation."""

    def typed(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.icmp_signed(relation, *args[:2]), *args[2:])

        return _SCORES(*[_SCORES] * 4), emit

    return intrinsic(typed)


# `if_above(a, b, then, otherwise)` is `then` in the lanes where `a > b`.
if_above, if_equal = _choice(">"), _choice("==")


def _shift(by: int) -> Callable[..., Any]:
    """Returns an operation that gives lane `k` the value of lane `k + by`, or that of `filler` where there is none."""
    order = [(lane + by) % (2 * WIDTH) for lane in range(WIDTH)]

    def typed(_: Any, value: Any, filler: Any) -> Any:
        return _SCORES(_SCORES, _SCORES), lambda context, builder, signature, args: shuffle(
            builder, args[0], args[1], order
        )

    return intrinsic(typed)


up, down = _shift(-1), _shift(1)
