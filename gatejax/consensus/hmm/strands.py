"""Finds where the two strands of a ZMW may differ, as those of a heteroduplex do, and judges whether they do."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int32, Int64

from gatejax.consensus.hmm.patches import charge
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import END, START, Pass
from gatejax.dna.sequences import Bases, decode
from gatejax.evaluation.concordance import compare
from gatejax.kernels.compiled import compiled, unsigned

# The conflict that makes a heteroduplex as likely as not. Few passes agree by chance more often, and so do the versions
# of a stretch that are several edits apart, since there are more of those to choose from.
_EVEN_CONFLICT, _FOR_FEW_PASSES, _FOR_FURTHER_EDITS = 6.0, 60.0, 2.5
_LLR_LIMIT, _LONG_GAP_LLR_LIMIT = 4.0, 6.0
# A strand may misread a context in every pass, so each further pass says less than the last.
_SHARED_MISFIT = 0.03
_STEP, _REACH = 8, 3  # The strands' lengths are compared over stretches of 24 bases.
_LENGTH_VARIANCE, _LEAST_DEVIATIONS = 4.0, 4.5


def kept_strand(passes: Sequence[Pass]) -> bool:
    """Returns whether the read follows the reverse strand where the two differ. It follows the one read more."""
    return sum(pass_.span if pass_.reverse else -pass_.span for pass_ in passes) > 0


def conflict_of(llrs: Float[np.ndarray, "2 *edits"]) -> Float[np.ndarray, "*edits"]:
    """Returns the lesser of one strand's log-likelihood ratio for an edit and the other's against it.

    That is the log-likelihood ratio of a heteroduplex to the better of the two homoduplexes.
    """
    return np.minimum(np.maximum(llrs[0], llrs[1]), -np.minimum(llrs[0], llrs[1]))


def suspect_conflict(passes: int) -> float:
    """Returns the conflict on a single edit above which its site is called strand by strand."""
    return _EVEN_CONFLICT - 1 + _FOR_FEW_PASSES / passes


def unequal_lengths(paths: Paths) -> Bool[np.ndarray, "length"]:
    """Marks the draft bases where the passes of one strand hold several bases more than the other's."""
    return _unequal_lengths(paths.entry, paths.span, paths.reverse, len(paths.draft))


@compiled
def _unequal_lengths(
    entry: Int32[np.ndarray, "passes columns"],
    span: Int64[np.ndarray, "passes 2"],
    reverse: Bool[np.ndarray, "passes"],
    length: int,
) -> Bool[np.ndarray, "length"]:
    """Compares the strands' mean excess of bases over every stretch, with each pass's clipped."""
    marked, stretches = np.empty(length, np.bool_), max(length // _STEP + 1 - _REACH, 0)
    sums = np.empty(4 * stretches, np.int32)  # For each stretch and strand, the excess and the depth.
    for at in range(len(sums)):
        sums[at] = 0
    for position in range(length):
        marked[position] = False
    for row in range(len(reverse)):
        for stretch in range(stretches):
            start = length - _STEP * (stretch + _REACH) if reverse[row] else _STEP * stretch
            if span[row, START] <= start and start + _STEP * _REACH <= span[row, END]:
                excess = entry[row, unsigned(start + _STEP * _REACH)] - entry[row, unsigned(start)] - _STEP * _REACH
                sums[unsigned(4 * stretch + 2 * reverse[row])] += min(max(excess, -8), 8)
                sums[unsigned(4 * stretch + 2 * reverse[row] + 1)] += 1
    for stretch in range(stretches):
        forward_depth, reverse_depth = sums[4 * stretch + 1], sums[4 * stretch + 3]
        if forward_depth > 2 and reverse_depth > 2:
            apart = sums[4 * stretch] / forward_depth - sums[4 * stretch + 2] / reverse_depth
            variance = _LENGTH_VARIANCE * (1 / forward_depth + 1 / reverse_depth)
            if abs(apart) > 3 and apart * apart > _LEAST_DEVIATIONS * _LEAST_DEVIATIONS * variance:
                for position in range(_STEP * stretch, _STEP * (stretch + _REACH)):
                    marked[position] = True
    return marked


def heteroduplex_probability(
    llrs: Float[np.ndarray, "pieces"], is_kept: Bool[np.ndarray, "pieces"], kept_bases: Bases, other_bases: Bases
) -> float:
    """Returns the probability that the two strands truly differ over a stretch.

    `llrs` holds each pass's log-likelihood ratio of the kept strand's version to the other strand's.
    """
    gap = abs(len(kept_bases) - len(other_bases))
    positions = compare(decode(kept_bases), decode(other_bases)).error_positions()
    edits = 1 + int(np.count_nonzero(np.diff(positions) > 1))  # A gap of several bases is one.
    limit = _LONG_GAP_LLR_LIMIT if gap > 2 else _LLR_LIMIT
    kept, other = (
        llrs[strand].clip(-limit, limit).sum() / (1 + (strand.sum() - 1) * _SHARED_MISFIT)
        for strand in (is_kept, ~is_kept)
    )
    even = _EVEN_CONFLICT + _FOR_FEW_PASSES / len(llrs) + _FOR_FURTHER_EDITS * (min(edits, 3) - 1)
    return float(1 / (1 + np.exp(even - min(kept, -other))))


def errors_against(bases: Bases, other: Bases) -> Float[np.ndarray, "length"]:
    """Returns the differences from `other` at each base. A gap in a repeat counts half at each of its ends."""
    errors = np.zeros(len(bases))
    for step in (1, -1):
        positions = compare(decode(bases[::step]), decode(other[::step])).error_positions()
        for position, count in Counter(positions.tolist()).items():
            charge(errors[::step], position, count / 2)
    return errors
