"""Calls as a whole each stretch that single edits cannot mend: short-period repeats, and heteroduplex sites."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from gatejax.consensus.align.periodic import cycles_of
from gatejax.consensus.align.tracts import Tract, short_units
from gatejax.consensus.hmm.climbing import Climber, Scored
from gatejax.consensus.hmm.counting import (
    EDGE_VARIANCE,
    WORST_RATE_ERROR,
    Lengths,
    agreeing,
    count_bases,
    fit_to_repeat,
    guide_by_counts,
    length_bias,
    usual_count,
    usual_lengths,
)
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.patches import Patch, Uncertainty
from gatejax.consensus.hmm.pieces import Pieces
from gatejax.consensus.hmm.strands import conflict_of, errors_against, heteroduplex_probability, suspect_conflict
from gatejax.consensus.hmm.wide_band import wide_band
from gatejax.dna.sequences import Bases, decode
from gatejax.evaluation.concordance import DELETION, INSERTION, SAME, compare, count_errors

_TRUST = 0.8  # Log-odds are scaled by this, since the model misses some of what the passes have in common.
_ERROR_FLOOR = 3e-6
_NEAR = 13  # Edits within so many bases are alternatives to each other.
_OTHER_STRAND = 3.0  # What the other strand's passes are worth, in nats, against an edit to one strand.
_WITHIN_ERROR = 1.75  # Times the expected error in a length: 1.4 standard deviations.
_WITH_SECOND_ESTIMATE = 0.7  # What is left of that error when ccs agrees.
_SLACK = 0.15  # Of that error. A change of length as small as this is not worth a round of climbing.
_LONG_VARIANCE = 6.0
_PHASE_BASES = 12
_ENOUGH_PIECES = 12  # To call one strand where there is no tract. All of them then judge whether the strands differ.
_LONG_GAP = 3  # Bases, which single edits may fail to add or remove.
# In the search for a long gap, each of its bases counts 1, and a match or any other error counts against it.
_MATCH_IN_GAP, _ERROR_IN_GAP = -0.1, -0.5


class _Strands(NamedTuple):
    """The two strands' versions of a stretch."""

    kept: Scored
    other: Bases
    distance: int
    probability: float  # That they truly differ.


def call_stretch(
    template: Bases,
    fixed: tuple[int, int],
    tracts: Sequence[Tract],
    pieces: Pieces,
    model: ErrorModel,
    kept_strand: bool,
) -> Patch | Uncertainty | None:
    """Calls one stretch of a draft as a whole, from the piece of each pass that covers it.

    `template` is the stretch with `fixed` bases of context at its two ends, and `tracts` are its short-period repeats.
    Where the strands differ, the call follows the reverse one if `kept_strand` is true, and otherwise the forward one.

    Returns:
      A `Patch` of new bases, without the context, if the stretch has a tract or its strands probably differ.
      Otherwise an `Uncertainty`, the errors to expect, if its strands might differ in a microsatellite. Otherwise None.
    """
    if len(tracts) == 1:
        model = fit_to_repeat(pieces, tracts[0].unit, model) if len(tracts[0].unit) > 1 else model
        lengths = count_bases(pieces, tracts[0].unit, model)
        kept = agreeing(lengths, pieces.reverse, len(tracts[0].unit))
        pieces, counted = pieces.only(kept), [lengths._replace(counts=lengths.counts[kept])]
    else:  # Beside another tract, a count would take in some of that too.
        counted = [usual_lengths(pieces, len(tract.unit), tract.end - tract.start) for tract in tracts]
    variance = sum(max(lengths.variance - EDGE_VARIANCE, 0) for lengths in counted)
    bias = sum(length_bias(lengths, pieces.reverse) for lengths in counted)
    units = [tract.unit for tract in tracts] or short_units(template)
    climber = Climber(wide_band(pieces, model), cycles_of(units), fixed, slack=_SLACK * bias)
    joint = _both_strands(climber, template, tracts, counted) if tracts else None
    is_suspect = joint is None or _is_suspect(joint, variance, _by_rates(climber, variance), len(pieces.reverse))
    strands = _strands(climber, joint or template, kept_strand, variance) if is_suspect else None
    if strands and strands.probability > 0.5:
        ambiguity = errors_against(strands.kept.template, strands.other) / 2
        patch = _patch(strands.kept, fixed, 0.0)
        gap = abs(len(strands.kept.template) - len(strands.other))
        return patch._replace(ambiguity=patch.ambiguity + _inner(ambiguity, fixed), difference=max(gap, 1))
    by_strands = strands.probability * strands.distance / 2 if strands else 0.0
    if joint:
        return _patch(joint, fixed, bias + by_strands)
    # The network reads the conflict on an edit of one base, and does not see that on a microsatellite's units.
    return Uncertainty(0, 0, by_strands) if by_strands and units else None


