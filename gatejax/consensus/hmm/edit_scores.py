"""Computes each pass's log-likelihood ratio (LLR) for each edit: of the edited draft to the current one.

An edit replaces columns [first, last) of the HMM. With the forward table `A` and the backward table `B` of
`forward_backward`, and `A'` the result of advancing `A[first]` through the new columns:

    LLR = log(sum over i of A'[i] B[last, i]) - log(sum over i of A[last, i] B[last, i])
"""

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.edits import Replacements, repeats_round
from gatejax.consensus.hmm.error_model import CONTEXT_OF_HISTORY, MAX_RUN
from gatejax.consensus.hmm.forward_backward import (
    FIRST,
    MAX_COLUMNS,
    PART,
    ROOM,
    ROW,
    SIZE,
    SLOTS,
    Band,
    Jobs,
    Weights,
    advance,
    backward,
    column_pairs,
    forward,
    jobs_of,
    own_band,
)
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases, strand_base
from gatejax.kernels.compiled import compiled, unsigned, widen
from gatejax.kernels.lane_tables import power_of_two
from gatejax.kernels.lanes import WIDTH, load, mul, slide, total

# No pass is trusted further than this: the model misses rare events.
LLR_LIMIT = 6.0
_MOST_RATIO = float(np.exp(LLR_LIMIT))
_MARGIN = 14  # Columns between an edit, with any repeat that it lies in, and the place where its tables are pinned.
_CLUSTER = 220  # The most bases that the edits of one job lie over, which leaves room for margins and repeats.
_FIRST, _LAST, _NEW_START, _NEW_END = range(4)  # The columns of the places that `_splices` returns.


def score_edits(
    paths: Paths,
    contexts: UInt8[np.ndarray, "strand length"],
    weights: Weights,
    edits: Replacements,
    hopeless: float = -np.inf,
) -> Float32[np.ndarray, "passes edits"]:
    """Returns each pass's log-likelihood ratio for each edit. Edits must be sorted by position.

    A pass that does not span an edit gives 0, as do all further passes once its ratios add up to less than `hopeless`.
    """
    ratios = np.ones((len(paths.reverse), len(edits.position)), np.float32)
    if ratios.size:
        ranges, members = _clusters(paths.draft, edits)
        jobs, splices = jobs_of(paths, ranges), _splices(paths.draft, contexts, edits)
        _fill_ratios(paths, contexts, weights, own_band(), jobs, members, *splices, float(np.exp(hopeless)), ratios)
    return np.log(ratios, out=ratios)


@compiled
def _clusters(draft: Bases, edits: Replacements) -> tuple[Int64[np.ndarray, "parts 2"], Int64[np.ndarray, "parts 2"]]:
    """Groups edits that lie near each other. Returns the range of the draft that each group needs, and its own."""
    positions, count, index = edits.position, 0, 0
    ranges, members = np.empty((len(positions), 2), np.int64), np.empty((len(positions), 2), np.int64)
    while index < len(positions):
        members[count, START], start, end = index, positions[index], positions[index]
        while index < len(positions) and positions[index] <= min(end + 2 * _MARGIN, start + _CLUSTER):
            index, end = index + 1, max(end, positions[index] + edits.removed[index])
        low, high = repeats_round(draft, start, end, MAX_COLUMNS)
        # Edits lie at the left ends of their repeats, so there the tables need less room.
        low = max(low - _MARGIN, start - 2 * _MARGIN, 0)
        ranges[count, START], ranges[count, END] = low, min(high + _MARGIN, low + MAX_COLUMNS, len(draft))
        members[count, END], count = index, count + 1
    return ranges[:count], members[:count]


