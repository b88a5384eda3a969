"""Tells R10.4.1 from R9.4.1 by the signal itself, for runs that do not name their pore.

Each pore's 5-mer levels make a hidden Markov model in which any base may follow any other. Signal is likelier under
its own pore's model whatever its sequence, which is not so of its spread or the shape of its histogram. No
basecaller takes part.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from jaxtyping import Float, Float32, Int16
from safetensors.numpy import load

from gatejax.nanopore.signal.levels import Levels, shipped_levels

R10_PORE, R10_TABLE = "R10.4.1", "r10.4.1_levels.safetensors"
_K = 5
_POOL = 3  # Samples in a step, which takes their median.
_WINDOW, _MOST_WINDOWS = 1500, 3  # Samples in a window, and windows in a read.
_LEAD = 800  # Samples that may be stall and adapter.
# A stall shows as little correlation of one step with the next, or as little spread in a fifth of a window.
_LEAST_CORRELATION, _LEAST_SPREAD = 0.4, 0.3
_LAGS, _PERIODIC = 12, -0.15  # A tandem repeat shows as a correlation below this, within so many steps.
_MOVE, _NOISE, _STRAY = 0.35, 0.15, 0.01  # The chance of a new base at a step; and a level's spread and floor.
# A window's mean and spread move with its bases, so each pore gets the best of these shifts and scales.
_SHIFTS, _SCALES = (axis.ravel() for axis in np.meshgrid([-0.3, 0, 0.3], [0.8, 1, 1.2]))
_GRID = np.linspace(-3, 3, 121)  # The currents at which the models are tabulated.
_BOUNDARY = 0.03  # R9.4.1 reads score about 0.2, and R10.4.1 reads about -0.06. A lone read is judged against 0.
_MOST_FROM_A_READ = 0.2
_SURE_OF_R9, _SURE_OF_R10, _MOST_READS = 0.35, -0.6, 20
_REACH = 1000  # A run is judged on the signals that lie within so many of its first.


def five_mer_levels(levels: Levels) -> Float32[np.ndarray, "kmers"]:
    """Returns the mean level of each 5-mer, at the place in the table's k-mers that sways the current most."""
    places = range(levels.k - _K + 1)
    return max(
        (levels.means.reshape(4**place, 4**_K, -1).mean((0, 2)) for place in places), key=lambda means: means.var()
    )


