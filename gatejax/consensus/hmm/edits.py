"""Defines the edits to a draft, chooses which are worth scoring, and applies them.

An edit is a position and a kind. Of equivalent edits, such as deleting any base of a homopolymer, only the
leftmost is ever used.
"""

import numpy as np
from jaxtyping import Bool, Int32, Int64

from gatejax.consensus.hmm.error_model import PER_BASE
from gatejax.consensus.hmm.forward_backward import strand_range
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, widen

# Kinds. SUBSTITUTE and INSERT_BASE each start four kinds, for A, C, G and T; insertions go before the position.
# DROP_UNIT and COPY_UNIT each start three, for a repeat's unit of 2, 3 or 4 bases: half a unit scores worse than none,
# so edits of single bases cannot add or remove one. Kinds are told apart by `<` and `>=`, so their order matters.
DELETE_BASE, SUBSTITUTE, INSERT_BASE, DROP_UNIT, COPY_UNIT, KINDS = 0, 1, 5, 9, 12, 15
MAX_PERIOD = 4
# The number of bases that each kind removes, and that it adds.
REMOVED = np.array([1, 1, 1, 1, 1, 0, 0, 0, 0, 2, 3, 4, 0, 0, 0])
ADDED = np.array([0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 2, 3, 4])
UNSCORED = -1
POSITION, KIND = 0, 1  # The columns of an array of edits.

# An edit is scored if a generous guess from the paths alone puts it above this many nats.
_HOPELESS = -14.0
_GAIN_PER_SUPPORTER = 7.0
# What each other pass is guessed to cost, by the length of the homopolymer that grows or shrinks.
_INDEL_COST = np.maximum(0.3, 3.2 - 1.1 * np.log(np.arange(1, 18)))
_SUBSTITUTION_COST = 4.0
# An edit of one strand alone cannot win. It is still scored if one pass in so many shows it, and at least so many do.
_ONE_STRAND, _LEAST_SHOWN = 4, 4


@inlined
def added_base(draft: Bases, position: int, kind: int, index: int) -> int:
    """Returns base number `index` of those that an edit adds."""
    return widen(draft[position + index]) if kind >= COPY_UNIT else (kind - SUBSTITUTE) % 4


@inlined
def _run_start(draft: Bases, position: int, base: int) -> int:
    """Returns where the run of `base` that ends just before `position` starts."""
    while position > 0 and draft[position - 1] == base:
        position -= 1
    return position


@inlined
def _repeat_length(draft: Bases, position: int, period: int) -> int:
    """Returns how far the sequence from `position` on repeats with this period."""
    end = min(position + period, len(draft))
    while end < len(draft) and draft[end] == draft[end - period]:
        end += 1
    return end - position


@compiled
def surroundings(draft: Bases, positions: Int64[np.ndarray, "edits"], margin: int) -> Int64[np.ndarray, "ranges 2"]:
    """Returns disjoint ranges that reach `margin` bases beyond each sorted position and any repeat at it."""
    ranges = np.empty((len(positions), 2), np.int64)
    count, mirrored = 0, draft[::-1]
    for position in positions:
        before = after = 0
        for period in range(1, MAX_PERIOD + 1):
            after = max(after, _repeat_length(draft, position, period))
            before = max(before, _repeat_length(mirrored, len(draft) - position, period))
        start, end = max(position - before - margin, 0), min(position + after + margin, len(draft))
        while count and start <= ranges[count - 1, END]:
            count -= 1
            start, end = min(start, ranges[count, START]), max(end, ranges[count, END])
        ranges[count] = start, end
        count += 1
    return ranges[:count]


