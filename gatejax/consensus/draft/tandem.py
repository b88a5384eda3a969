"""Sets the number of units in long tandem repeats, by counting them in each pass.

Edits of a base cannot be left to do it. Cleaning a noisy repeat loses units, and an alignment hides the passes' extra
ones in gaps that lie anywhere along it.
"""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.align.tracts import MAX_SHORT_LENGTH, Tract, covered, find_tracts
from gatejax.consensus.hmm.candidates import FIELDS
from gatejax.consensus.hmm.counting import WORST_RATE_ERROR, count_bases, count_excess, length_bias
from gatejax.consensus.hmm.edit_scores import LLR_LIMIT
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.patches import Uncertainty
from gatejax.consensus.hmm.paths import best_passes
from gatejax.consensus.hmm.pieces import Pieces, cut_pieces
from gatejax.consensus.hmm.strands import kept_strand
from gatejax.consensus.hmm.wide_band import wide_band
from gatejax.consensus.hmm.wide_edits import ADDED, POSITION, REMOVED, SOURCE
from gatejax.consensus.molecule import DELETE, INSERT, Pass, subreads_of
from gatejax.dna.sequences import Bases

_MAX_ROUNDS = 4
_ANCHOR = 20  # Bases outside a tract at which the passes are cut.
_USUAL_STRETCH, _STRETCH_ERROR = 1.03, 0.04  # A pass's bases for each base of its template.
_MOST_SLIP = 100  # Bases that an alignment through a tract can gain or lose with ease.
_PLAIN_GAP = 60  # Bases. The passes' alignments show where a longer unit is lacking.
_LONGEST_SEARCH = 5000  # In a longer tract, scoring every place would cost more than all else.
_LEAST_VARIANCE = 4.0
_WITHIN_BIAS = 0.3
# The draft has errors of its own, which put every pass's count off by the same few bases.
_DRAFT_OFFSETS = np.arange(-9.0, 10.0, 1.5)
_OFFSET_PRIOR = -np.abs(_DRAFT_OFFSETS) / 1.5 - 0.8
_MISCOUNTED = 0.03  # The share of passes whose count is off by whole units.
_HETERODUPLEX = -8.0  # The log-odds that the strands differ in their units, before any pass is seen.
_OVERRULED = 0.1  # How often a count is right after all, when the passes prefer the draft.
UNSPANNED = 0.05  # The expected error in a tract's length, as a share of it, if no pass spans it.


class Settled(NamedTuple):
    """A draft whose repeats have been counted, with its passes and its tracts."""

    draft: Bases
    passes: list[Pass]
    tracts: list[Tract]
    uncertainties: list[Uncertainty]  # About the lengths of the tracts that have no short period.

    def frozen(self) -> Bool[np.ndarray, "length"]:
        """Marks the bases that single edits must leave alone: the short-period tracts, and their margins."""
        return covered([tract for tract in self.tracts if tract.is_short_period], len(self.draft))


def settle_repeats(draft: Bases, passes: list[Pass], model: ErrorModel, count_short: bool = False) -> Settled:
    """Adds or removes units until each tract of the draft has as many units as the passes show.

    The passes are aligned again if the draft changes.

    Tracts of a short period are left to `stretches`, unless `count_short` asks to bring them near their length.
    """
    if not (tracts := find_tracts(draft)):
        return Settled(draft, passes, [], [])
    if any(_has_slipped(pass_, len(draft), tract) for tract in tracts for pass_ in passes):
        passes = align_all(draft, subreads_of(passes)) or passes
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        resized, uncertainties = draft, []
        for tract in reversed(tracts):
            if tract.is_short_period and not count_short:
                continue
            start, end = max(tract.start - _ANCHOR, 0), min(tract.end + _ANCHOR, len(draft))
            pieces, kept = cut_pieces(best_passes(passes), len(draft), start, end), kept_strand(passes)
            if tract.is_short_period and _is_near_enough(pieces, end - start):
                continue
            lacking, uncertainty = _count(draft, pieces, tract, end - start, kept, model)
            if tract.is_short_period and abs(lacking) * len(tract.unit) < 12 + 0.02 * (tract.end - tract.start):
                continue
            if lacking:
                places = _places(passes, len(draft), tract, lacking)
                after = _resized(draft, tract, places, lacking > 0)[start : end + lacking * len(tract.unit)]
                deciding = pieces.only(pieces.reverse == kept) if uncertainty.difference else pieces
                if tract.is_short_period or _is_preferred(after, draft[start:end], deciding, model):
                    resized = _resized(resized, tract, places, lacking > 0)
                elif place := _best_place(draft, start, end, tract, lacking, deciding, model):
                    resized = _resized(resized, tract, place, lacking > 0)
                elif not uncertainty.difference:
                    # Several units may only have been put in the wrong places, which the pieces' lengths would show.
                    miss = abs(np.median(pieces.lengths) / _USUAL_STRETCH - (end - start)) if abs(lacking) > 1 else 0
                    uncertainty = uncertainty._replace(
                        errors=float(np.clip(miss, _OVERRULED * uncertainty.errors, uncertainty.errors))
                    )
            uncertainties += [] if tract.is_short_period else [uncertainty]
        if resized is draft or not rounds_left or not (aligned := align_all(resized, subreads_of(passes))):
            break
        draft, passes, tracts = resized, aligned, find_tracts(resized)
    return Settled(draft, passes, tracts, uncertainties)