def r9_log_odds(raw: Int16[np.ndarray, "samples"]) -> float | None:
    """Returns the log-likelihood ratio of R9.4.1 to R10.4.1 for one step, as the median over a read's windows.

    None if the read is too short, or holds only stalls and tandem repeats.
    """
    if len(raw) < _WINDOW:
        return None
    strand, ratios = raw[min(_LEAD, len(raw) - _WINDOW) :], []
    for part in np.array_split(strand, min(len(strand) // _WINDOW, _MOST_WINDOWS)):
        steps = np.median(part[(len(part) - _WINDOW) // 2 :][:_WINDOW].reshape(-1, _POOL), axis=1)
        steps = (steps - steps.mean()) / (steps.std() or 1)
        if _is_telling(steps):
            r9, r10 = _log_likelihoods(steps)
            ratios.append(r9 - r10)
    return float(np.median(ratios)) if ratios else None


def _is_telling(steps: Float[np.ndarray, "step"]) -> bool:
    """Returns whether a window has many levels. The few of a stall or a tandem repeat may fit either pore by chance."""
    correlations = [np.mean(steps[lag:] * steps[:-lag]) for lag in range(1, _LAGS + 1)]
    is_moving = correlations[0] >= _LEAST_CORRELATION and steps.reshape(5, -1).std(1).min() >= _LEAST_SPREAD
    return bool(is_moving and min(correlations) > _PERIODIC)


def _log_likelihoods(steps: Float[np.ndarray, "step"]) -> Float[np.ndarray, "pore"]:
    """Returns each pore's log-likelihood for one step, by the forward algorithm, at its best shift and scale.

    The states are 5-mers. At each step the strand stays, or moves on to one of four k-mers:

        moved[kmer] = the sum of forward[before] over the four k-mers that can come before it
        forward'[kmer] = ((1 - _MOVE) forward[kmer] + _MOVE / 4 moved[kmer]) emission[current, kmer]

    `forward` has the shape [shift and scale, pore, kmer], and starts uniform. It is divided by its sum at each step, so
    that it cannot underflow, and the logs of those sums add up to the log-likelihood. Scaling the signal changes its
    density, for which the log of the scale is added.
    """
    emissions = _emissions()
    currents = steps[:, None] * _SCALES + _SHIFTS
    rows = np.rint(np.interp(currents, _GRID, np.arange(len(_GRID)))).astype(int)
    shape = len(_SCALES), 2, 4**_K
    forward, totals = np.full(shape, 4.0**-_K, np.float32), np.zeros(shape[:2])
    for row in rows:
        moved = forward.reshape(*shape[:2], 4, -1).sum(2).repeat(4, axis=2)
        forward = ((1 - _MOVE) * forward + _MOVE / 4 * moved) * emissions[row]
        forward /= (total := forward.sum(2, keepdims=True))
        totals += np.log(total[..., 0])
    return (totals / len(steps) + np.log(_SCALES)[:, None]).max(0)


@cache
def _emissions() -> Float32[np.ndarray, "current pore kmers"]:
    """Returns the relative density of each tabulated current under each 5-mer of each pore."""
    r10 = load(files(__package__).joinpath(R10_TABLE).read_bytes())["means"]
    distances = (_GRID[:, None, None] - np.stack([five_mer_levels(shipped_levels()), r10])[None]) / _NOISE
    return (np.exp(-0.5 * distances**2) / _NOISE + _STRAY).astype(np.float32)


@dataclass
class Evidence:
    """The log-odds of R9.4.1 to R10.4.1 from a run's first reads. It takes no more of them than it needs."""

    log_odds: float = _BOUNDARY
    reads: int = 0

    @property
    def is_enough(self) -> bool:
        """Whether the pore is clear, or as many reads have been seen as will be."""
        return self.reads == _MOST_READS or not _SURE_OF_R10 < self.log_odds < _SURE_OF_R9

    @property
    def is_r10(self) -> bool:
        """Whether the reads so far favour R10.4.1."""
        return self.log_odds < 0

    def add(self, raw: Int16[np.ndarray, "samples"]) -> None:
        """Adds one read's log-odds, bounded so that one odd read cannot decide, unless there are enough already."""
        if not self.is_enough and (log_odds := r9_log_odds(raw)) is not None:
            self.log_odds += float(np.clip(log_odds - _BOUNDARY, -_MOST_FROM_A_READ, _MOST_FROM_A_READ))
            self.reads += 1


class PoreTest:
    """Judges each run's pore by its first reads in the whole input, so that all chunks and restarts agree.

    `signals` gives every read's run, or None if that needs no test, and its samples. It is read once, and only as far
    as the questions need.
    """

    def __init__(self, signals: Iterator[tuple[Hashable | None, Int16[np.ndarray, "samples"]]]) -> None:
        self._signals, self._position = signals, 0
        self._runs: dict[Hashable, tuple[Evidence, int]] = {}  # With the position at which each is closed.

    def is_r10(self, run: Hashable) -> bool:
        """Returns whether a run's signal is of R10.4.1, reading on through the input until that is decided."""
        while self._is_open(run) and (found := next(self._signals, None)):
            other, raw = found
            if other is not None and self._is_open(other):
                self._runs.setdefault(other, (Evidence(), self._position + _REACH))[0].add(raw)
            self._position += 1
        return run in self._runs and self._runs[run][0].is_r10

    def _is_open(self, run: Hashable) -> bool:
        if run not in self._runs:
            return True
        evidence, end = self._runs[run]
        return not evidence.is_enough and self._position < end
