"""Finds a draft's tracts: its long tandem repeats, pure or interrupted."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64

from gatejax.consensus.align.periodic import FREE_BASE, extent
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled, unsigned

MAX_PERIOD = 500
# Up to this period, a pass's errors can pass for whole units, so no single alignment through a tract can be trusted.
SHORT_PERIOD = 12
MAX_SHORT_LENGTH = 20_000  # The tables for a longer tract would take too much memory.
MARGIN = 8  # Bases either side of a short-period tract that are called with it.
_SEED = 7
_NEARLY_TOUCHING = 4  # Bases.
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
    runs = _exact_runs(draft)
    if not len(runs):
        return []
    rows = sorted(_claim(draft, runs[np.argsort(-runs[:, _SUPPORT], kind="stable")]).tolist())
    return joined([Tract(start, end, at, draft[at : at + period]) for start, end, at, period in rows])


def joined(tracts: Sequence[Tract]) -> list[Tract]:
    """Returns the tracts, with neighbours that nearly touch made one if they repeat the same unit.

    A noisy stretch of a draft can part one repeat so. A longer gap may be a real spacer, which calling the two as one
    repeat would lose.
    """
    result = list(tracts[:1])
    for tract in tracts[1:]:
        last = result[-1]
        is_same = len(tract.unit) == len(last.unit) and tract.unit.tobytes() in 2 * last.unit.tobytes()
        if is_same and tract.start - last.end <= _NEARLY_TOUCHING:
            result[-1] = last._replace(end=tract.end)
        else:
            result.append(tract)
    return result


def short_units(stretch: Bases) -> list[Bases]:
    """Returns the units, of 2 to 6 bases, of a stretch's microsatellites, even those too short to be tracts."""
    units = []
    for period in range(2, 7):
        for run in re.finditer(b"\1{%d,}" % max(3 * period, 8), (stretch[period:] == stretch[:-period]).tobytes()):
            if not _is_copies(stretch, run.start(), period):
                units.append(stretch[run.start() : run.start() + period])
    return units


def covered(tracts: list[Tract], length: int) -> Bool[np.ndarray, "length"]:
    """Returns whether each base of a draft lies in one of the tracts, or in its margins."""
    inside = np.zeros(length, bool)
    for tract in tracts:
        inside[max(tract.start - MARGIN, 0) : tract.end + MARGIN] = True
    return inside


def runs_of(mask: Bool[np.ndarray, "length"]) -> Int64[np.ndarray, "runs 2"]:
    """Returns the start and end of each run of true values."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)


@compiled
def _is_copies(draft: Bases, start: int, size: int) -> bool:
    """Returns whether the unit `draft[start : start + size]` is itself whole copies of a shorter one."""
    for period in range(1, size // 2 + 1):
        same = 0
        while size % period == 0 and same < size - period and draft[start + same] == draft[start + same + period]:
            same += 1
        if same == size - period:
            return True
    return False


@compiled
def _claim(draft: Bases, runs: Int64[np.ndarray, "runs 4"]) -> Int64[np.ndarray, "tracts 4"]:
    """Extends each exact run in turn both ways, through imperfections. Returns rows of (start, end, origin, period)."""
    tracts, count = np.empty((len(runs), 4), np.int64), 0
    # Where a period was tried in vain over many copies, nothing up to the period given here is tried again.
    tried = np.empty(len(draft), np.int64)
    for position in range(len(draft)):
        tried[position] = 0
    for run in range(len(runs)):
        first, period, low, high = runs[run, _START], runs[run, _PERIOD], 0, len(draft)
        for tract in range(count):
            if tracts[tract, _START] <= first:
                low = max(low, tracts[tract, _END])
            else:
                high = min(high, tracts[tract, _START])
        if first < low or first + period > high or tried[first] >= period or _is_copies(draft, first, period):
            continue
        right, saved_right = extent(draft, first, period, high)
        left, saved_left = extent(draft, first + period - 1, -period, low - 1)
        start, end, copied = first - left, first + period + right, left + right
        if copied >= _LEAST_LENGTH and saved_left + saved_right >= FREE_BASE * _LEAST_SAVING * copied:
            tracts[count, _START], tracts[count, _END], tracts[count, 2], tracts[count, 3] = start, end, first, period
            count += 1
        elif copied > 4 * period:
            for position in range(start, end):
                tried[position] = period + period // 4
    return tracts[:count]


@compiled
def _exact_runs(draft: Bases) -> Int64[np.ndarray, "runs 4"]:
    """Returns rows of (start, end, period, support), where `draft[start:end]` recurs a period further on.

    The support is the number of seeds in and round the run whose last copy lies just that period back. Multiples of the
    true period, and periods that an insertion or a deletion makes, get few of those. Runs with too few are left out.
    """
    length, count, kept, seed = len(draft), 0, 0, 0
    space, runs = np.empty(4**_SEED + MAX_PERIOD + 1 + length, np.int32), np.empty((length, 4), np.int64)
    last_seen, reached, periods = space[: 4**_SEED], space[4**_SEED :], space[4**_SEED + MAX_PERIOD + 1 :]
    for at in range(4**_SEED + MAX_PERIOD + 1):
        space[at] = -MAX_PERIOD - 1
    for position in range(length):
        seed = (4 * seed + (draft[position] & 3)) & (4**_SEED - 1)
        period, last_seen[seed] = position - last_seen[seed], position
        periods[position] = period
        if period > MAX_PERIOD or position < reached[period]:
            continue
        start = end = position - period
        while start > 0 and draft[start - 1] == draft[start - 1 + period] != UNKNOWN:
            start -= 1
        while end + period < length and draft[end] == draft[end + period] != UNKNOWN:
            end += 1
        reached[period] = end + period
        if end - start >= _LEAST_RUN:
            runs[count, _START], runs[count, _END], runs[count, _PERIOD] = start, end, period
            count += 1
    for run in range(count):
        start, end, period = runs[run, _START], runs[run, _END], runs[run, _PERIOD]
        reach, support, near, unknown = _SUPPORT_REACH + 2 * period, 0, 0, 0
        for position in range(max(start - reach, 0), min(end + reach, length)):
            support += periods[unsigned(position)] == period
        # Most runs of a long period lie in satellites, and would be slow to extend in vain.
        for position in range(start + period // 2, min(end + period + period // 2, length)):
            near += abs(periods[unsigned(position)] - period) <= 1 + period // 50
        for position in range(start, start + period):
            unknown += draft[unsigned(position)] == UNKNOWN
        if (
            support >= _LEAST_SUPPORT
            and not unknown
            and (period <= 2 * SHORT_PERIOD or near >= _LEAST_DENSITY * period)
        ):
            runs[kept, _START], runs[kept, _END], runs[kept, _PERIOD], runs[kept, _SUPPORT] = (
                start,
                end,
                period,
                support,
            )
            kept += 1
    return runs[:kept]