def unless_length_is_uncertain(patch: Patch, polished: Bases) -> Patch:
    """Returns the patch, or a polished draft's tract if the two differ only in a length that is uncertain.

    ccs has error rates of its own for repeats, so its length is a second estimate, which weak evidence should not undo.
    """
    change, expected_error = abs(len(patch.bases) - len(polished)), patch.ambiguity.sum()
    if patch.difference or change > _WITHIN_ERROR * expected_error:
        return patch
    if count_errors(decode(patch.bases), decode(polished)) > change:
        return patch
    places = np.linspace(0, len(patch.bases) - 1, len(polished)).round().astype(int)
    ambiguity = np.full(len(polished), _WITH_SECOND_ESTIMATE * expected_error / len(polished))
    return patch._replace(bases=polished, errors=patch.errors[places], ambiguity=ambiguity)


def _both_strands(climber: Climber, template: Bases, tracts: Sequence[Tract], counted: Sequence[Lengths]) -> Scored:
    """Calls a stretch that has tracts from all the passes. A lone tract starts at the length that was counted."""
    if len(tracts) > 1:
        return climber.climb(template)
    (tract,), (lengths,) = tracts, counted
    pure, resized = _resized_starts(template, tract, usual_count(lengths))
    guide = guide_by_counts(climber.band.pieces, lengths, tract.start, len(pure) - len(template) + tract.end, len(pure))
    return climber.climb_from_best([pure, resized, template], guide)


def _by_rates(climber: Climber, variance: float) -> float:
    """Returns the bases by which the strands of a repeat may seem to differ in length, because their error rates do.

    In a long one of the shortest units, that can be any amount.
    """
    if min(climber.cycles.periods.tolist(), default=3) > 2:
        return WORST_RATE_ERROR * variance
    return np.inf if variance > _LONG_VARIANCE else 2 * WORST_RATE_ERROR * variance


def _is_suspect(joint: Scored, variance: float, gap_by_rates: float, passes: int) -> bool:
    """Returns whether the strands disagree on an edit by more than a repeat's error rates could make them."""
    if gap_by_rates == np.inf and (joint.llrs[:, joint.run >= 0] > _OTHER_STRAND).any():
        return False  # The strands would be called with different lengths, which nothing could then tell from a misfit.
    conflicts, sizes = conflict_of(joint.llrs), joint.size
    # A misfit of the rates shifts each pass's score in proportion to the bases that an edit adds or removes.
    by_rates = np.where(joint.run < 0, 0, np.minimum(sizes, 0.25 * variance) * passes / 8)
    return bool((conflicts - by_rates > suspect_conflict(passes)).any())


def _strands(climber: Climber, start: Scored | Bases, kept_strand: bool, variance: float) -> _Strands | None:
    """Calls the stretch from each strand's passes apart. Returns None if they agree.

    `variance` is that of a repeat's count.
    """
    is_kept = climber.band.pieces.reverse == kept_strand
    if is_kept.all() or not is_kept.any():
        return None
    kept, other = (_one_strand(climber, strand, start) for strand in (is_kept, ~is_kept))
    if not (distance := count_errors(decode(kept.template), decode(other.template))):
        return None
    if 0 < abs(len(kept.template) - len(other.template)) < _by_rates(climber, variance):
        return None
    llrs = np.subtract(*(climber.band.log_likelihoods(version.template) for version in (kept, other)))
    return _Strands(
        kept, other.template, distance, heteroduplex_probability(llrs, is_kept, kept.template, other.template)
    )


def _patch(scored: Scored, fixed: tuple[int, int], bias: float) -> Patch:
    """Returns the template, less its context, as a patch.

    The expected error in its length, with any `bias`, is spread evenly over its bases.
    """
    bases = _inner(scored.template, fixed)
    ambiguity = np.full(len(bases), np.hypot(_length_errors(scored), bias) / max(len(bases), 1))
    return Patch(0, 0, bases, _inner(_base_errors(scored), fixed), ambiguity)


def _inner(values: np.ndarray, fixed: tuple[int, int]) -> np.ndarray:
    """Returns the values without the `fixed` context at each end."""
    left, right = fixed
    return values[left : len(values) - right]


