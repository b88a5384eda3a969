"""Markov chains that stand for genomes. They hold none of a genome's sequence, such as the prophages of E. coli."""

from typing import TypeAlias

import numpy as np
from jaxtyping import Float, Int64, UInt8

from gatejax.dna.sequences import Bases

_ORDER = 4

Composition: TypeAlias = Float[np.ndarray, "word"]  # The log probability of a word's last base, given the others.


def words(bases: Bases) -> Int64[np.ndarray, "base"]:
    """Returns the index of the word that each base makes with the _ORDER bases before it."""
    return np.convolve((bases & 3).astype(np.int64), 4 ** np.arange(_ORDER + 1))[: len(bases)]


def composition_of(*strands: Bases) -> Composition:
    """Returns the Markov chain fitted to some sequences. With none, it is uniform."""
    size = 4 ** (_ORDER + 1)
    counts = sum((np.bincount(words(strand), minlength=size) for strand in strands), np.full(size, 5.0))
    return np.log(counts / counts.reshape(-1, 4).sum(1).repeat(4))


def draw_bases(
    composition: Composition, rows: int, length: int, rng: np.random.Generator
) -> UInt8[np.ndarray, "row base"]:
    """Draws rows of bases from a Markov chain."""
    bases, before = np.empty((rows, length), np.uint8), rng.integers(4**_ORDER, size=rows)
    for column in bases.T:
        column[:] = (composition.reshape(-1, 4)[before] + rng.gumbel(size=(rows, 4))).argmax(1)
        before = (4 * before + column) % 4**_ORDER
    return bases
