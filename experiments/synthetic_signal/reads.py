"""Turns signal on the scale of the levels into a training read."""

import numpy as np
from jaxtyping import Float32, UInt8
from scipy.signal import lfilter

from gatejax.nanopore.learning.labels import SEGMENT, LabelledRead, Segments
from gatejax.nanopore.scaling import LIMIT, MAD_TO_SD
from gatejax.training.splits import Split

SEGMENTS_A_READ = 4


def as_another_run(signal: Float32[np.ndarray, "sample"], rng: np.random.Generator) -> Float32[np.ndarray, "sample"]:
    """Through another amplifier's filter, about half the time with a little slow noise, and scaled as a read is."""
    lag, memory = rng.normal(0, 0.13), rng.uniform(0.5, 0.98)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(len(signal)))
    values = lfilter([1 - lag, lag], [1], signal) + max(rng.uniform(-0.05, 0.06), 0) * noise
    values -= np.median(values)
    return np.clip(values / (MAD_TO_SD * np.median(np.abs(values))), -LIMIT, LIMIT).astype(np.float32)


def training_read(
    name: str,
    chemistry: str,
    signal: Float32[np.ndarray, "sample"],
    marks: UInt8[np.ndarray, "sample"],
    rng: np.random.Generator,
) -> LabelledRead:
    """`marks` are as `Segments.bases`. What is over SEGMENTS_A_READ is left out."""
    columns = as_another_run(signal, rng).astype(np.float16), marks
    segments = Segments(*(column[: SEGMENTS_A_READ * SEGMENT].reshape(SEGMENTS_A_READ, SEGMENT) for column in columns))
    starts = [number * SEGMENT for number in range(SEGMENTS_A_READ)]
    return LabelledRead(name, chemistry, segments, starts, [Split.TRAIN] * SEGMENTS_A_READ, 0)
