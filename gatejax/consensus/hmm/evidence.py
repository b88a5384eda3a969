"""Gathers the evidence on one ZMW: fits the error model to it, then edits its draft until no edit helps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float32, Int32, Int64

from gatejax.consensus.align.tracts import runs_of
from gatejax.consensus.hmm.edit_scores import score_edits
from gatejax.consensus.hmm.edits import (
    ADDED,
    KIND,
    KINDS,
    POSITION,
    REMOVED,
    UNSCORED,
    apply,
    as_replacements,
    surroundings,
)
from gatejax.consensus.hmm.error_model import (
    PSEUDO_COUNTS,
    Counts,
    ErrorModel,
    no_counts,
    reestimate,
    rescaled,
    strand_contexts,
)
from gatejax.consensus.hmm.forward_backward import jobs_of, weights_of
from gatejax.consensus.hmm.nomination import count_support, nominate
from gatejax.consensus.hmm.patches import Patch, Uncertainty
from gatejax.consensus.hmm.paths import Paths, coverage_of
from gatejax.consensus.hmm.strands import conflict_of
from gatejax.consensus.hmm.tracing import count_paths, retrace
from gatejax.consensus.molecule import END, START
from gatejax.kernels.compiled import compiled, unsigned

# The bases that each round of a fit reads. Only the last sets its precision.
USUAL_FIT, THOROUGH_FIT = (15_000, 25_000, 25_000, 80_000), (15_000, 15_000, 15_000, 25_000, 25_000, 60_000)
DRAFTING_FIT, CONTINUED_FIT = (15_000, 40_000), (25_000, 100_000)
_FIT_BLOCK = 250
# With fewer passes the draft is nearly one of them, and a fit would find that they make no errors.
_FIT_COVERAGE = 3.5
_SPACING = 6  # Edits further apart than this are taken to be independent.
_MAX_ROUNDS = 24
_LOST = -9.0  # More than one pass can take away.
_LEAST_GAIN = np.float32(0.01)  # Keeps rounding from undoing and redoing an edit for ever.
_LENGTH_PRIOR = (np.log(4) * (REMOVED - ADDED)).astype(np.float32)  # Every base of a template is one of four.


@dataclass(frozen=True)
class Evidence:
    """A draft that no edit improves (in `paths`), and the scores of the edits that were tried against it."""

    paths: Paths
    rows: Int32[np.ndarray, "length kind"]  # Each edit's index in `scores` and `llrs`, or UNSCORED.
    scores: Float32[np.ndarray, "edits"]  # Posterior log-odds of the edit.
    llrs: Float32[np.ndarray, "passes edits"]  # Each pass's log-likelihood ratio for the edit.
    origin: Int64[np.ndarray, "length"]  # Where each base lay in the draft before its edits.
    patches: Sequence[Patch] = ()  # In order, and apart.
    uncertainties: Sequence[Uncertainty] = ()

    @cached_property
    def conflicts(self) -> Float32[np.ndarray, "edits"]:
        """How far the two strands disagree on each edit, in nats."""
        return conflict_of(np.stack([self.llrs[self.paths.reverse == strand].sum(0) for strand in (False, True)]))


def sample_paths(paths: Paths, model: ErrorModel, ranges: Int64[np.ndarray, "ranges 2"], seed: int) -> Counts:
    """Redraws the paths in the ranges from their posterior and counts what they do: stochastic EM's E step."""
    contexts, counts = strand_contexts(paths.draft), no_counts()
    count_paths(paths, contexts, retrace(paths, contexts, weights_of(model), ranges, 2 * seed + 1), counts)
    return counts


