"""Finds where the two strands of a ZMW may differ, as those of a heteroduplex do, and judges whether they do."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from gatejax.consensus.hmm.patches import charge
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import Pass
from gatejax.dna.sequences import Bases, decode
from gatejax.evaluation.concordance import compare

# The conflict that makes a heteroduplex as likely as not. Few passes agree by chance more often, and so do the versions
# of a stretch that are several edits apart, since there are more of those to choose from.
_EVEN_CONFLICT, _FOR_FEW_PASSES, _FOR_FURTHER_EDITS = 6.0, 60.0, 2.5
_LLR_LIMIT, _LONG_GAP_LLR_LIMIT = 4.0, 6.0
# A strand may misread a context in every pass, so each further pass says less than the last.
_SHARED_MISFIT = 0.03
_STEP, _REACH = 8, 3  # The strands' lengths are compared over stretches of 24 bases.
_LENGTH_VARIANCE, _LEAST_DEVIATIONS = 4.0, 4.5


def kept_strand(passes: Sequence[Pass]) -> bool:
    """Whether the read follows the reverse strand where the two differ: it follows the one that was read more."""
    return sum(one.span if one.reverse else -one.span for one in passes) > 0


def conflict_of(llrs: Float[np.ndarray, "2 *edits"]) -> Float[np.ndarray, "*edits"]:
    """The lesser of one strand's total vote for an edit and the other's against it.

    That is the log-likelihood ratio of a heteroduplex to the better of the two homoduplexes.
    """
    return np.minimum(llrs.max(0), -llrs.min(0))


def suspect_conflict(passes: int) -> float:
    """The conflict on a single edit for which a site is looked at strand by strand."""
    return _EVEN_CONFLICT - 1 + _FOR_FEW_PASSES / passes


def unequal_lengths(paths: Paths) -> Bool[np.ndarray, "length"]:
    """Where the passes of one strand hold several bases more than those of the other."""
    length = len(paths.draft)
    grid, marked = np.arange(0, length + 1, _STEP), np.zeros(length, bool)
    means, depths = [], []
    for reverse, columns in [(False, grid), (True, length - grid)]:
        rows = np.flatnonzero(paths.reverse == reverse)
        cursors = paths.entry[rows[:, None], columns]
        reached = (paths.span[rows, :1] <= columns) & (columns <= paths.span[rows, 1:])
        spanned = reached[:, _REACH:] & reached[:, :-_REACH]
        excess = np.clip(np.abs(cursors[:, _REACH:] - cursors[:, :-_REACH]) - _STEP * _REACH, -8, 8) * spanned
        depths.append(np.maximum(spanned.sum(0), 1))
        means.append(excess.sum(0) / depths[-1])
    deviation = np.sqrt(_LENGTH_VARIANCE * (1 / depths[0] + 1 / depths[1]))
    differ = (np.abs(means[0] - means[1]) > np.maximum(_LEAST_DEVIATIONS * deviation, 3)) & (np.min(depths, 0) > 2)
    for start in grid[:-_REACH][differ]:
        marked[start : start + _STEP * _REACH] = True
    return marked


def heteroduplex_probability(
    llrs: Float[np.ndarray, "pieces"], is_kept: Bool[np.ndarray, "pieces"], kept_bases: Bases, other_bases: Bases
) -> float:
    """The probability that the strands differ, given each pass's vote for the kept strand's version of a stretch."""
    gap = abs(len(kept_bases) - len(other_bases))
    positions = compare(decode(kept_bases), decode(other_bases)).error_positions()
    edits = 1 + int(np.count_nonzero(np.diff(positions) > 1))  # A gap of several bases is one.
    limit = _LONG_GAP_LLR_LIMIT if gap > 2 else _LLR_LIMIT
    kept, other = (
        llrs[own].clip(-limit, limit).sum() / (1 + (own.sum() - 1) * _SHARED_MISFIT) for own in (is_kept, ~is_kept)
    )
    even = _EVEN_CONFLICT + _FOR_FEW_PASSES / len(llrs) + _FOR_FURTHER_EDITS * (min(edits, 3) - 1)
    return float(1 / (1 + np.exp(even - min(kept, -other))))


def errors_against(bases: Bases, other: Bases) -> Float[np.ndarray, "length"]:
    """Each base's share of the differences from `other`. A gap in a repeat is charged half at each of its ends."""
    errors = np.zeros(len(bases))
    for step in (1, -1):
        positions = compare(decode(bases[::step]), decode(other[::step])).error_positions()
        for position, count in zip(*np.unique(positions, return_counts=True), strict=True):
            charge(errors[::step], position, count / 2)
    return errors
