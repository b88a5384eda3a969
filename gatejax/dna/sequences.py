"""DNA as small integers: A, C, G, T are 0 to 3, so that 3 - base is the complement; anything else is 4."""

from typing import TypeAlias

import numpy as np
from jaxtyping import UInt8

from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

Bases: TypeAlias = UInt8[np.ndarray, "_length"]
UNKNOWN = 4

_CODES = np.full(256, UNKNOWN, np.uint8)
_CODES[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2
_LETTERS = np.frombuffer(b"ACGTN", np.uint8)


def encode(text: str) -> Bases:
    """Returns the bases of a text, in either case. Any letter but A, C, G and T becomes UNKNOWN."""
    return _CODES[np.frombuffer(text.encode(), np.uint8)]


def decode(bases: Bases) -> str:
    """Returns bases as upper-case text, with N for UNKNOWN."""
    return _LETTERS[bases].tobytes().decode()


@compiled
def reverse_complement(bases: Bases) -> Bases:
    """Returns the other strand. Unknown bases stay unknown."""
    result = np.empty_like(bases)
    for i in range(len(bases)):
        base = bases[len(bases) - 1 - i]
        result[i] = base if base == UNKNOWN else 3 - base
    return result


@inlined
def strand_base(bases: Bases, strand: int, at: int) -> int:
    """Returns a base of a sequence or, if `strand` is 1, of its reverse complement. An unknown base reads as A."""
    return widen(bases[unsigned(len(bases) - 1 - at if strand else at)] & 3) ^ 3 * strand