def _has_slipped(pass_: Pass, length: int, tract: Tract) -> bool:
    """Returns whether the pass skips a long unit in or near the tract, as when an aligner took the wrong copy."""
    if tract.is_short_period:
        return False
    moves, runs = pass_.cigar.T
    if not (is_skip := (moves == DELETE) & (runs > int(0.7 * len(tract.unit)))).any():
        return False
    skips = (pass_.start + np.cumsum(runs * (moves != INSERT)))[is_skip]
    from_middle = (length - skips if pass_.reverse else skips) - (tract.start + tract.end) / 2
    return bool((np.abs(from_middle) < tract.end - tract.start).any())


def _is_preferred(new: Bases, old: Bases, pieces: Pieces, model: ErrorModel) -> bool:
    """Returns whether the passes favour the new version of a tract. Unlike a count, this sees interruptions."""
    if len(old) > MAX_SHORT_LENGTH:
        return True
    band = wide_band(pieces, model)
    llrs = band.log_likelihoods(new) - band.log_likelihoods(old)
    return bool(llrs.clip(-LLR_LIMIT, LLR_LIMIT).sum() > 0)


def _best_place(
    draft: Bases, start: int, end: int, tract: Tract, lacking: int, pieces: Pieces, model: ErrorModel
) -> list[int]:
    """Returns the place where the passes most favour one unit more, or one less; or none, if they favour it nowhere.

    Among interruptions, the passes' gaps can point to a wrong copy. The pieces span [start, end) of the draft.
    """
    period, old = len(tract.unit), draft[start:end] & 3
    if abs(lacking) > 1 or period > _PLAIN_GAP or len(old) > _LONGEST_SEARCH:
        return []
    firsts = np.arange(tract.start, tract.end - period + 1, period)
    edits = np.zeros((len(firsts), FIELDS), np.int64)
    edits[:, POSITION] = edits[:, SOURCE] = firsts - start
    edits[:, ADDED if lacking > 0 else REMOVED] = period
    llrs = wide_band(pieces, model).survey(old, edits).llrs.sum(0)
    place = [int(firsts[llrs.argmax()]) + period // 2]
    new = _resized(draft, tract, place, lacking > 0)[start : end + lacking * period]
    return place if llrs.max() > 0 and _is_preferred(new, old, pieces, model) else []


def _count(
    draft: Bases, pieces: Pieces, tract: Tract, length: int, kept_reverse: bool, model: ErrorModel
) -> tuple[int, Uncertainty]:
    """Returns how many units the tract lacks, and the errors expected of it as it stands.

    The pieces span `length` bases of the draft.
    """
    period = len(tract.unit)
    if not len(pieces.reverse):
        return 0, Uncertainty(tract.start, tract.end, UNSPANNED * (tract.end - tract.start))
    if _is_plainly_right(pieces, length, period):
        return 0, Uncertainty(tract.start, tract.end, 0.0)
    if period > 2:
        counts, variance, _ = lengths = count_excess(pieces, draft[tract.start : tract.end] & 3, tract.unit, model)
    else:
        counts, variance, _ = lengths = count_bases(pieces, tract.unit, model)
        counts = counts - (tract.end - tract.start)
    excess = counts / period
    options = np.arange(min(np.floor(excess.min()), 0) - 1, max(np.ceil(excess.max()), 0) + 2)
    misses = excess[:, None, None] - _DRAFT_OFFSETS[:, None] / period - options
    fits, kept = _log_fits(misses, np.sqrt(variance + _LEAST_VARIANCE) / period), pieces.reverse == kept_reverse
    joint, by_kept, by_other = (
        np.logaddexp.reduce(some.sum(0) + _OFFSET_PRIOR[:, None]) for some in (fits, fits[kept], fits[~kept])
    )
    apart = abs(options[by_kept.argmax()] - options[by_other.argmax()]) * period
    odds = by_kept.max() + by_other.max() - joint.max() + _HETERODUPLEX
    if odds > 0 and apart > WORST_RATE_ERROR * variance and period > 2:
        return int(options[by_kept.argmax()]), Uncertainty(tract.start, tract.end, apart / 2, int(apart))
    weights = np.exp(joint - joint.max())
    expected = period * np.abs(options) @ weights / weights.sum() + np.exp(min(odds, 0)) * apart / 4
    bias = length_bias(lengths, pieces.reverse) if variance > period * period / 4 else 0.0
    lacking = int(options[joint.argmax()])
    # Each change has the passes aligned again, which is not worth it for one well within the count's own error.
    return lacking * bool(abs(lacking) * period > _WITHIN_BIAS * bias), Uncertainty(
        tract.start, tract.end, expected + bias
    )


def _is_plainly_right(pieces: Pieces, length: int, period: int) -> bool:
    """Returns whether each strand's pieces are so near the draft's length that no unit can be lacking.

    That saves counting, which is slow.
    """
    miss = max(abs(median(lengths) - _USUAL_STRETCH * length) for lengths in pieces.lengths_by_strand() if lengths)
    return len(pieces.reverse) >= 4 and bool(miss + _STRETCH_ERROR * length < 0.45 * period)


def _is_near_enough(pieces: Pieces, length: int) -> bool:
    """Returns whether the pieces are so near a short-period tract's length that they align across it as it is."""
    usual = median(pieces.lengths.tolist() or [length])
    return bool(abs(usual / _USUAL_STRETCH - length) < min(_ANCHOR + _STRETCH_ERROR * length, _MOST_SLIP))


def _log_fits(misses: Float[np.ndarray, "*shape"], spread: float) -> Float[np.ndarray, "*shape"]:
    """Returns the log-likelihood of a count that misses the truth by so many units: normal, with some outliers."""
    near = np.exp(-0.5 * (misses / spread) ** 2) / (1 + 2.5 * spread)
    return np.log(near + _MISCOUNTED / (1 + np.abs(misses) / (1 + spread)) ** 2 / (1 + spread))


def _places(passes: Sequence[Pass], length: int, tract: Tract, lacking: int) -> list[int]:
    """Returns a place for each unit that the tract lacks, or has too many: where the passes have their long gaps."""
    period, fractions = len(tract.unit), (np.arange(abs(lacking)) + 0.5) / abs(lacking)
    start, end = max(tract.start - _ANCHOR, 0), min(tract.end + _ANCHOR, length)
    grid = np.linspace(start, end, (end - start) // 12).astype(int)
    excess = np.sign(lacking) * (np.abs(np.diff([pass_.cursors(grid, length) for pass_ in passes])) - np.diff(grid))
    gaps = np.cumsum(np.nan_to_num(excess) * (np.abs(excess) >= 5), axis=1)[np.isfinite(excess).mean(1) > 0.9]
    agreed = np.maximum.accumulate(np.median(gaps, axis=0)) if len(gaps) else np.zeros(1)
    if agreed[-1] < period / 2:
        return (tract.start + fractions * (tract.end - tract.start)).astype(int).tolist()
    return grid[1 + np.searchsorted(agreed, fractions * agreed[-1])].tolist()


def _resized(draft: Bases, tract: Tract, places: list[int], grow: bool) -> Bases:
    """Doubles or removes a unit's worth of bases at each of the sorted places. One unit always stays."""
    period, end, done, parts = len(tract.unit), tract.end, len(draft), []
    for number, place in reversed(list(enumerate(places[: None if grow else (end - tract.start) // period - 1]))):
        start = int(np.clip(place - period // 2, tract.start + (0 if grow else number * period), end - period))
        parts.append(draft[start if grow else start + period : done])
        done, end = (start + period, end) if grow else (start, start)
    return np.concatenate([draft[:done], *parts[::-1]])
