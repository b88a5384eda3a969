"""Runs the pair-HMM round and round a repeat's unit, for 16 pieces at a time: one in each lane.

The recurrence is that of `forward_backward`, with column `j` taken modulo the period.
One more state, `U`, emits flanks and bursts at the background rate:

    U[i + 1] = U[i] goes_on + starts (sum over j of A[i, j]),   and U[i] (1 - goes_on) / period is added to A[i, j].

Each piece is padded at both ends with an observation that only `U` can emit, so every path starts and ends there.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import (
    AFTER_INSERTION,
    BURST_GOES_ON,
    BURST_STARTS,
    MOVES_PER_CONTEXT,
    OBSERVATIONS,
    THEN_DELETE,
    THEN_INSERT,
    THEN_MATCH,
    Counts,
    Tables,
)
from gatejax.consensus.molecule import DELETE, END, INSERT, MATCH, START
from gatejax.kernels.compiled import compiled, inlined, unsigned
from gatejax.kernels.lane_tables import aligned, divide, pairs_at
from gatejax.kernels.lanes import WIDTH, add, fma, load, mul, splat, store

_STRAND, _PIECE = 2, 3  # A part of a piece is a row of (start, end, strand, piece).
_PADDING = 2 * OBSERVATIONS  # The code that follows those of both strands' observations.
_MOST_DELETED = 6  # In a row, across the end of the unit.
# A phase has a vector for each move, and then one for the deletions that lead to it from phase 0.
_WRAP, _PHASE = WIDTH * MOVES_PER_CONTEXT, WIDTH * (MOVES_PER_CONTEXT + 1)
_I, _CELL = WIDTH, 2 * WIDTH  # The forward weights of a row and phase are A, and then I.
_U, _ENTERED, _SCALE, _ROW = (WIDTH * field for field in range(4))  # A row's U, its sum of A, and its factor.
_IN_BURST = 3  # A state, beside MATCH and INSERT.


class Lanes(NamedTuple):
    """Up to 16 parts of pieces, with the weights of the unit's phases on the strand of each."""

    offsets: Int32[np.ndarray, "row*lane"]  # Where `emissions` holds those of the observation that leads to each row.
    moves: Float32[np.ndarray, "phase*field*lane"]
    emissions: Float32[np.ndarray, "code*phase*state"]