def refit(
    paths: Paths,
    prior: ErrorModel,
    frozen: Bool[np.ndarray, "length"] | None = None,
    samples: Sequence[int] = USUAL_FIT,
    start: ErrorModel | None = None,
) -> ErrorModel:
    """Returns the error model of one ZMW, fitted with no truth on blocks spread along its draft.

    It has a round for each of `samples`, and may `start` from an earlier fit to the same ZMW.

    `frozen` bases are left out: a repeat of the wrong length would bend the rates to fit it. `THOROUGH_FIT` also
    moves the prior as a whole. The length of a long repeat needs that, while elsewhere the network makes up for it.
    """
    length, bases = len(paths.draft), int((paths.span[:, END] - paths.span[:, START]).sum())
    if bases < _FIT_COVERAGE * length:
        return prior
    usable = [[0, length]] if frozen is None or not frozen.any() else runs_of(~frozen).tolist()
    model, bases = start or prior, bases * sum(last - first for first, last in usable) // length
    for step, sample in enumerate(samples):
        ranges = _spread(usable, max(_FIT_BLOCK, _FIT_BLOCK * bases // sample))
        counts = sample_paths(paths, model, ranges, step)
        model = reestimate(rescaled(prior, counts) if samples is THOROUGH_FIT else prior, counts, PSEUDO_COUNTS)
    return model


def _spread(usable: list[list[int]], stride: int) -> Int64[np.ndarray, "ranges 2"]:
    """Returns the ranges that hold the first `_FIT_BLOCK` of every `stride` bases of the `usable` ranges."""
    ranges, counted = [], 0
    for start, end in usable:
        firsts = range(start - counted % stride, end, stride)
        ranges += [(max(first, start), min(first + _FIT_BLOCK, end)) for first in firsts if first + _FIT_BLOCK > start]
        counted += end - start
    return np.array(ranges, np.int64).reshape(-1, 2)


def no_evidence(paths: Paths) -> Evidence:
    """Returns evidence in which no edit is scored, for a draft that is to stay as it is."""
    rows = np.full((len(paths.draft), KINDS), UNSCORED, np.int32)
    llrs = np.empty((len(paths.reverse), 0), np.float32)
    return Evidence(paths, rows, np.empty(0, np.float32), llrs, np.arange(len(paths.draft)))


def converge(
    paths: Paths, model: ErrorModel, frozen: Bool[np.ndarray, "length"] | None = None, hasty: bool = False
) -> tuple[Evidence, int]:
    """Applies winning edits and rescores near them until none is left. Returns the evidence and their number.

    No edit starts at a `frozen` base. A `hasty` search scores only the edits that may win, and only until they have
    clearly lost. So its draft is of use, but its scores give no qualities.
    """
    weights, empty = weights_of(model), no_evidence(paths)
    rows, scores, llrs, first_origin = empty.rows, empty.scores, [empty.llrs], empty.origin
    editable = None if frozen is None or not frozen.any() else ~frozen
    stale, applied = np.array([[0, len(paths.draft)]]), 0
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        contexts, depths = strand_contexts(paths.draft), coverage_of(paths)
        # In haste, the paths that were given, or that a fit drew, are good enough to start from.
        jobs = retrace(paths, contexts, weights, stale) if applied or not hasty else jobs_of(paths, stale)
        support = count_support(paths, jobs, stale)
        depths = depths if editable is None else depths * editable[first_origin]
        new = nominate(paths.draft, support, depths, rows, len(scores), stale, hasty)
        spelt = as_replacements(paths.draft, new)
        llrs.append(score_edits(paths, contexts, weights, spelt, _LOST if hasty else -np.inf))
        scores = np.concatenate([scores, llrs[-1].sum(0) + _LENGTH_PRIOR[new[:, KIND]]])
        winners = _winners(rows, scores, stale)
        if not len(winners) or not rounds_left:
            break
        spelt = as_replacements(paths.draft, winners)
        if spelt.removed.sum() >= len(paths.draft):
            break
        paths, origin, places = apply(paths, spelt)
        rows, stale = _moved(rows, origin, surroundings(paths.draft, places, 8)), surroundings(paths.draft, places, 16)
        first_origin, applied = first_origin[origin], applied + len(places)
    return Evidence(paths, rows, scores, np.concatenate(llrs, axis=1), first_origin), applied


@compiled
def _moved(
    rows: Int32[np.ndarray, "length kind"],
    origin: Int64[np.ndarray, "new_length"],
    stale: Int64[np.ndarray, "ranges 2"],
) -> Int32[np.ndarray, "new_length kind"]:
    """Returns the rows of an edited draft: none in the `stale` ranges, and elsewhere those of each base's `origin`."""
    moved, start = np.empty((len(origin), KINDS), np.int32), 0
    old, new = rows.reshape(-1), moved.reshape(-1)
    for part in range(len(stale) + 1):
        end, resumed = (stale[part, START], stale[part, END]) if part < len(stale) else (len(origin), len(origin))
        source = KINDS * origin[start] if start < end else 0
        for at in range(KINDS * (end - start)):
            new[unsigned(KINDS * start + at)] = old[unsigned(source + at)]
        for at in range(KINDS * end, KINDS * resumed):
            new[unsigned(at)] = UNSCORED
        start = resumed
    return moved


@compiled
def _winners(
    rows: Int32[np.ndarray, "length kind"], scores: Float32[np.ndarray, "edits"], ranges: Int64[np.ndarray, "ranges 2"]
) -> Int64[np.ndarray, "winners 2"]:
    """Returns the best edits in the ranges that gain and lie apart, by position."""
    best, gains, count = np.empty((len(rows) + 1, 2), np.int64), np.empty(len(rows) + 1, np.float32), 0
    for part in range(len(ranges) if len(scores) else 0):
        for position in range(ranges[part, START], ranges[part, END]):
            gain, best_kind = _LEAST_GAIN, -1
            for kind in range(KINDS):
                row = rows[unsigned(position), kind]
                if (row != UNSCORED) & (scores[unsigned(max(row, 0))] > gain):
                    gain, best_kind = scores[unsigned(row)], kind
            if best_kind >= 0:
                best[count, POSITION], best[count, KIND], gains[count], count = position, best_kind, gain, count + 1
    winners, kept = np.empty((count, 2), np.int64), 0
    for index in range(count):
        is_best = True
        for other in range(max(index - _SPACING, 0), min(index + _SPACING + 1, count)):
            if abs(best[other, POSITION] - best[index, POSITION]) <= _SPACING:
                is_best &= gains[other] < gains[index] or (gains[other] == gains[index] and other >= index)
        winners[kept, POSITION], winners[kept, KIND] = best[index, POSITION], best[index, KIND]
        kept += is_best
    return winners[:kept]
