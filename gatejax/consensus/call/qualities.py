"""Calibrates base qualities.

A raw quality means different things by its source and by the raw quality of its whole read. The errors that no score
foresaw are commonest in reads that already expect many.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int64, UInt8

from gatejax.dna.sequences import Bases
from gatejax.evaluation.calibration import KNOTS, error_of, quality_of
from gatejax.kernels.compiled import compiled

MAX_QUALITY = 60
# Classes 0 and 1 are bases that at most one, or two, passes cover. The rest go by their molecule's raw quality.
_CLASS_EDGES = (16, 20, 23, 26, 30, 35, 42)
CLASSES = 3 + len(_CLASS_EDGES)
_KNOT_STEP = float(KNOTS[1])
_ERRORS = error_of(np.arange(256))  # Of each quality.
_LOG_ERROR_A_QUALITY = np.float32(np.log(0.1) / 10)


class Source(IntEnum):
    """What gave a base its raw quality. Each source has calibration curves of its own."""

    EVIDENCE = 0  # The evidence, with the network left out.
    SKIPPED = 1  # The evidence, where it was too sure to need the network.
    NETWORK = 2


PATCHED = len(Source)  # In place of a source, for a base of a patch. No curve applies to it.


class Calls(NamedTuple):
    """A polished read, before calibration."""

    bases: Bases
    raw: Float32[np.ndarray, "length"]  # Qualities.
    source: UInt8[np.ndarray, "length"]
    coverage: Int64[np.ndarray, "length"]
    ambiguity: Float[np.ndarray, "length"]  # The error probability that comes of not knowing a length, or the strand.
    strand_difference: int  # As `Patch.difference`, over the whole read.


def uncalibrated() -> Float[np.ndarray, "source class knot"]:
    """Returns calibration curves that leave every quality as it is."""
    return np.tile(KNOTS, (len(Source), CLASSES, 1))


def calibrate(calls: Calls, curves: Float[np.ndarray, "source class knot"]) -> UInt8[np.ndarray, "length"]:
    """Returns the calibrated quality of each base, apart from its ambiguity."""
    qualities = np.empty(len(calls.raw), np.uint8)
    _follow_curves(calls.raw, curve_numbers(calls), curves.reshape(-1, len(KNOTS)), qualities)
    return qualities


@compiled
def _follow_curves(
    raw: Float32[np.ndarray, "length"],
    numbers: UInt8[np.ndarray, "length"],
    curves: Float[np.ndarray, "curve knot"],
    qualities: UInt8[np.ndarray, "length"],
) -> None:
    """Gives `qualities` the value of each base's curve at its raw quality. A base that has no curve keeps that."""
    for base in range(len(raw)):
        quality = np.float64(raw[base])
        if numbers[base] < len(curves):
            place = min(max(quality / _KNOT_STEP, 0.0), curves.shape[1] - 1.001)
            knot = int(place)
            low, high = curves[numbers[base], knot], curves[numbers[base], knot + 1]
            quality = low + (place - knot) * (high - low)
        qualities[base] = np.rint(min(max(quality, 0.0), MAX_QUALITY))


def with_ambiguity(
    qualities: UInt8[np.ndarray, "length"], ambiguity: Float[np.ndarray, "length"]
) -> tuple[UInt8[np.ndarray, "length"], float]:
    """Adds each base's ambiguity to its error probability. Returns the qualities, and the errors added."""
    at, lowered = np.flatnonzero(ambiguity > 0), qualities.copy()
    if not len(at):
        return lowered, 0.0
    lowered[at] = np.rint(np.maximum(quality_of(error_of(qualities[at]) + ambiguity[at]), 0))
    return lowered, float((error_of(lowered[at]) - error_of(qualities[at])).sum())


def read_quality(qualities: UInt8[np.ndarray, "length"]) -> float:
    """Returns the Phred quality of the bases' mean error probability."""
    return float(quality_of(_ERRORS.take(qualities).sum() / len(qualities)))


def curve_numbers(calls: Calls) -> UInt8[np.ndarray, "length"]:
    """Returns which curve calibrates each base, counting through the classes of each source."""
    numbers = np.empty(len(calls.raw), np.uint8)
    _number_curves(calls.raw, calls.source, calls.coverage, numbers)
    return numbers


@compiled
def _number_curves(
    raw: Float32[np.ndarray, "length"],
    sources: UInt8[np.ndarray, "length"],
    coverage: Int64[np.ndarray, "length"],
    numbers: UInt8[np.ndarray, "length"],
) -> None:
    errors, counted, deep_class = 0.0, 0, 2
    for base in range(len(raw)):
        if coverage[base] > 2 and sources[base] != PATCHED:
            counted += 1
            if raw[base] < MAX_QUALITY:
                errors += np.exp(raw[base] * _LOG_ERROR_A_QUALITY)
    for edge in _CLASS_EDGES:
        deep_class += errors < np.exp(edge * _LOG_ERROR_A_QUALITY) * max(counted, 1)
    for base in range(len(raw)):
        numbers[base] = sources[base] * CLASSES + (deep_class if coverage[base] > 2 else int(coverage[base] == 2))