def _resized_starts(template: Bases, tract: Tract, length: float) -> list[Bases]:
    """Returns two templates whose tract is about `length` long: one with a pure tract, and one as it was."""
    start, end, origin, unit = tract
    period, middle = len(unit), template[start:end]
    lacking = round((length - len(middle)) / period) * period
    removed = min(max(-lacking, 0), (end - origin) // period * period - period)
    added = np.tile(unit, max(lacking, 0) // period)
    resized = np.concatenate([template[:origin], added, template[origin + removed :]])
    # The pure tract keeps the phases with which this one starts and ends.
    size, edge = max(len(middle) + lacking, 2 * _PHASE_BASES) - period // 2, np.arange(_PHASE_BASES)
    phases = np.arange(period)
    heads = (unit[(phases[:, None] + edge) % period] == middle[:_PHASE_BASES]).sum(1)
    tails = (unit[(phases[:, None] + edge) % period] == middle[-_PHASE_BASES:]).sum(1)
    phase = heads.argmax()
    size += tails[(phase + size - _PHASE_BASES + phases) % period].argmax()
    pure = unit[(phase + np.arange(size)) % period]
    return [np.concatenate([template[:start], pure, template[end:]]), resized]


def _one_strand(both: Climber, strand: Bool[np.ndarray, "pieces"], start: Scored | Bases) -> Scored:
    """Returns one strand's version of a stretch, starting from both strands' call of it or from the draft.

    Single edits cannot reach a long gap from the draft, so the longest gap of a typical piece is tried too.
    """
    if not isinstance(start, Scored):
        strand = strand & (strand.cumsum() <= _ENOUGH_PIECES)
    climber = replace(both, band=both.band.only(strand), toll=_OTHER_STRAND)
    if isinstance(start, Scored):
        return climber.climb(start.template, start.guide.only(strand))
    near = climber.climb(start)
    if (gapped := _with_long_gap(near.template, climber.band.pieces.typical(), both.fixed)) is None:
        return near
    far = replace(climber, toll=0.0).climb(gapped).template
    if np.array_equal(far, near.template):
        return near
    is_better = climber.log_posterior(far) > climber.log_posterior(near.template) + _OTHER_STRAND
    return climber.climb(far) if is_better else near


def _with_long_gap(template: Bases, piece: Bases, fixed: tuple[int, int]) -> Bases | None:
    """Returns the template with the piece's own bases where it differs most in length, or None if it differs little."""
    if abs(len(piece) - len(template)) < _LONG_GAP:
        return None
    gap, (left, right) = INSERTION if len(piece) > len(template) else DELETION, fixed
    operations = compare(decode(piece), decode(template)).operations.tolist()
    best, score, first, ranges = 0.0, 0.0, (0, 0), [(0, 0), (0, 0)]
    in_template = in_piece = 0
    for operation in operations:
        if score <= 0:
            score, first = 0.0, (in_template, in_piece)
        in_template, in_piece = in_template + (operation != INSERTION), in_piece + (operation != DELETION)
        score += _MATCH_IN_GAP if operation == SAME else 1 if operation == gap else _ERROR_IN_GAP
        if score > best and left <= in_template <= len(template) - right:
            best, ranges = score, [first, (in_template, in_piece)]
    (start, piece_start), (end, piece_end) = ranges
    if abs(piece_end - piece_start - end + start) < _LONG_GAP:
        return None
    in_context = max(left - start, 0)
    return np.concatenate([template[: start + in_context], piece[piece_start + in_context : piece_end], template[end:]])


def _length_errors(scored: Scored) -> float:
    """Returns the bases by which the pure runs are expected to be too long or too short."""
    resizing = scored.run >= 0
    run, odds = scored.run[resizing], np.exp(_TRUST * np.minimum(scored.gains[resizing], 0))
    sizes = scored.size[resizing]
    each = np.bincount(run, odds * sizes) / (1 + np.bincount(run, odds))
    return float(np.sqrt((each**2).sum() + np.minimum(each, 1).sum() ** 2 - (np.minimum(each, 1) ** 2).sum()))


def _base_errors(scored: Scored) -> Float[np.ndarray, "length"]:
    """Returns each base's error probability, from the odds of the edits at it and of their rivals nearby."""
    single, length = scored.run < 0, len(scored.template)
    odds = np.bincount(scored.position[single], np.exp(_TRUST * np.minimum(scored.gains[single], 0)), length)
    return odds / (1 + np.convolve(odds, np.ones(_NEAR))[_NEAR // 2 :][:length]) + _ERROR_FLOOR
