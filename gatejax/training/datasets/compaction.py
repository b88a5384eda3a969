"""Rearranges arrays, with no loss, into bytes that deflate well."""

import numpy as np
from jaxtyping import Float16, UInt16


def compacted(array: np.ndarray) -> bytes:
    """Returns the first byte of every value, then the second of every value, and so on."""
    values = _ranked(array.reshape(len(array), -1)) if array.dtype == np.float16 else array
    return np.ascontiguousarray(values).view(np.uint8).reshape(-1, values.itemsize).T.tobytes()


def expanded(content: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """Returns the array that `compacted` was given."""
    values = np.stack(list(np.frombuffer(content, np.uint8).reshape(dtype.itemsize, -1)), axis=1)
    if dtype == np.float16:
        return _unranked(values.view(np.uint16).reshape(2, shape[0], -1)).reshape(shape)
    return values.view(dtype).reshape(shape)


def _ranked(rows: Float16[np.ndarray, "row sample"]) -> UInt16[np.ndarray, "2 row sample"]:
    """Returns each row's distinct values in order and each sample's rank among them, both as differences.

    Signal comes from a digitiser, so a row has a few hundred values whatever its scaling, and neighbours are close.
    """
    bits = np.ascontiguousarray(rows).view(np.int16)
    keys = _in_order(bits)
    order = np.argsort(keys, axis=1, kind="stable")
    ascending = np.take_along_axis(keys, order, axis=1)
    sorted_ranks = np.cumsum(np.diff(ascending, axis=1, prepend=ascending[:, :1]) != 0, axis=1, dtype=np.int32)
    distinct, ranks = np.repeat(ascending[:, -1:], keys.shape[1], axis=1), np.empty_like(keys)
    np.put_along_axis(distinct, sorted_ranks, ascending, axis=1)
    np.put_along_axis(ranks, order, sorted_ranks, axis=1)
    steps = np.diff(np.stack([distinct, ranks]), axis=2, prepend=np.int16(0))
    return ((steps << 1) ^ (steps >> 15)).view(np.uint16)  # Zigzag: a small step of either sign has no high byte.


def _unranked(zigzag: UInt16[np.ndarray, "2 row sample"]) -> Float16[np.ndarray, "row sample"]:
    """Returns the rows that `_ranked` was given."""
    distinct, ranks = np.cumsum((zigzag >> 1) ^ -(zigzag & 1), axis=2, dtype=np.uint16)
    return _in_order(np.take_along_axis(distinct, ranks, axis=1).view(np.int16)).view(np.float16)


def _in_order(bits: np.ndarray) -> np.ndarray:
    """Turns the bits of half floats into integers that sort as the floats do, and back."""
    return bits ^ ((bits >> 15) & 0x7FFF)