@compiled
def lanes_of(
    observations: UInt8[np.ndarray, "emitted"],
    parts: Int64[np.ndarray, "lanes 4"],
    contexts: UInt8[np.ndarray, "strand period"],
    tables: Tables,
) -> Lanes:
    """Lays the parts out side by side. Spare lanes hold only padding."""
    period, rows = contexts.shape[1], 0
    for lane in range(len(parts)):
        rows = max(rows, parts[lane, END] - parts[lane, START] + 3)
    offsets, moves = np.empty(rows * WIDTH, np.int32), aligned(period * _PHASE)
    emissions = np.zeros((_PADDING + 1) * period * 2, np.float32)
    for at in range(len(offsets)):
        offsets[at] = 2 * period * _PADDING
    for lane in range(WIDTH):
        strand, deleted = parts[lane, _STRAND] if lane < len(parts) else 0, 1.0
        for phase in range(period):
            at = MOVES_PER_CONTEXT * contexts[strand, phase]
            for move in range(MOVES_PER_CONTEXT):
                moves[phase * _PHASE + WIDTH * move + lane] = tables.moves[at + move]
            moves[phase * _PHASE + _WRAP + lane] = deleted
            deleted = deleted * tables.moves[at + DELETE] if phase < _MOST_DELETED else 0.0
        for phase in range(min(period, _MOST_DELETED)):  # The deletions may go round a short unit several times.
            moves[phase * _PHASE + _WRAP + lane] /= 1 - deleted
        for row in range(parts[lane, END] - parts[lane, START] if lane < len(parts) else 0):
            code = strand * OBSERVATIONS + observations[parts[lane, START] + row]
            offsets[(row + 2) * WIDTH + lane] = 2 * period * code
    for code in range(_PADDING):
        for phase in range(period):
            at, to = (
                2 * (contexts[code // OBSERVATIONS, phase] * OBSERVATIONS + code % OBSERVATIONS),
                code * period + phase,
            )
            emissions[2 * to], emissions[2 * to + 1] = tables.emissions[at], tables.emissions[at + 1]
    return Lanes(offsets, moves, emissions)


@compiled
def fill(lanes: Lanes) -> tuple[Float32[np.ndarray, "row*phase*state*lane"], Float32[np.ndarray, "row*field*lane"]]:
    """Returns the forward weights `A` and `I` of each row and phase, and each row's `U`, sum of `A` and scale."""
    offsets, moves, emissions = lanes
    period, count = len(moves) // _PHASE, len(offsets) // WIDTH
    weights, rows = aligned(count * period * _CELL), aligned(count * _ROW)
    summed, burst = splat(0), splat(1)
    for at in range(0, period * _CELL, WIDTH):
        store(weights, at, summed)
    for row in range(1, count):
        scale = divide(splat(1), add(summed, burst))
        burst = mul(scale, fma(burst, splat(BURST_GOES_ON), mul(summed, splat(BURST_STARTS))))
        leaving, carried, summed = mul(burst, splat((1 - BURST_GOES_ON) / period)), splat(0), splat(0)
        for phase in range(period):
            at, of = (row * period + phase) * _CELL, phase * _PHASE
            entered, inserted = load(weights, at - period * _CELL), load(weights, at - period * _CELL + _I)
            match_odds, insert_odds = pairs_at(emissions, 2 * phase, offsets, row * WIDTH)
            matched = fma(entered, load(moves, of + WIDTH * MATCH), mul(inserted, load(moves, of + WIDTH * THEN_MATCH)))
            inserted = fma(
                entered, load(moves, of + WIDTH * INSERT), mul(inserted, load(moves, of + WIDTH * THEN_INSERT))
            )
            inserted, entered = mul(inserted, mul(insert_odds, scale)), add(carried, leaving)
            store(weights, at, entered)
            store(weights, at + _I, inserted)
            carried = fma(matched, mul(match_odds, scale), mul(inserted, load(moves, of + WIDTH * THEN_DELETE)))
            carried, summed = fma(entered, load(moves, of + WIDTH * DELETE), carried), add(summed, entered)
        for phase in range(min(period, _MOST_DELETED)):
            at, wrapped = (row * period + phase) * _CELL, mul(carried, load(moves, phase * _PHASE + _WRAP))
            store(weights, at, add(load(weights, at), wrapped))
            summed = add(summed, wrapped)
        store(rows, row * _ROW + _U, burst)
        store(rows, row * _ROW + _ENTERED, summed)
        store(rows, row * _ROW + _SCALE, scale)
    return weights, rows


@compiled
def add_expected_counts(
    lanes: Lanes,
    weights: Float32[np.ndarray, "row*phase*state*lane"],
    rows: Float32[np.ndarray, "row*field*lane"],
    parts: Int64[np.ndarray, "lanes 4"],
    contexts: UInt8[np.ndarray, "strand period"],
    counts: Counts,
) -> None:
    """Adds the posterior's mean number of each move and emission to `counts`, by the transpose of `fill`."""
    offsets, moves, emissions = lanes
    period, last = len(moves) // _PHASE, len(offsets) // WIDTH - 1
    later, taken, emitting = aligned(period * _CELL), aligned(period * _PHASE), aligned(_CELL)
    emitted, to_burst = np.zeros(len(emissions), np.float32), splat(0)
    for at in range(0, period * _PHASE, WIDTH):
        store(later, at % (period * _CELL), to_burst)
        store(taken, at, to_burst)
    burst = divide(splat(1), load(rows, last * _ROW + _U))
    for row in range(last, 0, -1):
        scale, moved, summed = load(rows, row * _ROW + _SCALE), splat(0), splat(0)
        for phase in range(min(period, _MOST_DELETED)):
            moved = fma(add(load(later, phase * _CELL), to_burst), load(moves, phase * _PHASE + _WRAP), moved)
        for phase in range(period - 1, -1, -1):
            at, of = (row * period + phase) * _CELL, phase * _PHASE
            match_odds, insert_odds = pairs_at(emissions, 2 * phase, offsets, row * WIDTH)
            inserted = fma(moved, load(moves, of + WIDTH * THEN_DELETE), load(later, phase * _CELL + _I))
            matched, inserted = mul(moved, mul(match_odds, scale)), mul(inserted, mul(insert_odds, scale))
            entered = fma(moved, load(moves, of + WIDTH * DELETE), add(load(later, phase * _CELL), to_burst))
            matches, insertions = splat(0), splat(0)
            for state in range(2):
                move, here = of + WIDTH * AFTER_INSERTION * state, at + WIDTH * state
                by_match = mul(matched, load(moves, move + WIDTH * MATCH))
                by_insertion = mul(inserted, load(moves, move + WIDTH * INSERT))
                store(later, phase * _CELL + WIDTH * state, add(by_match, by_insertion))
                before = load(weights, here - period * _CELL)
                matches, insertions = fma(before, by_match, matches), fma(before, by_insertion, insertions)
                by_deletion = mul(moved, load(moves, move + WIDTH * DELETE))
                store(taken, move + WIDTH * MATCH, fma(before, by_match, load(taken, move + WIDTH * MATCH)))
                store(taken, move + WIDTH * INSERT, fma(before, by_insertion, load(taken, move + WIDTH * INSERT)))
                store(
                    taken,
                    move + WIDTH * DELETE,
                    fma(load(weights, here), by_deletion, load(taken, move + WIDTH * DELETE)),
                )
            store(emitting, 0, matches)
            store(emitting, WIDTH, insertions)
            for lane in range(len(parts)):
                to = unsigned(offsets[unsigned(row * WIDTH + lane)] + 2 * phase)
                emitted[to] += emitting[lane]
                emitted[to + unsigned(1)] += emitting[WIDTH + lane]
            moved, summed = entered, add(summed, entered)
        burst = mul(scale, fma(summed, splat((1 - BURST_GOES_ON) / period), burst))
        to_burst, burst = mul(burst, splat(BURST_STARTS)), mul(burst, splat(BURST_GOES_ON))
    for phase in range(period):
        for lane in range(len(parts)):
            for move in range(MOVES_PER_CONTEXT):
                context, state = contexts[parts[lane, _STRAND], phase], move // AFTER_INSERTION
                counts.moves[context, state, move % AFTER_INSERTION] += taken[phase * _PHASE + WIDTH * move + lane]
        for code in range(_PADDING):
            context, at = contexts[code // OBSERVATIONS, phase], 2 * (code * period + phase)
            counts.emissions[context, MATCH, code % OBSERVATIONS] += emitted[at]
            counts.emissions[context, INSERT, code % OBSERVATIONS] += emitted[at + 1]


@inlined
def _at(values: Float32[np.ndarray, "values"], index: int) -> float:
    """Returns `values[index]`, without the test for a negative index."""
    return values[unsigned(index)]  # type: ignore[no-any-return]


@compiled
def draw_paths(
    lanes: Lanes,
    weights: Float32[np.ndarray, "row*phase*state*lane"],
    rows: Float32[np.ndarray, "row*field*lane"],
    parts: Int64[np.ndarray, "lanes 4"],
    taken: Int64[np.ndarray, "pieces samples"],
    phases: Int64[np.ndarray, "pieces samples"],
    to_come: Int32[np.ndarray, "samples emitted+1"],
) -> None:
    """Draws paths backwards through each part from the posterior, and adds the template bases of each to `taken`.

    `phases` holds the phase at which each path goes on in the next part of its piece, or -1, and is kept up to date.
    `to_come` gets the template bases that each path takes from each observation to the end of its piece.
    """
    offsets, moves, emissions = lanes
    period = len(moves) // _PHASE
    for lane in range(len(parts)):
        piece, start, seed = parts[lane, _PIECE], parts[lane, START], parts[lane, START]
        for sample in range(len(to_come)):
            row, state, phase = parts[lane, END] - start + 2, _IN_BURST, 0
            bases, resumed = taken[piece, sample], phases[piece, sample]
            while row > 1:
                seed = seed * 6364136223846793005 + 1442695040888963407
                chance = np.float32((seed >> 40) & 0xFFFFFF) * np.float32(2.0**-24)
                at = (row * period + phase) * _CELL + lane
                if state == MATCH:
                    previous = (phase or period) - 1
                    left, of = at + (previous - phase) * _CELL, previous * _PHASE + lane
                    odds = _at(emissions, offsets[unsigned(row * WIDTH + lane)] + 2 * previous)
                    odds, above = odds * _at(rows, row * _ROW + _SCALE + lane), left - period * _CELL
                    chance = chance * _at(weights, at) - _at(weights, above) * _at(moves, of + WIDTH * MATCH) * odds
                    if chance < 0:
                        row -= 1
                    else:
                        then_match = _at(weights, above + _I) * _at(moves, of + WIDTH * THEN_MATCH) * odds
                        inserted = then_match + _at(weights, left + _I) * _at(moves, of + WIDTH * THEN_DELETE)
                        if chance > inserted + _at(weights, left) * _at(moves, of + WIDTH * DELETE):
                            state, resumed = _IN_BURST, phase
                            continue
                        row, state = row - (chance < then_match), INSERT if chance < inserted else MATCH
                    phase, bases = previous, bases + 1
                elif state == INSERT:
                    row, above, of = row - 1, at - period * _CELL, phase * _PHASE + lane
                    first = _at(weights, above) * _at(moves, of + WIDTH * INSERT)
                    further = _at(weights, above + _I) * _at(moves, of + WIDTH * THEN_INSERT)
                    state = INSERT if chance * (first + further) < further else MATCH
                else:
                    row -= 1
                    entered = _at(rows, row * _ROW + _ENTERED + lane)
                    share = chance * (entered + _at(rows, row * _ROW + _U + lane) * (BURST_GOES_ON / BURST_STARTS))
                    if share < entered and row > 1:
                        state = MATCH
                        for phase in range(period):
                            share -= _at(weights, (row * period + phase) * _CELL + lane)
                            if share < 0:
                                break
                        # A burst may hide a few of the repeat's bases, and so may the cut between two parts.
                        bases += (resumed - phase + period // 2) % period - period // 2 if resumed >= 0 else 0
                to_come[sample, unsigned(start + row - 1)] = bases
            taken[piece, sample] = bases
            phases[piece, sample] = resumed if state == _IN_BURST else phase
