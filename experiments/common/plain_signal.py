"""Simulates signal from any table of levels: each k-mer's level, held for a random time, with noise.

It is far plainer than real signal, and serves where a pore has no fitted model.
"""

import numpy as np
from jaxtyping import Int16

from gatejax.dna.sequences import Bases
from gatejax.nanopore.signal.levels import Levels
from gatejax.nanopore.signal.simulation import as_counts

_SAMPLES_A_BASE, _DWELL_SHAPE = 9.0, 1.8
_LEVEL_ERROR, _NOISE = 0.1, 0.14  # In units of the levels' spread: for each base, and for each sample.


def plain_signal(template: Bases, levels: Levels, rng: np.random.Generator) -> Int16[np.ndarray, "samples"]:
    """Returns a read's raw signal. Speed, scale and noise differ from read to read."""
    mean = _SAMPLES_A_BASE * np.exp(rng.normal(0, 0.08))
    dwells = 1 + np.rint(rng.gamma(_DWELL_SHAPE, (mean - 1) / _DWELL_SHAPE, len(template))).astype(int)
    base_levels = levels.means[levels.kmers(template)] + rng.normal(0, _LEVEL_ERROR, len(template))
    filtered = np.convolve(np.repeat(base_levels, dwells), [0.15, 0.7, 0.15], "same")
    return as_counts(filtered + rng.normal(0, _NOISE * np.exp(rng.normal(0, 0.1)), len(filtered)), rng)
