"""Gives numba a SIMD vector of 16 floats, which holds one column of the pair-HMM's band.

Insertions make each cell of a column depend on the one before it, so LLVM cannot vectorise the plain loop.
These operations emit LLVM's portable vector instructions, which it lowers to whatever the CPU has.
They work only inside compiled functions, on flat contiguous arrays, and check no index.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

WIDTH = 16
CODES = 128  # In a row of a table for `by_code`.
Lanes: TypeAlias = Any
# Callers leave out an intrinsic's first parameter, which numba's own annotations do not show.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_ZEROS = ir.Constant(_VECTOR, None)
_WORDS = ir.VectorType(_INT, WIDTH)
_FUSE = ("contract",)


def _words(value: int) -> Any:
    return ir.Constant(_WORDS, [value] * WIDTH)


class _VectorType(types.Type):
    """numba's name for an LLVM vector."""


_VECTORS: dict[str, ir.VectorType] = {}


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTORS[numba_type.name])


def vector_type(name: str, vector: ir.VectorType) -> Any:
    """Registers an LLVM vector type with numba, and returns numba's type for it."""
    _VECTORS[name] = vector
    return _VectorType(name)


_LANES = vector_type("Lanes", _VECTOR)


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    """Emits a vector whose lanes are picked, in `order`, from those of `first` and then `second`."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(order)), order))


def address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emits a pointer to `array[index]`."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Returns a vector with the same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, builder.insert_element(_ZEROS, args[0], _INT(0)), _ZEROS, [0] * WIDTH)

    return _LANES(types.float32), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Returns `array[index : index + 16]` as a vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = address(context, builder, array, args[0], args[1])
        return builder.load(builder.bitcast(at, _VECTOR.as_pointer()), align=4)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Writes a vector to `array[index : index + 16]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = address(context, builder, array, args[0], args[1])
        builder.store(args[2], builder.bitcast(at, _VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, _LANES), emit


def _permuted_words(builder: Any, table: Any, codes: Any) -> Any:
    """Emits `table[codes]` for a table of 128 words, with AVX-512's permutes, which each choose among 32."""
    signature = ir.FunctionType(_WORDS, [_WORDS] * 3)
    permute = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx512.vpermi2var.d.512")
    vectors = builder.bitcast(table, _WORDS.as_pointer())
    parts = [builder.load(builder.gep(vectors, [_INT(part)]), align=4) for part in range(CODES // WIDTH)]
    indices = builder.zext(
        builder.load(builder.bitcast(codes, ir.VectorType(ir.IntType(8), WIDTH).as_pointer()), align=1), _WORDS
    )
    found = [builder.call(permute, [parts[part], indices, parts[part + 1]]) for part in range(0, len(parts), 2)]
    for bit in (32, 64):
        is_set = builder.icmp_unsigned("!=", builder.and_(indices, _words(bit)), _words(0))
        found = [builder.select(is_set, high, low) for low, high in zip(found[::2], found[1::2], strict=True)]
    return found[0]


def _loaded_words(builder: Any, table: Any, codes: Any) -> Any:
    """Emits `table[codes]`, a lane at a time."""
    words = _words(0)
    for lane in range(WIDTH):
        code = builder.zext(builder.load(builder.gep(codes, [_INT(lane)])), ir.IntType(64))
        words = builder.insert_element(words, builder.load(builder.gep(table, [code])), _INT(lane))
    return words


@intrinsic
def by_code(_: Any, table: Any, row: Any, codes: Any, index: Any) -> Any:
    """Returns `table[row + c]` for the 16 codes `c` from `codes[index]` on, except that lane 0 is 0.

    Codes are bytes under `CODES`. Every processor gets the same result, and one with AVX-512 gets it sooner.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, _, features = context.codegen().magic_tuple()
        words = (_permuted_words if "+avx512f" in features.split(",") else _loaded_words)(
            builder,
            builder.bitcast(address(context, builder, table, *args[:2]), _INT.as_pointer()),
            address(context, builder, codes, *args[2:]),
        )
        return builder.bitcast(builder.insert_element(words, _INT(0), _INT(0)), _VECTOR)

    return _LANES(table, types.intp, codes, types.intp), emit


@intrinsic
def low_halves(_: Any, value: Any) -> Any:
    """Returns the coarse floats whose high 16 bits are kept in the low 16 bits of these."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(args[0], _WORDS), _words(16)), _VECTOR)

    return _LANES(_LANES), emit


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    """Returns `a + b`, lane by lane."""
    return _LANES(_LANES, _LANES), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def mul(_: Any, a: Any, b: Any) -> Any:
    """Returns `a * b`, lane by lane."""
    return _LANES(_LANES, _LANES), lambda context, builder, signature, args: builder.fmul(*args)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Returns `a * b + c`, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(builder.fmul(args[0], args[1], flags=_FUSE), args[2], flags=_FUSE)

    return _LANES(_LANES, _LANES, _LANES), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Returns the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for step in (8, 4, 2, 1):
            sums = builder.fadd(sums, shuffle(builder, sums, sums, [lane ^ step for lane in range(WIDTH)]))
        return builder.extract_element(sums, _INT(0))

    return types.float32(_LANES), emit


@intrinsic
def slide(_: Any, value: Any, by: Any) -> Any:
    """Returns a vector whose lane `k` is lane `k + by`, or 0 where there is none. `by` may vary at run time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(_INT, WIDTH)
        steps = builder.insert_element(ir.Constant(integers, None), args[1], _INT(0))
        sources = builder.add(shuffle(builder, steps, steps, [0] * WIDTH), ir.Constant(integers, list(range(WIDTH))))
        wrapped = builder.and_(sources, ir.Constant(integers, [WIDTH - 1] * WIDTH))
        moved = _ZEROS
        for lane in range(WIDTH):
            source = builder.extract_element(wrapped, _INT(lane))
            moved = builder.insert_element(moved, builder.extract_element(args[0], source), _INT(lane))
        return builder.select(builder.icmp_unsigned("==", sources, wrapped), moved, _ZEROS)

    return _LANES(_LANES, types.int32), emit


def _rotation(by: int) -> Callable[[Lanes], Lanes]:
    """Returns an operation that gives lane `k` the value of lane `k + by`, and wraps round at the ends."""
    order = [(lane + by) % WIDTH for lane in range(WIDTH)]

    def typed(_: Any, value: Any) -> Any:
        return _LANES(_LANES), lambda context, builder, signature, args: shuffle(builder, args[0], args[0], order)

    return intrinsic(typed)


up1, up2, up4 = (_rotation(-by) for by in (1, 2, 4))
down1, down2, down4 = (_rotation(by) for by in (1, 2, 4))
