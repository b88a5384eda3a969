"""Chooses the edits that are worth scoring, from how many of the passes' paths show each."""

import numpy as np
from jaxtyping import Int32, Int64, UInt8

from gatejax.consensus.hmm.edits import (
    COPY_UNIT,
    DELETE_BASE,
    DROP_UNIT,
    INSERT_BASE,
    KIND,
    KINDS,
    MAX_PERIOD,
    POSITION,
    SUBSTITUTE,
    UNSCORED,
)
from gatejax.consensus.hmm.error_model import BASE_OF
from gatejax.consensus.hmm.forward_backward import FIRST, ROW, SIZE, Jobs
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import END, START
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen

# An edit is scored if a generous guess from the paths alone puts it above this many nats: usually, and when in haste.
_HOPELESS, _UNLIKELY_TO_WIN = -14.0, 0.0
_GAIN_PER_SUPPORTER = 7.0
_LONGEST_RUN = 16
# What each other pass is guessed to cost, by the length of the homopolymer that grows or shrinks.
_INDEL_COST = np.maximum(0.3, 3.2 - 1.1 * np.log(np.arange(1, _LONGEST_RUN + 2)))
_SUBSTITUTION_COST = 4.0
# An edit of one strand alone cannot win. It is still scored if one pass in so many shows it, and at least so many do.
_ONE_STRAND, _LEAST_SHOWN = 4, 4
_LEAST_REPEAT = 7  # Bases of a repeat, whose units may then be added or dropped whatever the paths show.


@compiled
def count_support(
    paths: Paths, jobs: Jobs, ranges: Int64[np.ndarray, "ranges 2"]
) -> Int32[np.ndarray, "length+1 single_base_kind"]:
    """Counts how many times the paths show each single-base edit, over jobs that cover the ranges.

    A gap in a homopolymer counts at its left end.
    """
    draft, observations, entry, length = paths.draft, paths.observations, paths.entry, len(paths.draft)
    support = np.zeros((length + 1, DROP_UNIT), np.int32)
    for job in range(len(jobs)):
        row, start = unsigned(jobs[job, ROW]), jobs[job, FIRST]
        reverse = widen(paths.reverse[row])
        for column in range(start, start + jobs[job, SIZE]):
            position, is_deleted = (
                length - 1 - column if reverse else column,
                widen(paths.deleted[row, unsigned(column)]),
            )
            first, closing = entry[row, unsigned(column)], entry[row, unsigned(column + 1)] - 1 + is_deleted
            shown = SUBSTITUTE + (BASE_OF[observations[unsigned(closing)]] ^ 3 * reverse)
            support[unsigned(position), unsigned(shown * (1 - is_deleted))] += 1
            # Most columns insert one base at most, which is counted with no branch.
            inserted = INSERT_BASE + (BASE_OF[observations[unsigned(first)]] ^ 3 * reverse)
            support[unsigned(position + reverse), unsigned(inserted)] += first < closing
            for index in range(first + 1, closing):
                support[position + reverse, INSERT_BASE + (BASE_OF[observations[index]] ^ 3 * reverse)] += 1
    for part in range(len(ranges)):
        for position in range(ranges[part, END], ranges[part, START], -1):
            here, left = unsigned(position), unsigned(position - 1)
            inserted = unsigned(INSERT_BASE + draft[left])
            support[left, inserted], support[here, inserted] = support[left, inserted] + support[here, inserted], 0
            moved = support[here, DELETE_BASE] * (draft[unsigned(min(position, length - 1))] == draft[left])
            support[left, DELETE_BASE] += moved
            support[here, DELETE_BASE] -= moved
    return support


@inlined
def _needed(depth: int, cost: float, least: float) -> int:
    """Returns the fewest supporters that put the guess at an edit's score above `least`, at `cost` nats an opponent."""
    return widen(np.floor((least + cost * depth) / (_GAIN_PER_SUPPORTER + cost))) + 1


@inlined
def _measure_repeats(draft: Bases, start: int, end: int, streaks: UInt8[np.ndarray, "length+1 period"]) -> None:
    """Writes, for each period, how many bases from each position of a range on match those a period further on."""
    top = min(end + _LONGEST_RUN, len(draft))
    for index in range(MAX_PERIOD):
        streak = 0
        for position in range(top - 1, start - 1, -1):
            other = position + index + 1
            is_same = (other < top) & (draft[unsigned(position)] == draft[unsigned(min(other, top - 1))])
            streaks[unsigned(position), index] = streak = min(streak + 1, _LONGEST_RUN - 1) * is_same


