"""Reads tables of the current that each k-mer gives in a pore."""

from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int64
from safetensors.numpy import load

from gatejax.dna.sequences import UNKNOWN, Bases, encode
from gatejax.errors import GatejaxError
from gatejax.io.tables import rows_of

SHIPPED_PORE, SHIPPED_TABLE = "R9.4.1", "r9.4.1_levels.safetensors"


class Levels(NamedTuple):
    """The mean current of every k-mer in one pore."""

    means: Float32[np.ndarray, "kmers"]  # In the order of their k-mers, with a mean of 0 and a spread of 1.
    k: int
    centre: int  # The base of a k-mer that sways the current most.

    @classmethod
    def of(cls, means: Float32[np.ndarray, "kmers"]) -> "Levels":
        """Returns the table of these means, standardised, with its k and its most influential base worked out."""
        k = round(np.log(len(means)) / np.log(4))
        means = ((means - means.mean()) / means.std()).astype(np.float32)
        sway = [means.reshape(4**place, 4, -1).mean((0, 2)).var() for place in range(k)]
        return cls(means, k, int(np.argmax(sway)))

    def kmers(self, bases: Bases) -> Int64[np.ndarray, "length"]:
        """Returns the index of the k-mer round each base. Past the ends, and for an unknown base, it reads A."""
        padded = np.pad(bases & 3, (self.centre, self.k - 1 - self.centre)).astype(np.int64)
        return np.correlate(padded, 4 ** np.arange(self.k)[::-1])


def shipped_levels() -> Levels:
    """Returns the shipped table, which `experiments/recipes/fit_levels.py` fitted to real R9.4.1 reads."""
    return Levels.of(load(files(__package__).joinpath(SHIPPED_TABLE).read_bytes())["means"])


def read_levels(path: Path) -> Levels:
    """Reads a table whose rows are a k-mer and its mean level in any unit, as in Oxford Nanopore's `kmer_models`."""
    table, columns = {}, set()
    for number, (kmer, level, *others) in rows_of(path, 2, ("level_mean", "mean", "level")):
        columns.add(len(others))
        if len(columns) > 1:  # An empty cell would let the next stand in for the level.
            raise GatejaxError(f"{path}: line {number} has more or fewer columns than those before it")
        try:
            table[kmer.upper().replace("U", "T")] = float(level)
        except ValueError as error:
            raise GatejaxError(f"{path}: line {number} gives {level} as a level") from error
    kmers, means = sorted(table), np.array([table[kmer] for kmer in sorted(table)], np.float32)
    whole = kmers and len(kmers) == 4 ** len(kmers[0]) and len(set(map(len, kmers))) == 1
    if not whole or UNKNOWN in encode("".join(kmers)) or not np.isfinite(means).all() or not means.std():
        raise GatejaxError(f"{path}: must give a level for every k-mer of A, C, G and T, of one length")
    return Levels.of(means)
