"""Calls, each as a whole, the stretches that single edits cannot: short-period repeats, and heteroduplex sites."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from gatejax.evaluation.concordance import count_errors
from gatejax.pacbio.climbing import Climber, Scored
from gatejax.pacbio.counting import RATE_ERROR, count_bases, fit_to_repeat, length_bias
from gatejax.pacbio.error_model import ErrorModel, tabulate
from gatejax.pacbio.patches import Patch
from gatejax.pacbio.pieces import Pieces
from gatejax.pacbio.strands import conflict_of, errors_against, heteroduplex_chance, suspect_conflict
from gatejax.pacbio.tracts import Tract
from gatejax.pacbio.wide import log_likelihoods
from gatejax.sequences import Bases, decode

_TRUST = 0.8  # Log-odds are scaled by this, since the model misses some of what the passes have in common.
_ERROR_FLOOR = 3e-6
_NEAR = 13  # Edits within so many bases are alternatives to each other.
_OTHER_STRAND = 3.0  # What the other strand's passes are worth, in nats, against an edit to one strand.
_PHASE_BASES = 12


def call_stretch(
    template: Bases,
    fixed: tuple[int, int],
    tracts: Sequence[Tract],
    pieces: Pieces,
    model: ErrorModel,
    kept_strand: bool,
) -> Patch | None:
    """A patch for the template, less the `fixed` bases of context at each end; None if it needs none.

    `tracts` are the short-period repeats in it. With none, it needs a patch only if its strands differ.
    """
    starts, variance = [template], 0.0
    for tract in tracts:
        if len(tracts) == 1 and len(tract.unit) > 1:
            model = fit_to_repeat(pieces, tract.unit, model)
        counts, own_variance = count_bases(pieces, tract.unit, model)
        variance += own_variance
        starts += _resized_starts(template, tract, float(np.median(counts))) if len(tracts) == 1 else []
    climber = Climber(pieces, tabulate(model), [tract.unit for tract in tracts], fixed)
    is_kept, misfit = pieces.reverse == kept_strand, RATE_ERROR**2 * variance
    if tracts:
        scored = climber.climb(climber.best_start(starts))
        template = scored.template
    ambiguity, difference = 0.0, 0
    if is_kept.any() and not is_kept.all() and (not tracts or _is_suspect(scored, misfit, len(is_kept))):
        kept, other = (_one_strand(climber, pieces.only(own), template) for own in (is_kept, ~is_kept))
        versions = kept.template, other.template
        if distance := count_errors(*map(decode, versions)):
            votes = np.subtract(*(log_likelihoods(bases, pieces, climber.tables) for bases in versions))
            gap = abs(len(kept.template) - len(other.template))
            chance = heteroduplex_chance(votes, is_kept, distance, gap, misfit)
            if chance > 0.5:
                scored, difference = kept, max(gap, 1)
            else:
                ambiguity = chance * distance / 2
    if not tracts and not difference:
        return None
    inner = slice(fixed[0], len(scored.template) - fixed[1])
    ambiguous = errors_against(*versions) / 2 if difference else np.zeros(len(scored.template))
    ambiguous[inner] += (ambiguity + np.hypot(_length_errors(scored), length_bias(variance))) / len(ambiguous[inner])
    return Patch(0, 0, scored.template[inner], _base_errors(scored)[inner], ambiguous[inner], difference)


def _resized_starts(template: Bases, tract: Tract, length: float) -> list[Bases]:
    """The template with its tract made about so long: as it is, and with no imperfection."""
    start, end, origin, unit = tract
    period, middle = len(unit), template[start:end]
    lacking = round((length - len(middle)) / period) * period
    removed = min(max(-lacking, 0), (end - origin) // period * period - period)
    added = np.tile(unit, max(lacking, 0) // period)
    resized = np.concatenate([template[:origin], added, template[origin + removed :]])
    # The pure tract keeps the phases with which this one starts and ends.
    size, edge = max(len(middle) + lacking, 2 * _PHASE_BASES), _PHASE_BASES
    options = [
        np.resize(np.roll(unit, -phase), size + extra - period // 2)
        for phase in range(period)
        for extra in range(period)
    ]
    pure = max(options, key=lambda own: (own[:edge] == middle[:edge]).sum() + (own[-edge:] == middle[-edge:]).sum())
    return [resized, np.concatenate([template[:start], pure, template[end:]])]


def _is_suspect(scored: Scored, misfit: float, passes: int) -> bool:
    """Whether the strands disagree on some edit by enough to be called apart."""
    conflicts = conflict_of(scored.votes) / np.where(scored.run < 0, 1, 1 + misfit * passes / 2)
    return bool((conflicts > suspect_conflict(passes)).any())


def _one_strand(both: Climber, pieces: Pieces, template: Bases) -> Scored:
    """One strand's version of the template. Single edits cannot reach a long gap, so one of its pieces is tried too."""
    climber = replace(both, pieces=pieces, toll=_OTHER_STRAND)
    near, typical, (left, right) = climber.climb(template), pieces.typical(), both.fixed
    if both.units or abs(len(typical) - len(near.template)) < 3 or len(typical) <= left + right:
        return near
    start = np.concatenate([template[:left], typical[left : len(typical) - right], template[len(template) - right :]])
    far = replace(climber, toll=0.0).climb(start).template
    is_better = climber.log_posterior(far) > climber.log_posterior(near.template) + _OTHER_STRAND
    return climber.climb(far) if is_better else near


def _length_errors(scored: Scored) -> float:
    """The bases by which the pure runs are expected to be too long or too short."""
    resizing = scored.run >= 0
    run, odds = scored.run[resizing], np.exp(_TRUST * np.minimum(scored.gains[resizing], 0))
    sizes = (scored.edits.added + scored.edits.removed)[resizing]
    each = np.bincount(run, odds * sizes) / (1 + np.bincount(run, odds))
    return float(np.sqrt((each**2).sum() + np.minimum(each, 1).sum() ** 2 - (np.minimum(each, 1) ** 2).sum()))


def _base_errors(scored: Scored) -> Float[np.ndarray, "length"]:
    single, length = scored.run < 0, len(scored.template)
    odds = np.bincount(scored.edits.position[single], np.exp(_TRUST * np.minimum(scored.gains[single], 0)), length)
    return odds / (1 + np.convolve(odds, np.ones(_NEAR))[_NEAR // 2 :][:length]) + _ERROR_FLOOR
