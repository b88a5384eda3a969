"""Computes each pass's log-likelihood ratio (LLR) for each edit: of the edited draft to the current one.

An edit replaces columns [first, last) of the HMM. With the forward table `A` and the backward table `B` of
`forward_backward`, and `A'` the result of advancing `A[first]` through the new columns:

    LLR = log(sum over i of A'[i] B[last, i]) - log(sum over i of A[last, i] B[last, i])
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int64, UInt8

from gatejax.consensus.hmm.edits import ADDED, REMOVED, added_base
from gatejax.consensus.hmm.error_model import MAX_RUN, Tables, context_at
from gatejax.consensus.hmm.forward_backward import Band, advance, backward, forward, strand_range
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, indices_of, widen
from gatejax.kernels.lanes import WIDTH, load, mul, slide, total

# No pass is trusted further than this: the model misses rare events.
LLR_LIMIT = 6.0
_FLANK = MAX_RUN + 1
MAX_ADDED = 16
_LONGEST = 2 * _FLANK + MAX_ADDED

_FIRST, _LAST, _COUNT = range(3)  # The columns of the places that `_splices` returns.


class Replacements(NamedTuple):
    """Edits of any length: edit `k` puts `added[k]` bases in place of `removed[k]` bases from `position[k]` on."""

    position: Int64[np.ndarray, "edits"]
    removed: Int64[np.ndarray, "edits"]
    added: Int64[np.ndarray, "edits"]
    packed: Int64[np.ndarray, "edits"]  # The added bases at two bits each, the first in the lowest.

    def only(self, kept: Bool[np.ndarray, "edits"] | Int64[np.ndarray, "kept"]) -> "Replacements":
        """Returns the edits that a mask, or an array of indices, selects."""
        return Replacements(*(values[kept] for values in self))


@compiled
def as_replacements(draft: Bases, edits: Int64[np.ndarray, "edits 2"]) -> Replacements:
    """Spells out the bases that edits, given as rows of a position and a kind, remove and add."""
    count = len(edits)
    spelt = Replacements(
        np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(count, np.int64)
    )
    for index, (position, kind) in enumerate(edits):
        spelt.position[index], spelt.removed[index], spelt.added[index] = position, REMOVED[kind], ADDED[kind]
        for at in range(ADDED[kind]):
            spelt.packed[index] |= added_base(draft, position, kind, at) << 2 * at
    return spelt


@compiled
def _splices(
    draft: Bases, contexts: UInt8[np.ndarray, "length"], edits: Replacements, reverse: bool
) -> tuple[Int64[np.ndarray, "edits 3"], UInt8[np.ndarray, "edits longest"]]:
    """Returns each edit as one strand's HMM sees it: columns [first, last) give way to `count` new ones.

    The first result has rows of (first, last, count), and the second the contexts of the new columns.
    """
    count = len(edits.position)
    places, replacements = np.empty((count, 3), np.int64), np.empty((count, _LONGEST), np.uint8)
    local = np.empty(_LONGEST, np.uint8)
    for index, position in enumerate(edits.position):
        removed, added, packed = edits.removed[index], edits.added[index], edits.packed[index]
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
        places[index, _FIRST], places[index, _LAST], places[index, _COUNT] = first, right, size - before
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
    """Returns each pass's log-likelihood ratio for each edit. Edits must be sorted, and within the ranges.

    A pass that does not span an edit gives 0, as do all further passes once its ratios add up to less than `hopeless`.
    """
    llrs, sums = np.zeros((len(paths.reverse), len(edits.position)), np.float32), np.zeros(len(edits.position))
    bounds = np.searchsorted(edits.position, ranges)
    observations, (moves, emissions), (low, scale, entered, _, remaining) = paths.observations, tables, band
    for strand in range(2):
        on_strand = contexts[strand]
        places, replacements = _splices(paths.draft, on_strand, edits, strand == 1)
        for row in indices_of(paths.reverse == strand):
            for part in range(len(ranges)):
                start, end = strand_range(paths, row, ranges[part, START], ranges[part, END])
                if start >= end:
                    continue
                forward(paths, row, on_strand, tables, band, start, end)
                backward(paths, row, on_strand, tables, band, start, end)
                for index in range(bounds[part, START], bounds[part, END]):
                    first, last = places[index, _FIRST], places[index, _LAST]
                    if first < start or last > end or sums[index] < hopeless:
                        continue
                    weights, frame = load(entered, first * WIDTH), low[first]
                    for step in range(places[index, _COUNT]):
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
