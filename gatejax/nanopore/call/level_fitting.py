"""Scales a read so that its signal fits the levels of the bases that a first, quick call finds in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from gatejax.nanopore.call.decoding import CHUNK, ChunkCaller
from gatejax.nanopore.signal.levels import shipped_levels
from gatejax.nanopore.signal.resquiggle import fit_line, resquiggle
from gatejax.nanopore.signal.scaling import Scaled

_PROBES = 3  # Chunks of a read that get a first call.
_LEAST_BASES = 30
_MOST_SLOPE, _MOST_SHIFT = 1.6, 0.8  # A fit beyond these has failed.


class Points(NamedTuple):
    """The expected level and the mean signal of each base of a chunk that lasts long enough to show its level."""

    levels: Float32[np.ndarray, "base"]
    means: Float32[np.ndarray, "base"]


def probe_starts(length: int) -> list[int]:
    """Returns the starts of a few chunks, spread evenly over a signal."""
    count = min(max(length // CHUNK, 1), _PROBES)
    return [max((2 * number + 1) * length // (2 * count) - CHUNK // 2, 0) for number in range(count)]


class Prober:
    """Calls chunks, and aligns each to the levels of its own call. Safe to share between threads."""

    def __init__(self, caller: ChunkCaller) -> None:
        self._caller, self._table = caller, shipped_levels()

    def __call__(self, chunks: Sequence[Float32[np.ndarray, "sample"]]) -> list[Points]:
        found = []
        for chunk, call in zip(chunks, self._caller(chunks), strict=True):
            if len(call.bases) < _LEAST_BASES:
                found.append(Points(chunk[:0], chunk[:0]))
                continue
            placement = resquiggle(chunk, levels := self._table.means[self._table.kmers(call.bases)])
            found.append(Points(levels[placement.steady], placement.means[placement.steady]))
        return found


def fitted(scaled: Scaled, probes: Sequence[Points]) -> Scaled:
    """Returns the signal on the scale of the levels, or as it is if its chunks fix no sound line."""
    levels, means = map(np.concatenate, zip(*probes, strict=True))
    # Each k-mer counts once, or a miscalled repeat would outweigh the rest and confirm the scaling that misled it.
    levels, kmers = np.unique(levels, return_inverse=True)
    means = (np.bincount(kmers, means) / np.bincount(kmers)).astype(np.float32)
    line = fit_line(levels, means, np.ones(len(levels), bool))
    is_sound = line and 1 / _MOST_SLOPE < line.slope < _MOST_SLOPE and abs(line.intercept) < _MOST_SHIFT
    return scaled.fitted(*line) if line and is_sound else scaled
