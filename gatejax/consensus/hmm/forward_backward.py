"""Fills the pair-HMM's forward and backward tables in a narrow band round each pass's path.

With `A[j, i]` the weight of entering column `j` after `i` observations, and `I[j, i]` that of having just
inserted in it, moves `t` (which depend on whether the last move was an insertion) and emissions `e`:

    I[j, i + 1]      = (A[j, i] t_insert + I[j, i] t'_insert) e_insert[i]
    A[j + 1, i + 1] += (A[j, i] t_match  + I[j, i] t'_match)  e_match[i]
    A[j + 1, i]     +=  A[j, i] t_delete + I[j, i] t'_delete

The kernels keep `S = A + I t'_insert / t_insert` in place of `I`, since then each line is one multiply-add:

    S[j, i + 1]      = A[j, i + 1] + S[j, i] carry[i]
    A[j + 1, i + 1] += (A[j, i] match_a + S[j, i]) match[i]
    A[j + 1, i]     +=  A[j, i] delete_a + S[j, i] delete_s

The backward table `B[j, i]`, the weight of all that follows `A[j, i]`, is the transpose of this.

A column is a template base. It holds the 16 values of `i` round the pass's current path, in one SIMD vector. A *job*
is a stretch of one pass, whose tables are pinned to the path at both ends. A column must wait for the one before it,
so the kernels take `SLOTS` jobs at once, and the processor works on the others meanwhile.
"""

import threading
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import (
    CONTEXTS,
    MOVES_PER_CONTEXT,
    OBSERVATIONS,
    THEN_DELETE,
    THEN_INSERT,
    THEN_MATCH,
    ErrorModel,
    tabulate,
)
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import DELETE, END, INSERT, MATCH, START
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen
from gatejax.kernels.lane_tables import aligned, exponent_of, power_of_two
from gatejax.kernels.lanes import (
    CODES,
    WIDTH,
    Lanes,
    by_code,
    down1,
    down2,
    down4,
    fma,
    load,
    low_halves,
    mul,
    slide,
    splat,
    store,
    total,
    up1,
    up2,
    up4,
)

SLOTS = 8
MAX_COLUMNS = 320  # Of a job. The tables of all the slots then fit a core's own cache.
ROOM = MAX_COLUMNS + 1  # The columns that each slot has in a band's arrays.
Jobs: TypeAlias = Int64[np.ndarray, "jobs 4"]
ROW, FIRST, SIZE, PART = range(4)  # The columns of `Jobs`: the pass, its first column and their number, and the range.
MATCH_A, DELETE_A, DELETE_S, FACTORS = range(4)  # The columns of `Weights.factors`, and their number.
_CENTRE = WIDTH // 2 - 1
_RESCALE_EVERY = 4
# Added to every cell, so that a path exists whatever the pass, and no value becomes a slow denormal.
_FLOOR = np.float32(1e-17)


class Weights(NamedTuple):
    """An error model as the terms of the recurrence."""

    pairs: Float32[np.ndarray, "context*code"]  # Each observation's `match`, whose low bits hold its `carry`.
    factors: Float32[np.ndarray, "context*factor"]


class Band(NamedTuple):
    """The tables of `SLOTS` jobs, as work space. Column `j`, lane `k` stands for `i = low[j] + k`."""

    low: Int32[np.ndarray, "slot*column"]
    contexts: UInt8[np.ndarray, "slot*column"]
    exponent: Int32[np.ndarray, "slot*column"]  # `entered` is in units of 2 to this power.
    pairs: Float32[np.ndarray, "slot*column*lane"]  # Of the observation that leads into each lane.
    entered: Float32[np.ndarray, "slot*column*lane"]
    other: Float32[np.ndarray, "slot*column*lane"]  # `S` after `forward`, and `B` after `backward`.


_THREAD = threading.local()


def own_band() -> Band:
    """Returns this thread's work space."""
    if not hasattr(_THREAD, "band"):
        columns = SLOTS * ROOM
        tables = aligned(3 * columns * WIDTH).reshape(3, -1)
        _THREAD.band = Band(
            np.empty(columns, np.int32), np.empty(columns, np.uint8), np.empty(columns, np.int32), *tables
        )
    return _THREAD.band


