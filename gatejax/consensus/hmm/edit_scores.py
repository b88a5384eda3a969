"""Each pass's vote on each edit: the log-likelihood ratio of the edited draft to the current one."""

from typing import TypeAlias

import numpy as np
from jaxtyping import Float32, Int64, UInt8

from gatejax.consensus.hmm.edits import ADDED, REMOVED, added_base
from gatejax.consensus.hmm.error_model import MAX_RUN, Tables, context_at
from gatejax.consensus.hmm.forward_backward import Band, advance, backward, forward, strand_range
from gatejax.consensus.hmm.paths import Paths
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, indices_of, widen
from gatejax.kernels.lanes import WIDTH, load, mul, slide, total

# No pass is trusted further than this: the model misses rare events.
LLR_LIMIT = 6.0
_FLANK = MAX_RUN + 1
MAX_ADDED = 16
_LONGEST = 2 * _FLANK + MAX_ADDED

# Rows of a position, how many bases go from there, how many take their place, and those at two bits each, the first
# in the lowest.
Replacements: TypeAlias = Int64[np.ndarray, "edits 4"]


@compiled
def as_replacements(draft: Bases, edits: Int64[np.ndarray, "edits 2"]) -> Replacements:
    replacements = np.zeros((len(edits), 4), np.int64)
    for index, (position, kind) in enumerate(edits):
        replacements[index, 0], replacements[index, 1], replacements[index, 2] = position, REMOVED[kind], ADDED[kind]
        for at in range(ADDED[kind]):
            replacements[index, 3] |= added_base(draft, position, kind, at) << 2 * at
    return replacements


@compiled
def _splices(
    draft: Bases, contexts: UInt8[np.ndarray, "length"], edits: Replacements, reverse: bool
) -> tuple[Int64[np.ndarray, "edits 3"], UInt8[np.ndarray, "edits longest"]]:
    """Each edit as one strand's HMM sees it: columns [first, last) give way to `count` columns of new contexts."""
    places, replacements = np.empty((len(edits), 3), np.int64), np.empty((len(edits), _LONGEST), np.uint8)
    local = np.empty(_LONGEST, np.uint8)
    for index, (position, removed, added, packed) in enumerate(edits):
        left, right = max(position - _FLANK, 0), min(position + removed + _FLANK, len(draft))
        before, size = position - left, right - left + added - removed
        for at in range(size):
            if at < before:
                base = widen(draft[left + at])
            elif at < before + added:
                base = packed >> 2 * (at - before) & 3
            else:
                base = widen(draft[right - size + at])
            local[size - 1 - at if reverse else at] = 3 - base if reverse else base
        if reverse:
            left, right, before = len(draft) - right, len(draft) - left, size - before - added
        first = left + before
        while before < size and first < right and context_at(local, before) == contexts[first]:
            before, first = before + 1, first + 1
        while before < size and first < right and context_at(local, size - 1) == contexts[right - 1]:
            size, right = size - 1, right - 1
        places[index, 0], places[index, 1], places[index, 2] = first, right, size - before
        for at in range(before, size):
            replacements[index, at - before] = context_at(local, at)
    return places, replacements


@compiled
def score_edits(
    paths: Paths,
    contexts: UInt8[np.ndarray, "strand length"],
    tables: Tables,
    band: Band,
    edits: Replacements,
    ranges: Int64[np.ndarray, "ranges 2"],
    hopeless: float,
) -> Float32[np.ndarray, "passes edits"]:
    """Scores sorted edits, which must lie within the ranges.

    A pass that does not span an edit votes 0, as do the rest once its votes add up to less than `hopeless`.
    """
    llrs, sums = np.zeros((len(paths.reverse), len(edits)), np.float32), np.zeros(len(edits))
    bounds = np.searchsorted(edits[:, 0].copy(), ranges)
    observations, (moves, emissions), (low, scale, entered, _, remaining) = paths.observations, tables, band
    for strand in range(2):
        own = contexts[strand]
        places, replacements = _splices(paths.draft, own, edits, strand == 1)
        for row in indices_of(paths.reverse == strand):
            for part in range(len(ranges)):
                start, end = strand_range(paths, row, ranges[part, 0], ranges[part, 1])
                if start >= end:
                    continue
                forward(paths, row, own, tables, band, start, end)
                backward(paths, row, own, tables, band, start, end)
                for index in range(bounds[part, 0], bounds[part, 1]):
                    first, last = places[index, 0], places[index, 1]
                    if first < start or last > end or sums[index] < hopeless:
                        continue
                    weights, frame = load(entered, first * WIDTH), low[first]
                    for step in range(places[index, 2]):
                        target = low[min(first + step, last)]
                        weights, frame = slide(weights, target - frame), target
                        _, weights = advance(moves, emissions, observations, replacements[index, step], frame, weights)
                    rest = load(remaining, last * WIDTH)
                    ratio = np.float64(total(mul(slide(weights, low[last] - frame), rest)))
                    for column in range(first, last):
                        ratio *= scale[column + 1]
                    current = total(mul(load(entered, last * WIDTH), rest))
                    llrs[row, index] = min(max(np.log((ratio + 1e-60) / (current + 1e-60)), -LLR_LIMIT), LLR_LIMIT)
                    sums[index] += llrs[row, index]
    return llrs
