"""Sets the length of long tandem repeats, by counting their units in each pass.

Edits cannot be left to do it. Cleaning a noisy repeat loses units, and an alignment hides the passes' extra ones in
gaps that lie anywhere along it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Int64

from gatejax.compiled import compiled
from gatejax.pacbio.chains import VOTED, index_seeds
from gatejax.pacbio.molecule import FULL_PASS, Pass
from gatejax.sequences import Bases, reverse_complement

_MAX_PERIOD = 16  # Passes agree on the number of longer units as on any other stretch.
_SMOOTHING, _PURITY, _LEAST_LENGTH = 60, 0.85, 120
_TOLERANCE = 0.005
_USUAL_STRETCH = 1.03  # A pass's bases for each base of its template.
_INSERTION, _DELETION, _MISMATCH = 2.6, 3.1, 4.5  # In nats, at typical error rates.


def resize_repeats(draft: Bases, passes: Sequence[Pass]) -> Bases | None:
    """The draft with units added or removed, or None if every repeat has about the right number."""
    if not index_seeds(draft, VOTED).in_repeats[-1]:
        return None
    resized = draft
    for start, end, period in sorted(_repeats(draft), reverse=True):
        runs = _runs(draft[start : end - period] == draft[start + period : end])
        first, last = start + runs[np.diff(runs).argmax()]  # The longest stretch with no interruption.
        unit = draft[first : first + period]
        counts = [count for one in passes if (count := _length_in(one, len(draft), start, end, unit))]
        lacking = np.median(counts) - _length_of(draft[start:end], unit) if len(counts) >= 3 else 0
        if abs(units := round(lacking / period)) >= 2 and abs(lacking) > _TOLERANCE * (end - start):
            removed = min(max(-units, 0), (last - first) // period) * period
            resized = np.concatenate([resized[:first], np.tile(unit, max(units, 0)), resized[first + removed :]])
    return None if resized is draft else resized


def _runs(mask: Bool[np.ndarray, "length"]) -> Int64[np.ndarray, "runs 2"]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _repeats(draft: Bases) -> Iterator[tuple[int, int, int]]:
    """The start, end and shortest period of each. They do not overlap."""
    taken = np.zeros(len(draft), bool)
    for period in range(1, min(_MAX_PERIOD + 1, len(draft) - _LEAST_LENGTH)):
        purity = np.convolve(draft[:-period] == draft[period:], np.ones(_SMOOTHING) / _SMOOTHING, "same")
        for start, end in _runs(purity > _PURITY).tolist():
            if end - start >= _LEAST_LENGTH and not taken[start:end].any():
                taken[start:end] = True
                yield start * (start > _SMOOTHING), end if end < len(draft) - _SMOOTHING else len(draft), period


def _length_in(one: Pass, length: int, start: int, end: int, unit: Bases) -> float:
    """How long the repeat is by one pass; 0 if the pass does not span it."""
    cursors, edges = one.cursors(np.array([start, end]), length), np.array([0, len(one.subread.bases)])
    # A repeat that reaches an end of the insert runs to that end of the subread, wherever the alignment stops.
    cursors = np.where([start == 0, end == length], edges[::-1] if one.reverse else edges, cursors)
    if np.isnan(cursors).any() or one.span < FULL_PASS * (end - start):
        return 0
    piece = one.subread.bases[int(cursors.min()) : int(cursors.max())]
    if len(unit) > 2:
        return _length_of(piece, reverse_complement(unit) if one.reverse else unit)
    # With so short a unit, a missing base looks like an extra one. The rest of the pass says how they balance.
    template, bases = max(one.span - (end - start), 0), max(len(one.piece.bases) - len(piece), 0)
    return len(piece) * (template + 300) / (bases + 300 * _USUAL_STRETCH)


@compiled
def _length_of(bases: Bases, unit: Bases) -> int:
    """How many template bases the best alignment of `bases` to an endless repeat of `unit` takes."""
    period = len(unit)
    if period <= 2:
        return len(bases)
    cost, taken = np.zeros(period), np.zeros(period, np.int64)  # By the phase that comes next.
    for base in bases:
        next_cost, next_taken = cost + _INSERTION, taken.copy()
        for phase in range(period):
            for skipped in range(period):
                at = (phase + skipped) % period
                offer = cost[phase] + skipped * _DELETION + _MISMATCH * (unit[at] != base)
                if offer < next_cost[(at + 1) % period]:
                    next_cost[(at + 1) % period], next_taken[(at + 1) % period] = offer, taken[phase] + skipped + 1
        cost, taken = next_cost, next_taken
    return int(taken[cost.argmin()])