@compiled
def _splices(
    draft: Bases, contexts: UInt8[np.ndarray, "strand length"], edits: Replacements
) -> tuple[Int32[np.ndarray, "strand edits 4"], UInt8[np.ndarray, "columns"]]:
    """Returns each edit as each strand's HMM sees it, and the contexts of all the new columns.

    In each row of (first, last, start, end), columns [first, last) give way to those of the contexts [start, end).
    """
    count, length, room, size = len(edits.position), len(draft), 0, 0
    for index in range(count):
        room += 2 * (edits.added[index] + MAX_RUN)
    places, spliced = np.empty((2, count, 4), np.int32), np.empty(room, np.uint8)
    for strand in range(2):
        for index in range(count):
            removed, added, packed = edits.removed[index], edits.added[index], edits.packed[index]
            first = length - edits.position[index] - removed if strand else edits.position[index]
            history, start, after = 3 - strand_base(draft, strand, 0), size, min(MAX_RUN - 1, length - first - removed)
            for column in range(max(first - MAX_RUN + 1, 0), first):
                history = history << 2 | strand_base(draft, strand, column)
            changed = 0  # How many of the bases after the edit get a new context.
            for at in range(added + after):
                column = first + removed + at - added
                new = (packed >> 2 * max(added - 1 - at if strand else at, 0) & 3) ^ 3 * strand
                base = new if at < added else strand_base(draft, strand, column)
                history = ((history if first + at else 3 - base) << 2 | base) & 255
                spliced[unsigned(size + at)] = context = CONTEXT_OF_HISTORY[unsigned(history)]
                changed = at - added + 1 if at >= added and context != contexts[strand, unsigned(column)] else changed
            last, size = first + removed + changed, size + added + changed
            while start < size and first < last and spliced[unsigned(start)] == contexts[strand, unsigned(first)]:
                start, first = start + 1, first + 1
            places[strand, index, _FIRST], places[strand, index, _LAST] = first, last
            places[strand, index, _NEW_START], places[strand, index, _NEW_END] = start, size
    return places, spliced


@compiled
def _fill_ratios(
    paths: Paths,
    contexts: UInt8[np.ndarray, "strand length"],
    weights: Weights,
    band: Band,
    jobs: Jobs,
    members: Int64[np.ndarray, "parts 2"],
    places: Int32[np.ndarray, "strand edits 4"],
    spliced: UInt8[np.ndarray, "columns"],
    hopeless: float,
    ratios: Float32[np.ndarray, "passes edits"],
) -> None:
    """Writes each job's likelihood ratio for each edit of its cluster, while their product is above `hopeless`."""
    observations, low, exponent, products = paths.observations, band.low, band.exponent, np.ones(ratios.shape[1])
    for job in range(len(jobs)):
        if job % SLOTS == 0:
            forward(paths, contexts, weights, band, jobs[job : job + SLOTS])
            backward(weights.factors, band, jobs[job : job + SLOTS])
        row, start, size, part = unsigned(jobs[job, ROW]), jobs[job, FIRST], jobs[job, SIZE], jobs[job, PART]
        strand, origin = unsigned(paths.reverse[row]), job % SLOTS * ROOM - start
        for number in range(members[part, START], members[part, END]):
            index = unsigned(number)
            first, last = origin + places[strand, index, _FIRST], origin + places[strand, index, _LAST]
            if first < origin + start or last > origin + start + size or products[index] < hopeless:
                continue
            entered, frame, column = load(band.entered, first * WIDTH), low[unsigned(first)], first
            for at in range(places[strand, index, _NEW_START], places[strand, index, _NEW_END]):
                context = widen(spliced[unsigned(at)])
                _, entered = advance(
                    weights.factors, context, column_pairs(weights, observations, context, widen(frame)), entered
                )
                column = min(column + 1, last)
                entered, frame = slide(entered, low[unsigned(column)] - frame), low[unsigned(column)]
            rest = load(band.other, last * WIDTH)
            edited = np.float64(total(mul(slide(entered, low[unsigned(last)] - frame), rest)))
            edited *= power_of_two(exponent[unsigned(first)] - exponent[unsigned(last)])
            ratio = (edited + 1e-60) / (total(mul(load(band.entered, last * WIDTH), rest)) + 1e-60)
            ratios[row, index] = ratio = min(max(ratio, 1 / _MOST_RATIO), _MOST_RATIO)
            products[index] *= ratio
