"""Fills the pair-HMM's forward and backward tables in a narrow band, and traces paths through them.

With `A[j, i]` the weight of entering column `j` after `i` observations, and `I[j, i]` that of having just
inserted in it, moves `t` (which depend on whether the last move was an insertion) and emissions `e`:

    I[j, i + 1]      = (A[j, i] t_insert + I[j, i] t'_insert) e_insert[i]
    A[j + 1, i + 1] += (A[j, i] t_match  + I[j, i] t'_match)  e_match[i]
    A[j + 1, i]     +=  A[j, i] t_delete + I[j, i] t'_delete

The backward table `B[j, i]`, the weight of all that follows `A[j, i]`, is the transpose of this.

A column is a template base. It holds the 16 values of `i` round the pass's current path, so each table is
[length + 1, 16], flattened. Tables cover a range of columns, and are pinned to the path at both of its ends.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import (
    MOVES_PER_CONTEXT,
    OBSERVATIONS,
    THEN_DELETE,
    THEN_INSERT,
    THEN_MATCH,
    Counts,
    Tables,
)
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import DELETE, END, INSERT, MATCH, START
from gatejax.kernels.compiled import compiled, inlined, widen
from gatejax.kernels.lanes import (
    WIDTH,
    Lanes,
    down1,
    down2,
    down4,
    fma,
    gather_pairs,
    load,
    mul,
    slide,
    splat,
    store,
    total,
    up1,
    up2,
    up4,
)

_CENTRE = WIDTH // 2 - 1
_RESCALE_EVERY = 4
# Added to every cell, so that a path exists whatever the pass, and no value becomes a slow denormal.
_FLOOR = np.float32(1e-17)


class Band(NamedTuple):
    """The tables of one pass, as work space. Column `j`, lane `k` stands for `i = low[j] + k`."""

    low: Int32[np.ndarray, "length+1"]
    scale: Float32[np.ndarray, "length+1"]  # What `entered` was multiplied by, on entering the column.
    entered: Float32[np.ndarray, "(length+1)*lane"]
    inserted: Float32[np.ndarray, "(length+1)*lane"]
    remaining: Float32[np.ndarray, "(length+1)*lane"]  # The backward table.


def new_band(length: int) -> Band:
    """Allocates the tables for a draft of `length` bases."""
    tables = (np.empty((length + 1) * WIDTH, np.float32) for _ in range(3))
    return Band(np.empty(length + 1, np.int32), np.empty(length + 1, np.float32), *tables)


@inlined
def advance(
    moves: Float32[np.ndarray, "moves"],
    emissions: Float32[np.ndarray, "emissions"],
    observations: UInt8[np.ndarray, "emitted"],
    context: int,
    low: int,
    entered: Lanes,
) -> tuple[Lanes, Lanes]:
    """Takes one step of the recurrence: returns `I[j]` and `A[j + 1]` from `A[j]`, in the lanes of column `j`."""
    match, insert = gather_pairs(emissions, context * 2 * OBSERVATIONS, observations, low)
    at = np.uint64(MOVES_PER_CONTEXT * context)
    # A prefix scan, for runs of up to 8 insertions.
    inserted = up1(mul(mul(insert, splat(moves[at + np.uint64(INSERT)])), entered))
    carry = up1(mul(insert, splat(moves[at + np.uint64(THEN_INSERT)])))
    inserted = fma(carry, up1(inserted), inserted)
    carry = mul(carry, up1(carry))
    inserted = fma(carry, up2(inserted), inserted)
    inserted = fma(mul(carry, up2(carry)), up4(inserted), inserted)
    matched = fma(inserted, splat(moves[at + np.uint64(THEN_MATCH)]), mul(entered, splat(moves[at + np.uint64(MATCH)])))
    deleted = fma(
        inserted, splat(moves[at + np.uint64(THEN_DELETE)]), mul(entered, splat(moves[at + np.uint64(DELETE)]))
    )
    return inserted, fma(up1(matched), up1(match), deleted)


@inlined
def _pin(table: Float32[np.ndarray, "cells"], column: int, lane: int) -> Lanes:
    """Puts all of a column's weight in one lane, and returns the column."""
    store(table, column * WIDTH, splat(_FLOOR))
    table[column * WIDTH + min(max(lane, 0), WIDTH - 1)] = 1
    return load(table, column * WIDTH)


@compiled
def forward(
    paths: Paths, row: int, contexts: UInt8[np.ndarray, "length"], tables: Tables, band: Band, start: int, end: int
) -> None:
    """Fills the band's forward tables for pass `row`, over columns [start, end) of its strand."""
    entry, observations, (moves, emissions) = paths.entry[row], paths.observations, tables
    low, scale, entered_table, inserted_table, _ = band
    for column in range(start, end):
        low[column] = (entry[column] + entry[column + 1] - 1) // 2 - _CENTRE
    low[end] = entry[end] - _CENTRE
    entered = _pin(entered_table, start, entry[start] - low[start])
    for column in range(start, end):
        inserted, entered = advance(moves, emissions, observations, contexts[column], low[column], entered)
        store(inserted_table, column * WIDTH, inserted)
        entered = slide(entered, low[column + 1] - low[column])
        factor = np.float32(1)
        if column % _RESCALE_EVERY == 0:
            factor /= total(entered) + _FLOOR
        scale[column + 1] = factor
        entered = fma(entered, splat(factor), splat(_FLOOR))
        store(entered_table, (column + 1) * WIDTH, entered)