def weights_of(model: ErrorModel) -> Weights:
    """Returns an error model as the narrow band's kernels take it."""
    weights = Weights(aligned(CONTEXTS * CODES), np.empty(CONTEXTS * FACTORS, np.float32))
    _fill_weights(*tabulate(model), *weights)
    return weights


@compiled
def _fill_weights(
    moves: Float32[np.ndarray, "moves"],
    emissions: Float32[np.ndarray, "emissions"],
    pairs: Float32[np.ndarray, "context*code"],
    factors: Float32[np.ndarray, "context*factor"],
) -> None:
    """Computes the terms of the recurrence. Those that depend on the observation are rounded to 8 binary places."""
    for context in range(CONTEXTS):
        at = MOVES_PER_CONTEXT * context
        ratio = moves[at + INSERT] / moves[at + THEN_INSERT]
        factors[FACTORS * context + MATCH_A] = moves[at + MATCH] / (ratio * moves[at + THEN_MATCH]) - 1
        factors[FACTORS * context + DELETE_A] = moves[at + DELETE] - ratio * moves[at + THEN_DELETE]
        factors[FACTORS * context + DELETE_S] = ratio * moves[at + THEN_DELETE]
        for observation in range(OBSERVATIONS):
            emitted = unsigned(2 * (context * OBSERVATIONS + observation))
            match = np.float32(emissions[emitted] * ratio * moves[at + THEN_MATCH]).view(np.int32)
            carry = np.float32(emissions[emitted + unsigned(INSERT)] * moves[at + THEN_INSERT]).view(np.int32)
            low_half = (carry + 0x8000) >> 16
            word = np.int32((match - low_half + 0x8000) >> 16 << 16 | low_half)
            pairs[unsigned(context * CODES + observation)] = word.view(np.float32)


@inlined
def strand_range(paths: Paths, row: int, start: int, end: int) -> tuple[int, int]:
    """Returns a range of the draft as columns of a pass's strand, cut to its span: empty if start >= end."""
    if paths.reverse[row]:
        start, end = len(paths.draft) - end, len(paths.draft) - start
    return max(start, paths.span[row, START]), min(end, paths.span[row, END])


@compiled
def jobs_of(paths: Paths, ranges: Int64[np.ndarray, "ranges 2"]) -> Jobs:
    """Returns a job for each pass in each range of the draft. No range may be longer than `MAX_COLUMNS`."""
    jobs, count = np.empty((len(ranges) * len(paths.reverse), 4), np.int64), 0
    for part in range(len(ranges)):
        for row in range(len(paths.reverse)):
            start, end = strand_range(paths, row, ranges[part, START], ranges[part, END])
            jobs[count, ROW], jobs[count, FIRST], jobs[count, SIZE], jobs[count, PART] = row, start, end - start, part
            count += start < end
    return jobs[:count]


@inlined
def column_pairs(weights: Weights, observations: UInt8[np.ndarray, "emitted"], context: int, low: int) -> Lanes:
    """Returns `Weights.pairs` for the observation that leads into each lane of a column. None leads into the first."""
    return by_code(weights.pairs, context * CODES, observations, low - 1)


@inlined
def advance(
    factors: Float32[np.ndarray, "context*factor"], context: int, pairs: Lanes, entered: Lanes
) -> tuple[Lanes, Lanes]:
    """Takes one step of the recurrence: returns `S[j]` and `A[j + 1]` from `A[j]`, in the lanes of column `j`."""
    carry, at = low_halves(pairs), FACTORS * context
    # A prefix scan, for runs of up to 7 insertions. The empty lane stops what the rotations bring round.
    sums = fma(carry, up1(entered), entered)
    carry = mul(carry, up1(carry))
    sums = fma(carry, up2(sums), sums)
    sums = fma(mul(carry, up2(carry)), up4(sums), sums)
    matched = fma(entered, splat(factors[unsigned(at + MATCH_A)]), sums)
    deleted = fma(sums, splat(factors[unsigned(at + DELETE_S)]), mul(entered, splat(factors[unsigned(at + DELETE_A)])))
    return sums, fma(up1(matched), pairs, deleted)


