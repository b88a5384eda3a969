"""Calibrates base qualities.

A raw quality means different things by its source and by the raw quality of its whole read. The errors that no score
foresaw are commonest in reads that already expect many.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int64, UInt8

from gatejax.dna.sequences import Bases
from gatejax.evaluation.calibration import KNOTS, error_of, quality_of

MAX_QUALITY = 60
# Classes 0 and 1 are bases that at most one, or two, passes cover. The rest go by their molecule's raw quality.
_CLASS_EDGES = (16, 20, 23, 26, 30, 35, 42)
CLASSES = 3 + len(_CLASS_EDGES)


class Source(IntEnum):
    """What gave a base its raw quality. Each source has calibration curves of its own."""

    EVIDENCE = 0  # The evidence, with the network left out.
    SKIPPED = 1  # The evidence, where it was too sure to need the network.
    NETWORK = 2


PATCHED = len(Source)  # In place of a source, for a base of a patch. No curve applies to it.


class Calls(NamedTuple):
    """A polished read, before calibration."""

    bases: Bases
    raw: Float[np.ndarray, "length"]  # Qualities.
    source: UInt8[np.ndarray, "length"]
    coverage: Int64[np.ndarray, "length"]
    ambiguity: Float[np.ndarray, "length"]  # The error probability that comes of not knowing a length, or the strand.
    strand_difference: int  # As `Patch.difference`, over the whole read.


def uncalibrated() -> Float[np.ndarray, "source class knot"]:
    """Returns calibration curves that leave every quality as it is."""
    return np.tile(KNOTS, (len(Source), CLASSES, 1))


def calibrate(calls: Calls, curves: Float[np.ndarray, "source class knot"]) -> UInt8[np.ndarray, "length"]:
    """Returns the calibrated quality of each base, apart from its ambiguity."""
    place = np.clip(calls.raw / KNOTS[1], 0, len(KNOTS) - 1.001)
    knot = place.astype(int)
    below = curve_numbers(calls) * len(KNOTS) + knot
    low, high = curves.take(below, mode="clip"), curves.take(below + 1, mode="clip")
    qualities = np.where(calls.source == PATCHED, calls.raw, low + (place - knot) * (high - low))
    return np.rint(np.clip(qualities, 0, MAX_QUALITY)).astype(np.uint8)


def with_ambiguity(
    qualities: UInt8[np.ndarray, "length"], ambiguity: Float[np.ndarray, "length"]
) -> tuple[UInt8[np.ndarray, "length"], float]:
    """Adds each base's ambiguity to its error probability. Returns the qualities, and the errors added."""
    at, lowered = np.flatnonzero(ambiguity), qualities.copy()
    lowered[at] = np.rint(np.maximum(quality_of(error_of(qualities[at]) + ambiguity[at]), 0))
    return lowered, float((error_of(lowered[at]) - error_of(qualities[at])).sum())


def read_quality(qualities: UInt8[np.ndarray, "length"]) -> float:
    """Returns the Phred quality of the bases' mean error probability."""
    return float(quality_of(np.bincount(qualities) @ error_of(np.arange(int(qualities.max()) + 1)) / len(qualities)))


def curve_numbers(calls: Calls) -> Int64[np.ndarray, "length"]:
    """Returns which curve calibrates each base, counting through the classes of each source."""
    deep = calls.coverage > 2
    counted = deep & (calls.source != PATCHED)
    mean_error = error_of(calls.raw[counted & (calls.raw < MAX_QUALITY)]).sum() / max(counted.sum(), 1)
    classes = np.where(deep, 2 + np.searchsorted(_CLASS_EDGES, quality_of(mean_error)), calls.coverage == 2)
    return calls.source.astype(int) * CLASSES + classes