@compiled
def backward(
    paths: Paths, row: int, contexts: UInt8[np.ndarray, "length"], tables: Tables, band: Band, start: int, end: int
) -> None:
    """Fills the band's backward table for pass `row`. `forward` must have run on the same range."""
    observations, (moves, emissions), low, table = paths.observations, tables, band.low, band.remaining
    remaining = _pin(table, end, _CENTRE)
    for column in range(end - 1, start - 1, -1):
        match, insert = gather_pairs(emissions, contexts[column] * 2 * OBSERVATIONS, observations, low[column])
        at = MOVES_PER_CONTEXT * contexts[column]
        deleted = slide(remaining, low[column] - low[column + 1])
        matched = mul(down1(deleted), match)
        inserted = fma(matched, splat(moves[at + THEN_MATCH]), mul(deleted, splat(moves[at + THEN_DELETE])))
        carry = mul(insert, splat(moves[at + THEN_INSERT]))
        inserted = fma(carry, down1(inserted), inserted)
        carry = mul(carry, down1(carry))
        inserted = fma(carry, down2(inserted), inserted)
        inserted = fma(mul(carry, down2(carry)), down4(inserted), inserted)
        direct = fma(matched, splat(moves[at + MATCH]), fma(deleted, splat(moves[at + DELETE]), splat(_FLOOR)))
        remaining = fma(down1(inserted), mul(insert, splat(moves[at + INSERT])), direct)
        if column % _RESCALE_EVERY == 0:
            remaining = mul(remaining, splat(np.float32(1) / total(remaining)))
        store(table, column * WIDTH, remaining)


@inlined
def choose_second(first: float, second: float, seed: int) -> tuple[bool, int]:
    """Returns whether the second of two weights is chosen, and the next seed.

    The larger is chosen if the seed is 0. Otherwise the choice is random, in proportion to the weights.
    """
    if seed == 0:
        return second > first, 0
    seed = (seed * 6364136223846793005 + 1442695040888963407) | 1
    return bool(np.float32((seed >> 40) & 0xFFFFFF) * np.float32(2.0**-24) * (first + second) < second), seed


@compiled
def _trace(
    paths: Paths,
    row: int,
    contexts: UInt8[np.ndarray, "length"],
    tables: Tables,
    band: Band,
    start: int,
    end: int,
    seed: int,
) -> int:
    """Rewrites the path of pass `row` by walking back through its forward tables, and returns the next seed."""
    entry, deleted, observations, (moves, emissions) = (
        paths.entry[row],
        paths.deleted[row],
        paths.observations,
        tables,
    )
    lows, _, entered, inserted, _ = band
    first, here = entry[start], widen(entry[end])
    for column in range(end - 1, start - 1, -1):
        low, at = lows[column], MOVES_PER_CONTEXT * contexts[column]
        lane = min(max(here - low, 0), WIDTH - 1)
        cell = column * WIDTH + lane
        plain, after_insert = entered[cell] * moves[at + DELETE], inserted[cell] * moves[at + THEN_DELETE]
        is_deleted = True
        if lane > 0 and here > first:
            match = emissions[2 * (contexts[column] * OBSERVATIONS + observations[here - 1])]
            direct = entered[cell - 1] * moves[at + MATCH] * match
            via_insert = inserted[cell - 1] * moves[at + THEN_MATCH] * match
            is_deleted, seed = choose_second(direct + via_insert, plain + after_insert, seed)
            if not is_deleted:
                plain, after_insert = direct, via_insert
                here, lane, cell = here - 1, lane - 1, cell - 1
        inserting, seed = choose_second(plain, after_insert, seed)
        while inserting and lane > 0 and here > first:
            here, lane, cell = here - 1, lane - 1, cell - 1
            inserting, seed = choose_second(
                entered[cell] * moves[at + INSERT], inserted[cell] * moves[at + THEN_INSERT], seed
            )
        deleted[column], entry[column] = is_deleted, here
    entry[start] = first
    return seed


@inlined
def strand_range(paths: Paths, row: int, start: int, end: int) -> tuple[int, int]:
    """Returns a range of the draft as columns of a pass's strand, cut to its span: empty if start >= end."""
    if paths.reverse[row]:
        start, end = len(paths.draft) - end, len(paths.draft) - start
    return max(start, paths.span[row, START]), min(end, paths.span[row, END])


@compiled
def retrace(
    paths: Paths,
    contexts: UInt8[np.ndarray, "strand length"],
    tables: Tables,
    band: Band,
    ranges: Int64[np.ndarray, "ranges 2"],
    seed: int,
) -> None:
    """Replaces the paths within the ranges: by likely ones if `seed` is 0, else by samples of the posterior."""
    for row in range(len(paths.reverse)):
        on_strand = contexts[int(paths.reverse[row])]
        for first, last in ranges:
            start, end = strand_range(paths, row, first, last)
            if start < end:
                forward(paths, row, on_strand, tables, band, start, end)
                seed = _trace(paths, row, on_strand, tables, band, start, end, seed)


@compiled
def count_paths(
    paths: Paths, contexts: UInt8[np.ndarray, "strand length"], ranges: Int64[np.ndarray, "ranges 2"], counts: Counts
) -> None:
    """Adds the moves and observations of the paths within the ranges to `counts`."""
    observations, (moves, emissions) = paths.observations, counts
    for row in range(len(paths.reverse)):
        entry, deleted, on_strand = paths.entry[row], paths.deleted[row], contexts[int(paths.reverse[row])]
        for first, last in ranges:
            start, end = strand_range(paths, row, first, last)
            for column in range(start, end):
                context, state = on_strand[column], MATCH
                closing = entry[column + 1] - 1 + deleted[column]
                for index in range(entry[column], closing):
                    moves[context, state, INSERT] += 1
                    emissions[context, INSERT, observations[index]] += 1
                    state = INSERT
                moves[context, state, DELETE if deleted[column] else MATCH] += 1
                emissions[context, MATCH, observations[closing]] += 1 - deleted[column]
