"""Fills the forward and backward tables of one piece, in a band wide enough to sum over all ways of reading a repeat.

The recurrence is that of `forward_backward`, with one more state, `U`, for a burst of bases at the background rate. A
row holds the weights after one more observation, and its lanes are 16 columns of the template:

    U[i + 1, j] = A[i, j] starts + U[i, j] goes_on,    and U[i, j] (1 - goes_on) is added to A[i, j].

So a row waits on itself only through deletions, which are summed up to seven in a row. Column 0 comes before the
template and matches whatever row 0 observes, so `A[i, j]` of a piece is in row `i`, column `j + 1`.

A row can span far more than a float32 can. So each *tile*, of 16 rows and 16 columns, has a power of two of its own,
and the backward table takes its inverse: the product of the two tables is the posterior.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int64, UInt8

from gatejax.consensus.hmm.error_model import (
    BURST_GOES_ON,
    BURST_STARTS,
    CONTEXT_OF_HISTORY,
    CONTEXTS,
    MOVES_PER_CONTEXT,
    OBSERVATIONS,
    PER_BASE,
    THEN_DELETE,
    THEN_INSERT,
    THEN_MATCH,
    Tables,
)
from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen
from gatejax.kernels.lane_tables import (
    ahead1,
    ahead2,
    ahead4,
    aligned,
    at_least,
    back1,
    back2,
    back4,
    exponent_of,
    look_up,
    power_of_two,
)
from gatejax.kernels.lanes import WIDTH, add, fma, load, mul, splat, store, total

# A block of `columns` holds a vector for each move, and then these.
_TWO_DELETED, _FOUR_DELETED, CONTEXT = range(MOVES_PER_CONTEXT, MOVES_PER_CONTEXT + 3)
NEW_CONTEXT = CONTEXT + 1  # Four of them: the context of each base, were it put in before the column.
BLOCK = WIDTH * (NEW_CONTEXT + 4)
_BEFORE, _BEYOND = CONTEXTS, CONTEXTS + 1  # The contexts of the columns outside the template.
# An observation's row of `odds` holds 32 for a match in each context, and 32 for an insertion. One is for a burst.
ODDS, INSERTED, IN_BURST = 4 * WIDTH, 2 * WIDTH, CONTEXTS + 2
# A matched base gains about a nat over the background. Taking that back changes no ratio, and keeps a tile near 1.
_TILT, _MOST_ODDS = 0.4, 8.0
_STEEPEST = 50  # A tile's exponent is at most this far under that of the tile on its left, which feeds it.
_FLOOR = 1e-30  # Subnormal weights are slow. So forward ones get this much more, and backward ones under it are 0.
# A block of the state of a row: A, I, U, and the factor for what the block on its left feeds it.
_A, _I, _U, _FED, STATE = (WIDTH * field for field in range(5))
FIRST, LAST, EXPONENTS = range(3)  # The columns of `tiles`: its range of blocks, and then the exponent of each.
SLOTS = WIDTH + 1  # A tile also stores the row before its first, at its own scale.
# A block of `sums` holds, for each base, the posterior odds of putting it in place of a column, then of putting it
# before the column; and last those of removing the column. The moves' weights are left out.
SUBSTITUTION, INSERTION, DELETION, KINDS = 0, 4, 8, 9


class Space(NamedTuple):
    """Work space for the tables of one piece at a time.

    Row `i` is in slot `i + i // 16 + 1`, and a slot holds `stride` cells, from the first block of its tiles on.
    """

    forward: Float32[np.ndarray, "slot*stride"]
    backward: Float32[np.ndarray, "slot*stride"]
    tiles: Int64[np.ndarray, "tile_row field"]
    state: Float32[np.ndarray, "block*field*lane"]
    sums: Float32[np.ndarray, "block*kind*lane"]


@compiled
def tilted_odds(tables: Tables) -> Float32[np.ndarray, "observation*odds"]:
    """Returns the emissions by observation, each times a factor of its own that no ratio depends on."""
    odds, emissions = np.zeros(OBSERVATIONS * ODDS, np.float32), tables.emissions
    for seen in range(OBSERVATIONS):
        tilt = _TILT
        for context in range(CONTEXTS):
            tilt = min(tilt, _MOST_ODDS / emissions[2 * (context * OBSERVATIONS + seen)])
        for context in range(CONTEXTS):
            odds[seen * ODDS + context] = tilt * emissions[2 * (context * OBSERVATIONS + seen)]
            odds[seen * ODDS + INSERTED + context] = tilt * emissions[2 * (context * OBSERVATIONS + seen) + 1]
        odds[seen * ODDS + _BEFORE], odds[seen * ODDS + IN_BURST] = 1, tilt
    return odds


@inlined
def blocks_of(length: int) -> int:
    """Returns the number of blocks for a template, which has a column before it and one after it."""
    return (length + 1) // WIDTH + 1


@compiled
def columns_of(template: Bases, moves: Float32[np.ndarray, "moves"]) -> Float32[np.ndarray, "block*field*lane"]:
    """Returns the weights and contexts of a template's columns, in blocks of 16."""
    blocks = blocks_of(len(template))
    columns, zero = aligned(blocks * BLOCK), splat(0)
    for at in range(0, len(columns), WIDTH):
        store(columns, at, zero)
    columns[WIDTH * MATCH], columns[WIDTH * CONTEXT] = 1, _BEFORE
    history = 3 - widen(template[0] & 3)
    for position in range(blocks * WIDTH - 1):
        at = (position + 1) // WIDTH * BLOCK + (position + 1) % WIDTH
        for base in range(4):
            columns[unsigned(at + WIDTH * (NEW_CONTEXT + base))] = CONTEXT_OF_HISTORY[(history << 2 | base) & 255]
        columns[at + WIDTH * CONTEXT] = _BEYOND
        if position < len(template):
            history = (history << 2 | template[position] & 3) & 255
            columns[at + WIDTH * CONTEXT] = context = CONTEXT_OF_HISTORY[history]
            for move in range(MOVES_PER_CONTEXT):
                columns[unsigned(at + WIDTH * move)] = moves[unsigned(MOVES_PER_CONTEXT * context + move)]
    later_one = later_two = zero
    for at in range((blocks - 1) * BLOCK, -1, -BLOCK):
        one = load(columns, at + WIDTH * DELETE)
        two = mul(one, ahead1(one, later_one))
        store(columns, at + WIDTH * _TWO_DELETED, two)
        store(columns, at + WIDTH * _FOUR_DELETED, mul(two, ahead2(two, later_two)))
        later_one, later_two = one, two
    return columns


