"""Refines a draft by all the evidence on its ZMW: repeats' lengths, single edits, and patches over hard stretches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int64

from gatejax.consensus.align.chains import MAJORITY, index_seeds
from gatejax.consensus.align.subreads import align_all
from gatejax.consensus.align.tracts import covered, runs_of
from gatejax.consensus.draft.gaps import fill_gaps
from gatejax.consensus.draft.stretches import call_stretch, unless_length_is_uncertain
from gatejax.consensus.draft.tandem import UNSPANNED, Settled, settle_repeats
from gatejax.consensus.hmm.edits import KINDS, surroundings
from gatejax.consensus.hmm.error_model import ErrorModel
from gatejax.consensus.hmm.evidence import CONTINUED_FIT, THOROUGH_FIT, USUAL_FIT, Evidence, converge, refit
from gatejax.consensus.hmm.patches import Uncertainty
from gatejax.consensus.hmm.paths import best_passes, lay_out
from gatejax.consensus.hmm.pieces import cut_pieces
from gatejax.consensus.hmm.strands import kept_strand, suspect_conflict, unequal_lengths
from gatejax.consensus.molecule import Pass, subreads_of
from gatejax.dna.sequences import UNKNOWN, Bases

_UNSETTLED = 0.02  # Edits for each base, over which the passes are aligned again.
_MAX_REALIGNMENTS = 3
_LEAST_GROWTH = 3  # Bases that edits add where the draft lacks some, for it to be worth aligning again.
_ENOUGH_FOR_GAPS = 16  # Passes, for a draft whose small gaps drafting has already filled.
_MANY_PASSES, _BURSTS_APART = 8, 3000
_SITE_MARGIN = 10  # Bases either side of a suspected heteroduplex site that are called with it.
_LONG_TRACT = 150
_LONGEST_SLIP = 8
_CONTEXT = 8  # Bases either side of a stretch, in which a pass that was cut a little off finds its place.


def gather_evidence(
    draft: Bases,
    passes: Sequence[Pass],
    prior: ErrorModel,
    crude: bool = False,
    is_polished: bool = False,
    fit: ErrorModel | None = None,
) -> Evidence:
    """Refines a draft by its passes, and returns it with the scores of its edits and with its patches.

    If `crude`, it only applies single edits, under the prior.

    If the draft proves poor, the alignments and the fit that came from it were poor too, and are made again.
    A draft that `is_polished`, as a ccs read is, keeps the length of a repeat that the passes cannot tell from theirs.
    `fit` is the error model that drafting left, if gatejax made the draft.
    """
    passes = best_passes(passes)
    if draft.max(initial=0) == UNKNOWN:
        draft = lay_out(draft, passes)[0].draft
    filled = None if crude else fill_gaps(draft, passes[: _ENOUGH_FOR_GAPS if fit else None])
    if filled is not None and (realigned := _realign(filled, passes)):
        draft, passes = filled, realigned
    for _ in range(_MAX_REALIGNMENTS + 1):
        settled = Settled(draft, passes, [], []) if crude else settle_repeats(draft, passes, prior)
        paths, lacking = lay_out(settled.draft, passes if settled.passes is passes else best_passes(settled.passes))
        frozen = settled.frozen()
        model = prior if crude else refit(paths, prior, frozen, CONTINUED_FIT if fit else USUAL_FIT, fit)
        evidence, applied = converge(paths, model, frozen)
        draft = evidence.paths.draft
        if not _is_unsettled(evidence, applied, lacking):
            break
        if not (passes := _realign(draft, settled.passes)):
            break
    if crude:
        return evidence
    if frozen.sum() >= _LONG_TRACT:
        copied = evidence.paths._replace(entry=evidence.paths.entry.copy(), deleted=evidence.paths.deleted.copy())
        model = refit(copied, prior, frozen[evidence.origin], THOROUGH_FIT)
    evidence = _with_patches(evidence, settled, frozen, model)
    if is_polished and evidence.patches:
        return replace(
            evidence,
            patches=[unless_length_is_uncertain(patch, draft[patch.start : patch.end]) for patch in evidence.patches],
        )
    return evidence


def _is_unsettled(evidence: Evidence, applied: int, lacking: Int64[np.ndarray, "ranges 2"]) -> bool:
    """Returns whether a draft is worth aligning and fitting again after so many edits.

    `lacking` holds the ranges in which most passes had a long insertion before them.
    """
    length, passes = len(evidence.origin), len(evidence.paths.reverse)
    if applied > _UNSETTLED * length:
        return True
    if not applied or not len(lacking):
        return False
    # Where a few passes burst together by chance, nothing is gained unless the edits began to fill a gap.
    is_bursty = passes >= _MANY_PASSES and len(lacking) * _BURSTS_APART >= length
    growth = np.diff(np.searchsorted(evidence.origin, lacking) - lacking).max()
    return is_bursty or bool(growth >= _LEAST_GROWTH)


def _realign(draft: Bases, passes: Sequence[Pass]) -> list[Pass]:
    return best_passes(align_all(draft, subreads_of(passes)))


def _with_patches(
    evidence: Evidence, settled: Settled, frozen: Bool[np.ndarray, "old_length"], model: ErrorModel
) -> Evidence:
    """Adds patches for the short-period tracts and the suspected heteroduplex sites to the evidence.

    `settled` holds the draft as it was before its single edits.
    """
    draft, suspects = evidence.paths.draft, unequal_lengths(evidence.paths)
    conflicting = evidence.conflicts > suspect_conflict(len(evidence.paths.reverse))
    if not (settled.tracts or suspects.any() or conflicting.any()):
        return evidence
    origin, passes = np.append(evidence.origin, len(settled.draft)), best_passes(settled.passes)

    def moved(position: int, offset: int = 0) -> int:
        return int(np.searchsorted(origin, position)) - offset

    uncertainties = [
        unsure._replace(start=moved(unsure.start), end=moved(unsure.end)) for unsure in settled.uncertainties
    ]
    suspects &= ~covered(settled.tracts, len(settled.draft))[evidence.origin]
    suspects[np.flatnonzero(np.append(conflicting, False)[evidence.rows]) // KINDS] = True  # UNSCORED finds the False.
    wanted = frozen[evidence.origin]
    for start, end in surroundings(draft, np.flatnonzero(suspects), _SITE_MARGIN):
        wanted[start:end] = True
    patches = []
    for start, end in runs_of(wanted).tolist():
        low, high = max(start - _CONTEXT, 0), min(end + _CONTEXT, len(draft))
        tracts = [
            tract._replace(start=moved(tract.start, low), end=moved(tract.end, low), origin=moved(tract.origin, low))
            for tract in settled.tracts
            if tract.is_short_period and start <= moved(tract.start) < end
        ]
        pieces = cut_pieces(passes, len(settled.draft), origin[low], origin[high])
        if not len(pieces.reverse):
            uncertainties += [Uncertainty(start, end, UNSPANNED * (end - start))] if tracts else []
            continue
        found = call_stretch(draft[low:high], (start - low, high - end), tracts, pieces, model, kept_strand(passes))
        if isinstance(found, Uncertainty):
            uncertainties.append(found._replace(start=start, end=end))
        # In an untidy repeat, each strand's alignments slip in their own way, which looks like a long gap.
        elif found and (tracts or found.difference <= _LONGEST_SLIP or not _in_repeat(draft, start, end)):
            patches.append(found._replace(start=start, end=end))
    return replace(evidence, patches=patches, uncertainties=uncertainties)


def _in_repeat(draft: Bases, start: int, end: int) -> bool:
    """Returns whether many of the seeds round a stretch recur nearby."""
    counts = index_seeds(draft, MAJORITY, np.zeros(len(draft), bool)).in_repeats
    return bool(counts[end] > counts[start])
