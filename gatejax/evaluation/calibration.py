"""Converts between qualities and error probabilities, and fits the curves that calibrate raw qualities."""

import numpy as np
from jaxtyping import Float, Integer, Real

KNOTS = np.arange(0.0, 66.0, 5.0)  # Raw qualities at which a calibration curve is stored.
_PSEUDO_ERRORS = 2.0


def quality_of(error: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Returns the Phred quality of each error probability, at most 100."""
    return -10 * np.log10(np.maximum(error, 1e-10))


def error_of(quality: Float[np.ndarray, "*shape"] | Integer[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """Returns the error probability of each Phred quality."""
    return 10 ** (quality / -10)


def fit_curve(
    raw: Float[np.ndarray, "bases"],
    errors: Real[np.ndarray, "bases"],
    fallback: Float[np.ndarray, "knot"] | None = None,
) -> Float[np.ndarray, "knot"]:
    """Returns the quality to report at each knot, given each base's raw quality and the errors charged to it.

    The curve is moved until the bases round each knot have as many errors as it predicts. A knot with few errors
    follows `fallback` or, without one, the trend of the knots below it. The curve never falls.
    """
    levels = np.rint(np.clip(raw, 0, KNOTS[-1]) * 4).astype(int)
    bases, seen = np.bincount(levels, minlength=1), np.bincount(levels, errors, minlength=1)
    grid = np.arange(len(bases)) / 4
    shares = np.maximum(0, 1 - np.abs(grid - KNOTS[:, None]) / 5)
    curve = KNOTS.copy()
    for _ in range(100):
        predicted, observed = shares @ (bases * error_of(np.interp(grid, KNOTS, curve))), shares @ seen
        trend = np.append(0, curve[:-1] + 3) if fallback is None else fallback
        curve += 0.5 * quality_of((observed + _PSEUDO_ERRORS) / (predicted + _PSEUDO_ERRORS * error_of(curve - trend)))
    from scipy.optimize import isotonic_regression  # Slow to import, and polishing does not need it.

    # Where the curve would fall, the knots that saw few errors give way to those that saw many.
    return isotonic_regression(np.maximum(curve, 0), weights=observed + 0.1).x
