"""Finds a draft's tracts: its long tandem repeats, pure or interrupted."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64

from gatejax.consensus.align.periodic import FREE_BASE, Cycles, extent
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled

MAX_PERIOD = 500
# Up to this period, a pass's errors can pass for whole units, so no single alignment through a tract can be trusted.
SHORT_PERIOD = 12
MAX_SHORT_LENGTH = 20_000  # The tables for a longer tract would take too much memory.
MARGIN = 8  # Bases either side of a short-period tract that are called with it.
_SEED = 7
_SUPPORT_REACH, _LEAST_SUPPORT = 300, 24
_LEAST_DENSITY = 0.6  # Of supporting seeds within a period of a run, for each base of the period.
_LEAST_RUN = 14  # Bases that must match those a period before them exactly.
_LEAST_LENGTH = 44  # Beyond the first unit. The network calls shorter repeats well.
_LEAST_SAVING = 0.55  # Of a pure repeat's. A satellite of diverged copies saves less, and aligns like other sequence.
_START, _END, _PERIOD, _SUPPORT = range(4)  # The columns of `_exact_runs`.


class Tract(NamedTuple):
    """A tandem repeat: `draft[start:end]` is about `unit` over and over, and a copy of it starts at `origin`."""

    start: int
    end: int
    origin: int
    unit: Bases

    @property
    def is_short_period(self) -> bool:
        """Whether the unit is short enough, and the tract small enough, for it to be called as a whole."""
        return len(self.unit) <= SHORT_PERIOD and self.end - self.start <= MAX_SHORT_LENGTH


def find_tracts(draft: Bases) -> list[Tract]:
    """Returns the draft's tracts in order. They do not overlap: the best supported periods claim bases first."""
    rows = sorted(_claim(draft, _exact_runs(draft)).tolist())
    return [Tract(start, end, origin, draft[origin : origin + period]) for start, end, origin, period in rows]


def short_units(stretch: Bases) -> list[Bases]:
    """Returns the units, of 2 to 6 bases, of a stretch's microsatellites, even those too short to be tracts."""
    units = []
    for period in range(2, 7):
        for start, end in runs_of(stretch[period:] == stretch[:-period]).tolist():
            if end - start >= max(3 * period, 8) and not _is_copies(stretch[start : start + period]):
                units.append(stretch[start : start + period])
    return units


def covered(tracts: list[Tract], length: int) -> Bool[np.ndarray, "length"]:
    """Returns whether each base of a draft lies in one of the tracts, or in its margins."""
    inside = np.zeros(length, bool)
    for tract in tracts:
        inside[max(tract.start - MARGIN, 0) : tract.end + MARGIN] = True
    return inside


def runs_of(mask: Bool[np.ndarray, "length"]) -> Int64[np.ndarray, "runs 2"]:
    """Returns the start and end of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


@compiled
def _is_copies(unit: Bases) -> bool:
    """Returns whether the unit is itself whole copies of a shorter one."""
    for period in range(1, len(unit) // 2 + 1):
        if len(unit) % period == 0 and (unit[period:] == unit[:-period]).all():
            return True
    return False


@compiled
def _claim(draft: Bases, runs: Int64[np.ndarray, "runs 4"]) -> Int64[np.ndarray, "tracts 4"]:
    """Extends each exact run both ways, through imperfections. Returns rows of (start, end, origin, period)."""
    tracts, count = np.empty((len(runs), 4), np.int64), 0
    # Where a period was tried in vain over many copies, nothing up to the period given here is tried again.
    tried, backwards = np.zeros(len(draft), np.int64), draft[::-1].copy()
    for run in np.argsort(-runs[:, _SUPPORT], kind="mergesort"):
        first, period, low, high = runs[run, _START], runs[run, _PERIOD], 0, len(draft)
        for start, end, _, _ in tracts[:count]:
            low, high = (max(low, end), high) if start <= first else (low, min(high, start))
        if first < low or first + period > high or tried[first] >= period or runs[run, _SUPPORT] < _LEAST_SUPPORT:
            continue
        unit, following = draft[first : first + period], (np.arange(period) + 1) % period
        if period > 1 and _is_copies(unit):
            continue
        right, saved_right = extent(Cycles(unit, following), draft[first + period : high])
        before = backwards[len(draft) - first : len(draft) - low]
        left, saved_left = extent(Cycles(unit[::-1].copy(), following), before)
        start, end, copied = first - left, first + period + right, left + right
        if copied >= _LEAST_LENGTH and saved_left + saved_right >= FREE_BASE * _LEAST_SAVING * copied:
            tracts[count], count = (start, end, first, period), count + 1
        elif copied > 4 * period:
            tried[start:end] = period + period // 4
    return tracts[:count]


@compiled
def _exact_runs(draft: Bases) -> Int64[np.ndarray, "runs 4"]:
    """Returns rows of (start, end, period, support), where `draft[start:end]` recurs a period further on.

    The support is the number of seeds in and round the run whose last copy lies just that period back.
    Multiples of the true period, and periods that an insertion or a deletion makes, get few of those.
    """
    last_seen, reached = np.full(4**_SEED, -MAX_PERIOD - 1, np.int32), np.zeros(MAX_PERIOD + 1, np.int64)
    runs, count, seed = np.empty((len(draft), 4), np.int64), 0, 0
    periods = np.empty(len(draft), np.int32)
    for position, base in enumerate(draft):
        seed = (4 * seed + (base & 3)) & (4**_SEED - 1)
        period, last_seen[seed] = position - last_seen[seed], position
        periods[position] = period
        if period > MAX_PERIOD or position < reached[period]:
            continue
        start = end = position - period
        while start > 0 and draft[start - 1] == draft[start - 1 + period] != UNKNOWN:
            start -= 1
        while end + period < len(draft) and draft[end] == draft[end + period] != UNKNOWN:
            end += 1
        reached[period] = end + period
        if end - start >= _LEAST_RUN and (draft[start : start + period] != UNKNOWN).all():
            runs[count, _START], runs[count, _END], runs[count, _PERIOD] = start, end, period
            count += 1
    for run in runs[:count]:
        reach = _SUPPORT_REACH + 2 * run[_PERIOD]
        run[_SUPPORT] = np.count_nonzero(periods[max(run[_START] - reach, 0) : run[_END] + reach] == run[_PERIOD])
        # Most runs of a long period lie in satellites, and would be slow to extend in vain.
        start, end = run[_START] + run[_PERIOD] // 2, run[_END] + run[_PERIOD] + run[_PERIOD] // 2
        near = np.count_nonzero(np.abs(periods[start:end] - run[_PERIOD]) <= 1 + run[_PERIOD] // 50)
        if run[_PERIOD] > 2 * SHORT_PERIOD and near < _LEAST_DENSITY * run[_PERIOD]:
            run[_SUPPORT] = 0
    return runs[:count]