@compiled
def nominate(
    draft: Bases,
    support: Int32[np.ndarray, "length+1 single_base_kind"],
    depths: Int64[np.ndarray, "length"],
    rows: Int32[np.ndarray, "length kind"],
    first_row: int,
    ranges: Int64[np.ndarray, "ranges 2"],
    hasty: bool,
) -> Int64[np.ndarray, "edits 2"]:
    """Returns, by position, the edits in the ranges that have no row yet and might come near to winning.

    It numbers them in `rows`, from `first_row` on. A `hasty` choice leaves out those that are unlikely to win.
    """
    room, count, least = 0, 0, _UNLIKELY_TO_WIN if hasty else _HOPELESS
    for part in range(len(ranges)):
        room += KINDS * (ranges[part, END] - ranges[part, START])
    chosen, streaks = np.empty(room + 1, np.int32), np.empty((len(draft) + 1, MAX_PERIOD), np.uint8)
    # The supporters that a gap needs, by the length of its homopolymer. They are worked out when the depth changes.
    to_add, to_drop = np.empty(_LONGEST_RUN + 1, np.int64), np.empty(_LONGEST_RUN + 1, np.int64)
    depth = enough = to_change = -1
    for part in range(len(ranges)):
        start, end = ranges[part, START], ranges[part, END]
        _measure_repeats(draft, start, end, streaks)
        run_start = last_run_start = unsigned(start)
        for position in range(start, end):
            here = unsigned(position)
            if depths[here] != depth:
                depth, enough = depths[here], max(depths[here] // _ONE_STRAND, _LEAST_SHOWN)
                to_change = _needed(depth, _SUBSTITUTION_COST, least)
                for run in range(_LONGEST_RUN + 1):
                    to_add[run] = min(_needed(depth, _INDEL_COST[run], least), enough)
                    to_drop[run] = min(_needed(depth, _INDEL_COST[run - 1] - 0.5, least), enough) if run else 1 << 30
            current, previous = widen(draft[here]), widen(draft[unsigned(position - 1)]) if position else UNKNOWN
            run = (1 + streaks[here, 0]) * (current != previous)
            run_start, last_run_start = here if run else run_start, run_start
            # Each bit of `wanted` is a kind.
            dropped, added, changed = support[run_start, DELETE_BASE], 0, 0
            for base in range(4):
                added |= widen(support[here, INSERT_BASE + base] >= to_add[0]) << base
                changed |= widen(support[here, SUBSTITUTE + base] >= min(to_change, enough)) << base
            added |= widen(support[here, unsigned(INSERT_BASE + current)] >= to_add[unsigned(run)]) << current
            if dropped >= enough // 2:  # Paths often show a substitution as a deletion beside an insertion.
                for base in range(4):
                    beside = support[last_run_start if base == previous else here, INSERT_BASE + base]
                    beside += support[unsigned(position + 1), INSERT_BASE + base]
                    changed |= widen(support[here, SUBSTITUTE + base] + min(dropped, beside) >= enough) << base
            wanted = widen(dropped >= to_drop[unsigned(run)]) << DELETE_BASE | (changed & ~(1 << current)) << SUBSTITUTE
            wanted |= (added & ~(1 << previous)) * (position > 0) << INSERT_BASE
            for period in range(2, MAX_PERIOD + 1):
                reach = period + streaks[here, period - 1]
                if reach >= max(_LEAST_REPEAT, 2 * period + 2) and previous != draft[position + period - 1]:
                    wanted |= (1 << DROP_UNIT | 1 << COPY_UNIT) << period - 2
            # A shorter repeat gains a pair of bases only if enough passes insert both of them in it.
            if position + _LEAST_REPEAT < len(draft):
                following, reach, firsts, seconds = widen(draft[unsigned(position + 1)]), 2 + streaks[here, 1], 0, 0
                for offset in range(3):
                    firsts += support[unsigned(position + offset), unsigned(INSERT_BASE + current)]
                if (firsts + enough * (reach > 3) >= enough - 1) & (previous != following) & (following != current):
                    firsts = 0
                    for near in range(position, position + min(reach + 1, _LEAST_REPEAT)):
                        firsts += support[unsigned(near), unsigned(INSERT_BASE + current)]
                        seconds += support[unsigned(near), unsigned(INSERT_BASE + following)]
                    wanted |= widen(min(firsts, seconds) >= enough) << COPY_UNIT
            if wanted * depth:
                for kind in range(KINDS):
                    chosen[unsigned(count)] = position * KINDS + kind
                    count += wanted >> kind & (rows[here, kind] == UNSCORED)
    edits = np.empty((count, 2), np.int64)
    for index in range(count):
        position, kind = chosen[index] // KINDS, chosen[index] % KINDS
        edits[index, POSITION], edits[index, KIND], rows[position, kind] = position, kind, first_row + index
    return edits
