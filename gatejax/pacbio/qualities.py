"""Calibrated base qualities. A raw quality means different things by its source and by the passes behind it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int64, UInt8

from gatejax.evaluation.calibration import KNOTS, error_of, fit_curve, quality_of
from gatejax.evaluation.concordance import compare
from gatejax.pacbio.sequences import Bases, decode

MAX_QUALITY = 60
COVERAGE_CLASSES = (0, 2, 3, 4, 6, 8, 12, 18)  # The least coverage of each.


class Source(IntEnum):
    EVIDENCE = 0  # With the network left out.
    SKIPPED = 1  # The evidence, where it left too little doubt to need the network.
    NETWORK = 2


class Calls(NamedTuple):
    """A polished read, before calibration."""

    bases: Bases
    raw: Float[np.ndarray, "length"]  # Qualities.
    source: UInt8[np.ndarray, "length"]
    coverage: Int64[np.ndarray, "length"]


def uncalibrated() -> Float[np.ndarray, "source coverage_class knot"]:
    return np.tile(KNOTS, (len(Source), len(COVERAGE_CLASSES), 1))


def calibrate(calls: Calls, curves: Float[np.ndarray, "source coverage_class knot"]) -> UInt8[np.ndarray, "length"]:
    place = np.clip(calls.raw / KNOTS[1], 0, len(KNOTS) - 1.001)
    knot = place.astype(int)
    below = _curve_numbers(calls) * len(KNOTS) + knot
    low, high = curves.take(below), curves.take(below + 1)
    return np.rint(np.clip(low + (place - knot) * (high - low), 0, MAX_QUALITY)).astype(np.uint8)


def fit_curves(labelled: Sequence[tuple[Calls, str]]) -> Float[np.ndarray, "source coverage_class knot"]:
    """From calls and their truths. A curve that has no bases stays uncalibrated."""
    numbers = np.concatenate([_curve_numbers(calls).astype(np.uint8) for calls, _ in labelled])
    raw = np.concatenate([calls.raw for calls, _ in labelled])
    errors = np.concatenate([errors_by_base(decode(calls.bases), truth) for calls, truth in labelled])
    curves = uncalibrated()
    for number in np.unique(numbers):
        curves.reshape(-1, len(KNOTS))[number] = fit_curve(raw[numbers == number], errors[numbers == number])
    return curves


def errors_by_base(read: str, truth: str) -> Int64[np.ndarray, "length"]:
    return np.bincount(compare(read, truth).error_positions(), minlength=len(read))


def read_quality(qualities: UInt8[np.ndarray, "length"]) -> float:
    """Of the mean error probability."""
    return float(quality_of(np.bincount(qualities) @ error_of(np.arange(int(qualities.max()) + 1)) / len(qualities)))


def _curve_numbers(calls: Calls) -> Int64[np.ndarray, "length"]:
    classes = np.searchsorted(COVERAGE_CLASSES, np.arange(calls.coverage.max() + 1), side="right") - 1
    return calls.source.astype(int) * len(COVERAGE_CLASSES) + classes.take(calls.coverage)
