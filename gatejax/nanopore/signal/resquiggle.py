"""Finds where in a read's signal each base of its sequence lies."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int64

from gatejax.kernels.compiled import compiled, widen

_POOL = 2  # Samples are taken in pairs, which is also the shortest that a base can be.
_BAND = 768
_NOISE = 0.22  # In units of the levels' spread.
_WORST = 4.0  # No sample costs more nats than this.
_OUTSIDE = 1.6  # What a sample costs before the sequence or after it: more than a right level, less than a wrong one.
_STEADY = 6  # Samples.
_LEAST_BASES, _LEAST_SPREAD = 20, 0.2  # To fit a line to.
_SMOOTHING = 40  # Bases.
_MOST_RESIDUAL = 0.35  # The mean distance of the bases' signal from their levels, in units of the levels' spread.


class Placement(NamedTuple):
    """Where each base lies in a signal, and how well the signal there fits the base's level."""

    edges: Int64[np.ndarray, "bases+1"]  # In samples. Bases that the signal never reached are empty.
    means: Float32[np.ndarray, "bases"]  # Of each base's samples, in the signal's own units.
    fits: Bool[np.ndarray, "bases"]  # The alignment gets lost now and then, and the bases may be wrong.

    @property
    def steady(self) -> Bool[np.ndarray, "bases"]:
        """Whether each base fits, and lasts long enough for its mean to show its level."""
        return self.fits & (np.diff(self.edges) >= _STEADY)


class Line(NamedTuple):
    """The line `signal = slope * level + intercept`."""

    slope: float
    intercept: float


def resquiggle(signal: Float32[np.ndarray, "samples"], levels: Float32[np.ndarray, "bases"]) -> Placement:
    """Aligns a signal to the levels of its bases, twice: the first time shows how it should be scaled."""
    pooled = signal[: len(signal) // _POOL * _POOL].reshape(-1, _POOL).mean(1)
    sums = np.append(0, np.cumsum(pooled, dtype=float))
    slope = max(pooled.std(), _LEAST_SPREAD) / max(levels.std(), _LEAST_SPREAD)
    intercept, step = pooled.mean() - slope * levels.mean(), float(np.clip(len(levels) / len(pooled), 0.05, 0.5))
    costs = np.float32(-np.log(step / (1 - step))), np.float32(_OUTSIDE + np.log(1 - step))
    for last in (False, True):
        edges = _viterbi(((pooled - intercept) / slope).astype(np.float32), levels, *costs)
        means = (np.diff(sums[edges]) / np.maximum(np.diff(edges), 1)).astype(np.float32)
        if not last and (line := fit_line(levels, means, np.diff(edges) * _POOL >= _STEADY)):
            slope, intercept = max(line.slope, slope / 2), line.intercept
    residuals = np.where(np.diff(edges) > 0, np.abs((means - intercept) / slope - levels), 10)
    smoothed = np.convolve(residuals, np.ones(_SMOOTHING) / _SMOOTHING)[_SMOOTHING // 2 :][: len(residuals)]
    return Placement(edges * _POOL, means, smoothed < _MOST_RESIDUAL)


def fit_line(
    levels: Float32[np.ndarray, "bases"], means: Float32[np.ndarray, "bases"], used: Bool[np.ndarray, "bases"]
) -> Line | None:
    """Returns the slope and the intercept of the used means against their levels, or None if they fix no line."""
    if used.sum() < _LEAST_BASES or (used_levels := levels[used]).std() < _LEAST_SPREAD:
        return None
    slope = float(((used_levels - used_levels.mean()) * means[used]).mean() / used_levels.var())
    return Line(slope, float(means[used].mean() - slope * used_levels.mean())) if slope > 0 else None


@compiled
def _viterbi(
    signal: Float32[np.ndarray, "samples"], levels: Float32[np.ndarray, "bases"], step: Any, outside: Any
) -> Int64[np.ndarray, "bases+1"]:
    """Returns the sample at which each base starts, and the last ends, on the cheapest path through the levels.

    State 0 comes before the bases, state `s` is base `s - 1`, and the last state comes after them. Each sample stays in
    its state, or steps to the next at a cost of `step`:

        cost[t, s] = min(cost[t-1, s], cost[t-1, s-1] + step) + min((signal[t] - level[s])^2 / (2 _NOISE^2), _WORST)

    In the first and the last state, a sample costs `outside` in place of the second term. The path starts in state 0,
    and ends in whichever state is cheapest. Only a band of _BAND states is computed, with 1e9 for those beyond it, and
    only its choices are kept, as [samples, band]. The band moves on by one state whenever its best state is past its
    middle. Every eighth sample the least cost is subtracted from all, which keeps float32 exact enough.
    """
    states = len(levels) + 2
    width = min(_BAND, states)
    padded = np.zeros(states, np.float32)
    padded[1:-1] = levels
    stepped, lows = np.empty((len(signal), width), np.bool_), np.empty(len(signal), np.int64)
    # Index 1 is the band's first state.
    old, new = np.full(width + 2, 1e9, np.float32), np.full(width + 2, 1e9, np.float32)
    old[1], low, best, weight = 0, 0, 0, np.float32(0.5 / _NOISE**2)
    for time, sample in enumerate(signal):
        shift = int(best > width // 2 and low + width < states)
        low += shift
        lows[time], before, band_levels, moves = low, old[shift:], padded[low : low + width], stepped[time]
        for lane in range(width):
            moves[lane] = before[lane] + step < before[lane + 1]
            cost = min(weight * (sample - band_levels[lane]) ** 2, np.float32(_WORST))
            new[lane + 1] = min(before[lane] + step, before[lane + 1]) + cost
        if low == 0:
            new[1] = before[1] + outside
        if low + width == states:
            new[width] = min(before[width - 1] + step, before[width]) + outside
        best -= shift
        if time % 8 == 0:
            best = widen(new[1 : width + 1].argmin())
            new[1 : width + 1] -= new[best + 1]
        old, new = new, old
    edges, state = np.full(len(levels) + 1, len(signal), np.int64), low + old[1 : width + 1].argmin()
    for time in range(len(signal) - 1, -1, -1):
        if state > 0 and stepped[time, min(max(state - lows[time], 0), width - 1)]:
            state -= 1
            edges[state] = time
    edges[:state] = 0
    return edges