@compiled
def fill_forward(
    seen: UInt8[np.ndarray, "size"],
    columns: Float32[np.ndarray, "block*field*lane"],
    length: int,
    odds: Float32[np.ndarray, "observation*odds"],
    space: Space,
    stride: int,
) -> float:
    """Fills the forward table over the ranges of `space.tiles`, and returns the piece's log-likelihood.

    With a `stride` of 0, every row overwrites the last.
    """
    table, tiles, state = space.forward, space.tiles, space.state
    zero, floor, leaves = splat(0), splat(_FLOOR), splat(1 - BURST_GOES_ON)
    for at in range(0, blocks_of(length) * STATE, WIDTH):
        store(state, at, zero)
    state[_A] = 1
    for tile in range(len(seen) // WIDTH + 1):
        first, last, left = tiles[tile, FIRST], tiles[tile, LAST], 0
        for block in range(first, last):
            at, exponent = block * STATE, left - _STEEPEST if block else 0
            if tile and block < tiles[tile - 1, LAST]:
                entered, burst = load(state, at + _A), load(state, at + _U)
                old = tiles[tile - 1, EXPONENTS + block - tiles[tile - 1, FIRST]]
                exponent = old + exponent_of(total(add(entered, burst)))
                exponent = max(exponent, left - _STEEPEST) if block > first else exponent
                factor = splat(power_of_two(max(old - exponent, -200)))
                store(state, at + _A, mul(entered, factor))
                store(state, at + _I, mul(load(state, at + _I), factor))
                store(state, at + _U, mul(burst, factor))
            store(state, at + _FED, splat(power_of_two(max(left - exponent, -200)) if block > first else 0.0))
            store(table, tile * SLOTS * stride + (block - first) * WIDTH, load(state, at + _A))
            tiles[tile, EXPONENTS + block - first] = left = exponent
        for row in range(tile * WIDTH, min((tile + 1) * WIDTH, len(seen) + 1)):
            at, cell = ODDS * widen(seen[max(row - 1, 0)]), (row + tile + 1) * stride
            match_low, match_high = load(odds, at), load(odds, at + WIDTH)
            insert_low, insert_high = load(odds, at + INSERTED), load(odds, at + INSERTED + WIDTH)
            starts, goes_on = splat(odds[at + IN_BURST] * BURST_STARTS), splat(odds[at + IN_BURST] * BURST_GOES_ON)
            left_moved = left_one = left_two = left_four = zero
            for block in range(first, last):
                at, of = block * STATE, block * BLOCK
                entered, inserted, fed = load(state, at + _A), load(state, at + _I), load(state, at + _FED)
                contexts = load(columns, of + WIDTH * CONTEXT)
                burst = fma(entered, starts, mul(load(state, at + _U), goes_on))
                moved = mul(
                    fma(
                        entered,
                        load(columns, of + WIDTH * MATCH),
                        mul(inserted, load(columns, of + WIDTH * THEN_MATCH)),
                    ),
                    look_up(match_low, match_high, contexts),
                )
                inserted = mul(
                    fma(
                        entered,
                        load(columns, of + WIDTH * INSERT),
                        mul(inserted, load(columns, of + WIDTH * THEN_INSERT)),
                    ),
                    look_up(insert_low, insert_high, contexts),
                )
                moved = fma(inserted, load(columns, of + WIDTH * THEN_DELETE), moved)
                entered = add(back1(mul(left_moved, fed), moved), fma(burst, leaves, floor))
                one = mul(entered, load(columns, of + WIDTH * DELETE))
                entered = add(entered, back1(mul(left_one, fed), one))
                two = mul(entered, load(columns, of + WIDTH * _TWO_DELETED))
                entered = add(entered, back2(mul(left_two, fed), two))
                four = mul(entered, load(columns, of + WIDTH * _FOUR_DELETED))
                entered = add(entered, back4(mul(left_four, fed), four))
                left_moved, left_one, left_two, left_four = moved, one, two, four
                store(state, at + _A, entered)
                store(state, at + _I, inserted)
                store(state, at + _U, burst)
                store(table, cell + (block - first) * WIDTH, entered)
    tile, block = len(seen) // WIDTH, (length + 1) // WIDTH
    weight = np.float64(state[block * STATE + (length + 1) % WIDTH])
    return float(np.log(weight) + np.log(2) * tiles[tile, EXPONENTS + block - tiles[tile, FIRST]])


@compiled
def fill_backward(
    seen: UInt8[np.ndarray, "size"],
    columns: Float32[np.ndarray, "block*field*lane"],
    length: int,
    odds: Float32[np.ndarray, "observation*odds"],
    space: Space,
    stride: int,
) -> None:
    """Fills the backward table, by the transpose of the `fill_forward` that has just run, and fills `space.sums`."""
    forward, table, tiles, state, sums = space
    zero, floor, leaves = splat(0), splat(_FLOOR), splat(1 - BURST_GOES_ON)
    end = (length + 1) // WIDTH * STATE + (length + 1) % WIDTH
    weight = state[end]
    for at in range(0, blocks_of(length) * STATE, WIDTH):
        store(state, at, zero)
    for at in range(0, blocks_of(length) * KINDS * WIDTH, WIDTH):
        store(sums, at, splat(1e-10))
    state[end] = 1 / weight
    for tile in range(len(seen) // WIDTH, -1, -1):
        first, last = tiles[tile, FIRST], tiles[tile, LAST]
        for block in range(first, last):
            at, exponent = block * STATE, tiles[tile, EXPONENTS + block - first]
            if tile < len(seen) // WIDTH and block >= tiles[tile + 1, FIRST]:
                later = tiles[tile + 1, EXPONENTS + block - tiles[tile + 1, FIRST]]
                factor = splat(power_of_two(max(exponent - later, -200)))
                for field in range(at, at + _FED, WIDTH):
                    store(state, field, mul(load(state, field), factor))
            right = tiles[tile, EXPONENTS + min(block + 1, last - 1) - first]
            store(state, at + _FED, splat(power_of_two(max(exponent - right, -200))))
        for row in range(min((tile + 1) * WIDTH - 1, len(seen)), tile * WIDTH - 1, -1):
            observed, cell = widen(seen[max(row - 1, 0)]), (row + tile + 1) * stride
            at, base = ODDS * observed, observed // PER_BASE
            match_low, match_high = load(odds, at), load(odds, at + WIDTH)
            insert_low, insert_high = load(odds, at + INSERTED), load(odds, at + INSERTED + WIDTH)
            starts, goes_on = splat(odds[at + IN_BURST] * BURST_STARTS), splat(odds[at + IN_BURST] * BURST_GOES_ON)
            right_four = right_two = right_one = right_entered = zero
            for block in range(last - 1, first - 1, -1):
                at, of, here = block * STATE, block * BLOCK, cell + (block - first) * WIDTH
                four, fed = at_least(load(state, at + _A), floor), load(state, at + _FED)
                two = fma(ahead4(four, mul(right_four, fed)), load(columns, of + WIDTH * _FOUR_DELETED), four)
                one = fma(ahead2(two, mul(right_two, fed)), load(columns, of + WIDTH * _TWO_DELETED), two)
                entered = fma(ahead1(one, mul(right_one, fed)), load(columns, of + WIDTH * DELETE), one)
                moved = ahead1(entered, mul(right_entered, fed))
                right_four, right_two, right_one, right_entered = four, two, one, entered
                store(table, here, entered)
                contexts, burst = load(columns, of + WIDTH * CONTEXT), fma(entered, leaves, load(state, at + _U))
                matched = mul(moved, look_up(match_low, match_high, contexts))
                inserted = fma(moved, load(columns, of + WIDTH * THEN_DELETE), load(state, at + _I))
                inserted = mul(inserted, look_up(insert_low, insert_high, contexts))
                emitted = fma(inserted, load(columns, of + WIDTH * INSERT), mul(burst, starts))
                store(state, at + _A, fma(matched, load(columns, of + WIDTH * MATCH), emitted))
                emitted = mul(inserted, load(columns, of + WIDTH * THEN_INSERT))
                store(state, at + _I, at_least(fma(matched, load(columns, of + WIDTH * THEN_MATCH), emitted), floor))
                store(state, at + _U, at_least(mul(burst, goes_on), floor))
                contexts, at = load(columns, of + WIDTH * (NEW_CONTEXT + base)), block * KINDS * WIDTH
                new = mul(load(forward, here - stride), look_up(match_low, match_high, contexts))
                kind = at + WIDTH * (SUBSTITUTION + base)
                store(sums, kind, fma(new, moved, load(sums, kind)))
                kind = at + WIDTH * (INSERTION + base)
                store(sums, kind, fma(new, entered, load(sums, kind)))
                kind = at + WIDTH * DELETION
                store(sums, kind, fma(load(forward, here), moved, load(sums, kind)))
