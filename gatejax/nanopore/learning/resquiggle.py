"""Finds where in a read's signal each base of its sequence lies."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int64

from gatejax.compiled import compiled, widen

_POOL = 2  # Samples are taken in pairs, which is also the shortest that a base can be.
_BAND = 768
_NOISE = 0.22  # In units of the levels' spread.
_WORST = 4.0  # No sample costs more nats than this.
_OUTSIDE = 1.6  # What a sample costs before the sequence or after it: more than a right level, less than a wrong one.


class Placement(NamedTuple):
    edges: Int64[np.ndarray, "bases+1"]  # In samples. Bases that the signal never reached are empty.
    means: Float32[np.ndarray, "bases"]  # Of each base's samples, on the scale of the levels.


def resquiggle(signal: Float32[np.ndarray, "samples"], levels: Float32[np.ndarray, "bases"]) -> Placement:
    """Aligns twice: the first time shows how the signal should be scaled."""
    pooled = signal[: len(signal) // _POOL * _POOL].reshape(-1, _POOL).mean(1)
    pooled = ((pooled - pooled.mean()) / pooled.std() * levels.std() + levels.mean()).astype(np.float32)
    step = float(np.clip(len(levels) / len(pooled), 0.05, 0.5))
    for last in (False, True):
        edges = _viterbi(
            pooled, levels, np.float32(-np.log(step / (1 - step))), np.float32(_OUTSIDE + np.log(1 - step))
        )
        sums = np.append(0, np.cumsum(pooled, dtype=float))
        means = (np.diff(sums[edges]) / np.maximum(np.diff(edges), 1)).astype(np.float32)
        if not last and (steady := np.diff(edges) >= 3).sum() > 20 and levels[steady].std():
            slope, intercept = np.polyfit(levels[steady], means[steady], 1)
            pooled = ((pooled - intercept) / max(slope, 0.5)).astype(np.float32)
    return Placement(edges * _POOL, means)


@compiled
def _viterbi(
    signal: Float32[np.ndarray, "samples"], levels: Float32[np.ndarray, "bases"], step: Any, outside: Any
) -> Int64[np.ndarray, "bases+1"]:
    """Each sample stays in its state or steps to the next. State 0 comes before the bases, and the last one after.

    The band moves on by one state whenever its best state is past its middle.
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
        lows[time], before, own, moves = low, old[shift:], padded[low : low + width], stepped[time]
        for lane in range(width):
            moves[lane] = before[lane] + step < before[lane + 1]
            cost = min(weight * (sample - own[lane]) ** 2, np.float32(_WORST))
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