@inlined
def _pin(table: Float32[np.ndarray, "cells"], column: int, lane: int) -> None:
    """Puts all of a column's weight in one lane."""
    store(table, column * WIDTH, splat(_FLOOR))
    table[unsigned(column * WIDTH + min(max(lane, 0), WIDTH - 1))] = 1


@inlined
def _scale_of(column: Lanes, step: int) -> tuple[Lanes, int]:
    """Returns the factor by which to scale the column that follows this one, and the power of 2 that it divides by.

    Every few steps it brings the total near 1. It goes by the column before, so that the next need not wait for it.
    """
    if step % _RESCALE_EVERY:
        return splat(1), 0
    power = exponent_of(total(column))
    return splat(power_of_two(-power)), power


@compiled
def forward(
    paths: Paths, contexts: UInt8[np.ndarray, "strand length"], weights: Weights, band: Band, jobs: Jobs
) -> None:
    """Fills the band's `entered` and `other` with `A` and `S`, for up to `SLOTS` jobs."""
    entry, observations, low, exponent, longest = paths.entry, paths.observations, band.low, band.exponent, 0
    for slot in range(len(jobs)):
        row, first, size, cell = unsigned(jobs[slot, ROW]), jobs[slot, FIRST], jobs[slot, SIZE], slot * ROOM
        strand, longest = unsigned(paths.reverse[row]), max(longest, size)
        for step in range(size):
            column, at = unsigned(first + step), unsigned(cell + step)
            low[at] = (entry[row, column] + entry[row, column + unsigned(1)] - 1 >> 1) - _CENTRE
            band.contexts[at] = contexts[strand, column]
        for column in range(cell, cell + size):
            at = unsigned(column)
            store(
                band.pairs,
                column * WIDTH,
                column_pairs(weights, observations, widen(band.contexts[at]), widen(low[at])),
            )
        low[cell + size], exponent[cell] = entry[row, first + size] - _CENTRE, 0
        _pin(band.entered, cell, entry[row, first] - low[cell])
    for step in range(longest):
        for slot in range(len(jobs)):
            if step < jobs[slot, SIZE]:
                cell = slot * ROOM + step
                here, following = unsigned(cell), unsigned(cell + 1)
                entered, context = load(band.entered, cell * WIDTH), widen(band.contexts[here])
                factor, power = _scale_of(entered, step)
                sums, entered = advance(weights.factors, context, load(band.pairs, cell * WIDTH), entered)
                store(band.other, cell * WIDTH, sums)
                entered, exponent[following] = slide(entered, low[following] - low[here]), exponent[here] + power
                store(band.entered, (cell + 1) * WIDTH, fma(entered, factor, splat(_FLOOR)))


@compiled
def backward(factors: Float32[np.ndarray, "context*factor"], band: Band, jobs: Jobs) -> None:
    """Fills the band's `other` with `B`, each column in units of its own. `forward` must have run on the same jobs."""
    low, table, longest = band.low, band.other, 0
    for slot in range(len(jobs)):
        longest = max(longest, jobs[slot, SIZE])
        _pin(table, slot * ROOM + jobs[slot, SIZE], _CENTRE)
    for step in range(longest):
        for slot in range(len(jobs)):
            if step < jobs[slot, SIZE]:
                cell = slot * ROOM + jobs[slot, SIZE] - 1 - step
                context, lowest = widen(band.contexts[unsigned(cell)]), low[unsigned(cell)]
                match = down1(load(band.pairs, cell * WIDTH))
                carry = low_halves(match)
                later, at = load(table, (cell + 1) * WIDTH), FACTORS * context
                deleted, (factor, _) = slide(later, lowest - low[unsigned(cell + 1)]), _scale_of(later, step)
                matched = mul(down1(deleted), match)
                sums = fma(deleted, splat(factors[unsigned(at + DELETE_S)]), matched)
                direct = mul(deleted, splat(factors[unsigned(at + DELETE_A)]))
                direct = fma(fma(matched, splat(factors[unsigned(at + MATCH_A)]), direct), factor, splat(_FLOOR))
                sums = fma(carry, down1(sums), sums)
                carry = mul(carry, down1(carry))
                sums = fma(carry, down2(sums), sums)
                sums = fma(mul(carry, down2(carry)), down4(sums), sums)
                store(table, cell * WIDTH, fma(sums, factor, direct))
