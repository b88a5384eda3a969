"""Scores edits from the tables of `wide_tables`: roughly for every edit of one base, and exactly for any edit."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int64, UInt8

from gatejax.consensus.hmm.error_model import (
    BURST_GOES_ON,
    BURST_STARTS,
    CONTEXTS,
    MAX_RUN,
    MOVES_PER_CONTEXT,
    THEN_DELETE,
    THEN_INSERT,
    THEN_MATCH,
    context_at,
)
from gatejax.consensus.hmm.wide_tables import (
    BLOCK,
    DELETION,
    EXPONENTS,
    FIRST,
    IN_BURST,
    INSERTED,
    INSERTION,
    KINDS,
    LAST,
    NEW_CONTEXT,
    ODDS,
    SUBSTITUTION,
    Space,
)
from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.sequences import Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen
from gatejax.kernels.lane_tables import float_bits, look_up, power_of_two
from gatejax.kernels.lanes import WIDTH, add, fma, load, mul, splat, store

# An edit is a row of these. It puts `added` bases in place of `removed` ones from `position` on. The new bases are the
# template's own from `source` on or, if `source` is negative, the one base `-1 - source`.
POSITION, REMOVED, ADDED, SOURCE = range(4)
_FIRST, _LAST, _NEW_START, _NEW_END = range(4)  # The columns of `Splices.places`.
_NEGLIGIBLE = 1e-6  # Of a column's posterior. Edits are scored over the cells that hold more.
_LEAST_LLR = -600.0
_MISREAD = 0.007  # About the chance that a base is read as one particular other.
# These turn `float_bits` into a natural logarithm, to within 0.03.
_LOG_SCALE, _LOG_OFFSET = np.log(2) / 2**23, -126.943 * np.log(2)


class Splices(NamedTuple):
    """Edits as the HMM sees them on one strand.

    In each row of (first, last, start, end), columns [first, last) give way to those of `contexts[start:end]`.
    """

    places: Int64[np.ndarray, "edits 4"]
    contexts: UInt8[np.ndarray, "contexts"]


@inlined
def added_base(template: Bases, source: int, index: int) -> int:
    """Returns one of the bases that an edit adds."""
    return widen(template[source + index]) if source >= 0 else -1 - source


@compiled
def splices_of(strand: Bases, edits: Int64[np.ndarray, "edits fields"], reverse: bool) -> Splices:
    """Returns the edits as splices of one strand. They are given on the forward one."""
    size = 0
    for index in range(len(edits)):
        size += edits[index, ADDED] + MAX_RUN
    places, contexts, local = (
        np.empty((len(edits), 4), np.int64),
        np.empty(size, np.uint8),
        np.empty(size + 4, np.uint8),
    )
    size = 0
    for index in range(len(edits)):
        first, added, source = edits[index, POSITION], edits[index, ADDED], edits[index, SOURCE]
        if reverse:
            first = len(strand) - first - edits[index, REMOVED]
            source = len(strand) - source - added if source >= 0 else -5 - source
        kept = first + edits[index, REMOVED]
        before, after = min(first, MAX_RUN), min(len(strand) - kept, MAX_RUN)
        for at in range(-before, added + after):
            if 0 <= at < added:
                local[before + at] = added_base(strand, source, at)
            else:
                local[before + at] = strand[first + at if at < 0 else kept + at - added]
        while after and context_at(local, before + added + after - 1) == context_at(strand, kept + after - 1):
            after -= 1
        places[index, _FIRST], places[index, _LAST], places[index, _NEW_START] = first, kept + after, size
        for at in range(added + after):
            contexts[size + at] = context_at(local, before + at)
        places[index, _NEW_END] = size = size + added + after
    return Splices(places, contexts)


@compiled
def add_rough_llrs(
    sums: Float32[np.ndarray, "block*kind*lane"],
    columns: Float32[np.ndarray, "block*field*lane"],
    moves: Float32[np.ndarray, "moves"],
    llrs: Float32[np.ndarray, "block*kind*lane"],
) -> None:
    """Adds one piece's rough log-likelihood ratio for every edit of one base to `llrs`.

    It is rough because the bases that follow keep their contexts, and nothing is inserted before a new base.
    """
    weights = np.zeros(4 * WIDTH, np.float32)
    for context in range(CONTEXTS):
        weights[context] = moves[MOVES_PER_CONTEXT * context + MATCH]
        weights[2 * WIDTH + context] = moves[MOVES_PER_CONTEXT * context + DELETE]
    scale, offset = splat(_LOG_SCALE), splat(_LOG_OFFSET)
    for block in range(len(columns) // BLOCK):
        removal = block * KINDS * WIDTH + WIDTH * DELETION
        store(llrs, removal, fma(float_bits(load(sums, removal)), scale, add(load(llrs, removal), offset)))
        for kind in range(SUBSTITUTION, DELETION, INSERTION):
            at, misread = (block * KINDS + kind) * WIDTH, splat(0)
            unread = splat(1) if kind == INSERTION else load(sums, removal)
            for base in range(4):
                misread = fma(load(sums, at + WIDTH * base), splat(_MISREAD), misread)
            for base in range(4):
                contexts, here = load(columns, block * BLOCK + WIDTH * (NEW_CONTEXT + base)), at + WIDTH * base
                ratio = fma(load(sums, here), look_up(load(weights, 0), load(weights, WIDTH), contexts), misread)
                deleted = mul(unread, look_up(load(weights, 2 * WIDTH), load(weights, 3 * WIDTH), contexts))
                store(llrs, here, fma(float_bits(add(ratio, deleted)), scale, add(load(llrs, here), offset)))


@compiled
def add_exact_llrs(
    seen: UInt8[np.ndarray, "size"],
    splices: Splices,
    moves: Float32[np.ndarray, "moves"],
    odds: Float32[np.ndarray, "observation*odds"],
    space: Space,
    stride: int,
    llrs: Float[np.ndarray, "edits"],
) -> None:
    """Adds one piece's log-likelihood ratio for each edit to `llrs`.

    The forward weights of the edit's first column go through its new columns, and meet the backward ones of its last.
    """
    (places, contexts), forward, backward, tiles = splices, space.forward, space.backward, space.tiles
    size, weights = len(seen), np.empty(len(seen) + 2)
    column, tile, low, high, likely_low, likely_high, reference = -1, 0, 0, 0, 0, 0, 0
    for index in range(len(places)):
        start, end = places[index, _NEW_START], places[index, _NEW_END]
        if column != places[index, _FIRST] + 1:
            column = places[index, _FIRST] + 1
            block = column // WIDTH
            while tile and tiles[tile - 1, LAST] > block:
                tile -= 1
            while tiles[tile, LAST] <= block:
                tile += 1
            low, high, likely_low, likely_high = tile * WIDTH, tile * WIDTH, size, 0
            while high <= size and tiles[high // WIDTH, FIRST] <= block:
                cell = _cell(tiles, stride, high, column)
                if np.float64(forward[cell]) * backward[cell] > _NEGLIGIBLE:
                    likely_low, likely_high = min(likely_low, high), high
                high += 1
            likely_low = max(min(likely_low, likely_high), low)
            reference = _exponent(tiles, likely_low, column)
        last = places[index, _LAST] + 1
        slack = abs(end - start - last + column) + 1
        origin, stop = max(likely_low - slack, low), min(max(likely_high, likely_low) + slack + 1, high)
        room = min(stop + end - start + 1, size + 1)
        for row in range(origin, stop):
            scale = power_of_two(min(max(_exponent(tiles, row, column) - reference, -400), 400))
            weights[row] = forward[_cell(tiles, stride, row, column)] * scale
        for row in range(stop, room):
            weights[row] = 0
        for new in range(start, end):
            context = unsigned(contexts[new])
            at = MOVES_PER_CONTEXT * widen(context)
            match, insert, delete = moves[at + MATCH], moves[at + INSERT], moves[at + DELETE]
            then_match, then_insert, then_delete = (
                moves[at + THEN_MATCH],
                moves[at + THEN_INSERT],
                moves[at + THEN_DELETE],
            )
            matched = inserted = burst = 0.0
            for row in range(origin, min(stop + new - start + 2, room)):
                emitted, cell = unsigned(ODDS * seen[unsigned(min(row, size - 1))]), unsigned(row)
                direct, inserting = weights[cell], odds[emitted + context + unsigned(INSERTED)]
                entered, tilt = direct + burst * (1 - BURST_GOES_ON), odds[emitted + unsigned(IN_BURST)]
                weights[cell] = matched + entered * delete + inserted * then_delete
                matched = (entered * match + inserted * then_match) * odds[emitted + context]
                inserted = entered * (insert * inserting) + inserted * (then_insert * inserting)
                burst = direct * (BURST_STARTS * tilt) + burst * (BURST_GOES_ON * tilt)
        ratio = 0.0
        for row in range(origin, room):
            if tiles[row // WIDTH, FIRST] <= last // WIDTH < tiles[row // WIDTH, LAST]:
                scale = power_of_two(min(max(reference - _exponent(tiles, row, last), -400), 400))
                ratio += weights[row] * backward[_cell(tiles, stride, row, last)] * scale
        llrs[index] += np.log(ratio) if 0 < ratio < np.inf else _LEAST_LLR


@inlined
def _cell(tiles: Int64[np.ndarray, "tile_row field"], stride: int, row: int, column: int) -> int:
    """Returns where a table holds a row's weight in a column."""
    return unsigned((row + (row >> 4) + 1) * stride + column - WIDTH * tiles[unsigned(row >> 4), FIRST])


@inlined
def _exponent(tiles: Int64[np.ndarray, "tile_row field"], row: int, column: int) -> int:
    """Returns the exponent of the tile that holds a row's weight in a column."""
    tile = unsigned(row >> 4)
    return widen(tiles[tile, unsigned(EXPONENTS + (column >> 4) - tiles[tile, FIRST])])
