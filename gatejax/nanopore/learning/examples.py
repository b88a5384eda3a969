"""Crops training chunks from labelled segments, and disturbs them as other pores and runs would."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int32

from gatejax.nanopore.learning.labels import SEGMENT, Segments

LONGEST_CHUNK = 3000
_LEAST_SAMPLES_A_LABEL = 6.5
_WARP, _SCALE, _OFFSET, _NOISE = 0.12, 0.06, 0.1, 0.12


class Chunks(NamedTuple):
    signal: Float32[np.ndarray, "batch sample"]
    labels: Int32[np.ndarray, "batch label"]  # A, C, G, T as 1 to 4, then at least one 0.
    places: Int32[np.ndarray, "batch label"]  # Each label's sample; for a 0, the number of samples.
    guide: Float32[np.ndarray, "batch"]  # The weight of `places` in the loss.


def crop(segments: Segments, samples: int, rng: np.random.Generator | None = None, guide: float = 0) -> Chunks:
    """With no `rng`, the middle of each as it is. A chunk of too many bases is slowed down until they fit."""
    count, room = len(segments.signal), int(samples / _LEAST_SAMPLES_A_LABEL)
    chunks = Chunks(
        np.empty((count, samples), np.float32),
        np.zeros((count, room + 1), np.int32),
        np.full((count, room + 1), samples, np.int32),
        np.full(count, guide, np.float32),
    )
    for row, (signal, bases) in enumerate(zip(*segments, strict=True)):
        warped = rng is not None and rng.random() < 0.6
        span = min(int(samples * np.exp(rng.normal(0, _WARP))), SEGMENT) if rng and warped else samples
        start = int(rng.integers(SEGMENT - span + 1)) if rng else (SEGMENT - span) // 2
        places = np.flatnonzero(bases[start : start + span])
        span = span if len(places) <= room else int(places[room])
        chunks.signal[row] = signal[start + np.arange(samples) * span // samples]
        chunks.labels[row, : min(len(places), room)] = bases[start + places[:room]]
        chunks.places[row, : min(len(places), room)] = places[:room] * samples // span
    if rng is None:
        return chunks
    noise = rng.standard_normal((count, samples)) * _NOISE * np.maximum(rng.uniform(-1, 1, (count, 1)), 0)
    disturbed = chunks.signal * np.exp(rng.normal(0, _SCALE, (count, 1))) + rng.normal(0, _OFFSET, (count, 1)) + noise
    return chunks._replace(signal=disturbed.astype(np.float32))