@compiled
def _support(paths: Paths, ranges: Int64[np.ndarray, "ranges 2"]) -> Int32[np.ndarray, "length+1 single_base_kind"]:
    """Counts how many times the paths show each single-base edit."""
    draft, observations, length = paths.draft, paths.observations, len(paths.draft)
    support = np.zeros((length + 1, DROP_UNIT), np.int32)
    for row, reverse in enumerate(paths.reverse):
        entry, deleted, flip = paths.entry[row], paths.deleted[row], 3 if reverse else 0
        for first, last in ranges:
            start, end = strand_range(paths, row, first, last)
            for column in range(start, end):
                position = length - 1 - column if reverse else column
                closing = entry[column + 1] - 1 + deleted[column]
                for index in range(entry[column], closing):
                    base = (observations[index] // PER_BASE) ^ flip
                    support[_run_start(draft, position + reverse, base), INSERT_BASE + base] += 1
                if deleted[column]:
                    support[_run_start(draft, position, draft[position]), DELETE_BASE] += 1
                else:
                    support[position, SUBSTITUTE + ((observations[closing] // PER_BASE) ^ flip)] += 1
    return support


@inlined
def _both_inserted(
    support: Int32[np.ndarray, "length+1 single_base_kind"], position: int, reach: int, first: int, second: int
) -> int:
    """Estimates how many passes insert both bases of a pair within a short repeat of it."""
    firsts = seconds = 0
    for at in range(position, position + reach + 1):
        firsts, seconds = firsts + support[at, INSERT_BASE + first], seconds + support[at, INSERT_BASE + second]
    return min(firsts, seconds)


@compiled
def nominate(
    paths: Paths,
    coverage: Int64[np.ndarray, "length"],
    rows: Int32[np.ndarray, "length kind"],
    ranges: Int64[np.ndarray, "ranges 2"],
) -> Int64[np.ndarray, "edits 2"]:
    """Returns the edits in the ranges that have no score in `rows` and might come near to winning, by position."""
    draft, support = paths.draft, _support(paths, ranges)
    edits = np.empty(((ranges[:, END] - ranges[:, START]).sum() * KINDS, 2), np.int64)
    count = 0
    for first, last in ranges:
        run_start = _run_start(draft, first, draft[first])
        for position in range(first, last):
            current, depth = draft[position], coverage[position]
            previous = draft[position - 1] if position else 4
            run_start = position if current != previous else run_start
            enough = max(depth // _ONE_STRAND, _LEAST_SHOWN)
            run = min(_repeat_length(draft, position, 1), len(_INDEL_COST) - 1) if current != previous else 0
            for kind in range(KINDS if depth else 0):
                base = (kind - SUBSTITUTE) % 4
                if kind == DELETE_BASE:
                    possible, cost = run > 0, _INDEL_COST[run - 1] - 0.5
                elif kind < INSERT_BASE:
                    possible, cost = base != current, _SUBSTITUTION_COST
                elif kind < DROP_UNIT:
                    possible, cost = base != previous and position > 0, _INDEL_COST[run if base == current else 0]
                else:
                    period = REMOVED[kind] + ADDED[kind]
                    reach = _repeat_length(draft, position, period)
                    possible = reach >= max(7, 2 * period + 2) and previous != draft[position + period - 1]
                    if kind == COPY_UNIT and 2 <= reach < 7 and previous != draft[position + 1] != current:
                        possible = _both_inserted(support, position, reach, current, draft[position + 1]) >= enough
                    cost = 0.0
                if possible and rows[position, kind] == UNSCORED:
                    supporters = support[position, kind] if kind < DROP_UNIT else 0
                    shown = supporters
                    if SUBSTITUTE <= kind < INSERT_BASE and support[run_start, DELETE_BASE] >= enough // 2:
                        # Paths often show a substitution as a deletion beside an insertion.
                        beside = support[_run_start(draft, position, base), INSERT_BASE + base]
                        beside += support[position + 1, INSERT_BASE + base]
                        shown += min(support[run_start, DELETE_BASE], beside)
                    if _GAIN_PER_SUPPORTER * supporters - cost * (depth - supporters) > _HOPELESS or shown >= enough:
                        edits[count, POSITION], edits[count, KIND] = position, kind
                        count += 1
    return edits[:count].copy()


@compiled
def apply(
    paths: Paths, edits: Int64[np.ndarray, "edits 2"]
) -> tuple[Paths, Int64[np.ndarray, "new_length"], Bool[np.ndarray, "new_length"]]:
    """Applies sorted edits that do not overlap, and returns the paths along the new draft.

    Paths near an edit are valid, but stale until they are retraced.

    Also returns the old position of each new base, and whether the base is at an edit.
    """
    old, old_length = paths.draft, len(paths.draft)
    length = old_length + ADDED[edits[:, KIND]].sum() - REMOVED[edits[:, KIND]].sum()
    draft, edited = np.empty(length, np.uint8), np.zeros(length, np.bool_)
    origin = np.empty(length + 1, np.int64)  # The old boundary at each new one.
    source = target = 0
    for index in range(len(edits) + 1):
        position = edits[index, POSITION] if index < len(edits) else old_length
        while source < position:
            draft[target], origin[target] = old[source], source
            source, target = source + 1, target + 1
        if index < len(edits):
            kind = edits[index, KIND]
            edited[min(target, length - 1)] = True
            for added in range(ADDED[kind]):
                draft[target], origin[target] = added_base(old, position, kind, added), source
                target += 1
            source += REMOVED[kind]
    origin[0], origin[length] = 0, old_length
    boundaries = (origin, old_length - origin[::-1])

    entry = np.zeros((len(paths.reverse), length + 1), np.int32)
    deleted, span = np.zeros(entry.shape, np.uint8), np.empty_like(paths.span)
    for row, reverse in enumerate(paths.reverse):
        old_boundary, old_entry, old_deleted = boundaries[int(reverse)], paths.entry[row], paths.deleted[row]
        start = np.searchsorted(old_boundary, paths.span[row, START])
        end = max(start, np.searchsorted(old_boundary, paths.span[row, END], side="right") - 1)
        span[row] = start, end
        entry[row, start] = old_entry[min(old_boundary[start], paths.span[row, END])]
        for column in range(start, end):
            boundary = old_boundary[column + 1]
            entry[row, column + 1] = old_entry[boundary]
            deleted[row, column] = boundary == old_boundary[column] or old_deleted[boundary - 1]
    edited_paths = Paths(draft, paths.observations, paths.pw, paths.ip, entry, deleted, span, paths.reverse)
    return edited_paths, origin[:length], edited
