"""Aligns a stretch of a read to a stretch of its template with affine gap scores, by Gotoh's algorithm.

After `i` template bases (the row) and `j` read bases (the column), let `H` be the best score, and `I` and `D` the best
that end in an insertion and in a deletion. Each table is [len(template) + 1, len(read) + 1], and `H[0, 0]` is 0:

    I[i, j] = max(I[i, j - 1], H[i, j - 1] + OPEN) + EXTEND
    D[i, j] = max(D[i - 1, j], H[i - 1, j] + OPEN) + EXTEND
    H[i, j] = max(H[i - 1, j - 1] + (SAME or DIFFERENT), I[i, j], D[i, j])

An unknown template base scores 0 against any known base.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int16, UInt8

from gatejax.consensus.molecule import DELETE, INSERT, MATCH
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen
from gatejax.kernels.lanes import WIDTH, Lanes
from gatejax.kernels.score_lanes import add, if_above, if_equal, load, splat, store

SAME, DIFFERENT, OPEN, EXTEND = 2, -4, -3, -1  # A gap of k bases scores OPEN + k * EXTEND.
# A cell's trace holds its best last move, and whether an insertion, or a deletion, there continues one.
_MOVE, _MORE_INSERTED, _MORE_DELETED = 3, 4 * INSERT, 4 * DELETE
_NEVER = -20_000
_REBASE_EVERY = 1024  # Diagonals. Scores are kept near 0, so that they fit 16 bits.
_TABLES = 6
_END_BONUS = 5
_LANE_NUMBERS = np.arange(WIDTH, dtype=np.int16)


class Stretches(NamedTuple):
    """A stretch of a template and one of a read. Each goes from its start to the right or, if `way` is -1, the left."""

    template_start: int
    rows: int
    read_start: int
    columns: int
    way: int


class Space(NamedTuple):
    """Work space that calls of `fill` share, since most gaps between seeds are too small to allocate for."""

    scores: Int16[np.ndarray, "cells"]
    letters: UInt8[np.ndarray, "letters"]
    trace: UInt8[np.ndarray, "traced"]


@compiled
def space_for(bases: int, band: int) -> Space:
    """Allocates the work space to align two sequences that have this many `bases` together."""
    width = min(band, bases // 2 + WIDTH) + WIDTH
    size = bases + 2 * width + 4
    return Space(
        np.empty(_TABLES * size + WIDTH, np.int16),
        np.empty(2 * size, np.uint8),
        np.empty((bases + 1) * width, np.uint8),
    )


@inlined
def _larger(a: Lanes, b: Lanes) -> Lanes:
    return if_above(a, b, a, b)


@inlined
def _first_row(diagonal: int, rows: int, columns: int, width: int, slope: int) -> int:
    """Returns the first row of the band on an anti-diagonal. `slope` has 24 binary places."""
    return max(
        min((diagonal * slope >> 24) - width // 2, rows + 1 - width, diagonal + 1 - width), diagonal - columns, 0
    )


@compiled
def fill(
    template: Bases,
    read: Bases,
    stretches: Stretches,
    band: int,
    is_open: bool,
    space: Space,
    moves: UInt8[np.ndarray, "room"],
) -> tuple[int, int, int]:
    """Aligns two stretches, and writes the moves to `moves`. Returns their number, and the bases taken of each.

    The alignment takes all of both or, if it `is_open`, ends where its score is best. Open stretches must be short
    enough to need no rebasing.

    It stays in a band of about `band` cells across, round the straight line between its ends. The cells of an
    anti-diagonal, where row + column is fixed, do not depend on each other, and are filled 16 at a time.
    """
    (template_start, rows, read_start, columns, way), (scores, letters, trace) = stretches, space
    width = -(-min(band, min(rows, columns) + 1) // WIDTH) * WIDTH
    slope = 1 << 23 if is_open else (rows << 24) // max(rows + columns, 1)
    # Tables go by row, from -1: the best scores of three diagonals, of deletions on two, and of insertions.
    size = rows + width + 2
    best, last, older = 1, size + 1, 2 * size + 1
    deleting, was_deleting, inserting = 3 * size + 1, 4 * size + 1, 5 * size + 1
    zero, never, opening, extending = splat(0), splat(_NEVER), splat(OPEN), splat(EXTEND)
    for cell in range(0, _TABLES * size, WIDTH):
        store(scores, cell, never)
    scores[last] = 0
    # The template by row, and then the read backwards, as a diagonal meets it. What lies beyond them reaches no path.
    for row in range(rows):
        letters[unsigned(row + 1)] = template[unsigned(template_start + way * row - (way < 0))]
    for column in range(columns):
        letters[unsigned(size + columns - 1 - column)] = read[unsigned(read_start + way * column - (way < 0))]
    tops = top_rows = top_diagonals = zero  # Of an open alignment: the best cell that each lane has had.
    diagonals = min(rows + columns, 2 * min(rows, columns) + band) if is_open else rows + columns
    for diagonal in range(1, diagonals + 1):
        first = _first_row(diagonal, rows, columns, width, slope)
        for row in range(first, first + width, WIDTH):
            template_bases, read_bases = load(letters, row), load(letters, size + columns - diagonal + row)
            unequal = if_equal(template_bases, splat(UNKNOWN), zero, splat(DIFFERENT))
            gain = if_equal(template_bases, read_bases, splat(SAME), unequal)
            matched = _larger(add(load(scores, older + row - 1), gain), never)
            from_left, from_above = add(load(scores, last + row), opening), add(load(scores, last + row - 1), opening)
            inserted, deleted = load(scores, inserting + row), load(scores, was_deleting + row - 1)
            flags = if_above(inserted, from_left, splat(_MORE_INSERTED), zero)
            flags = add(flags, if_above(deleted, from_above, splat(_MORE_DELETED), zero))
            inserted = add(_larger(inserted, from_left), extending)
            deleted = add(_larger(deleted, from_above), extending)
            score = _larger(matched, _larger(inserted, deleted))
            move = if_equal(score, matched, splat(MATCH), if_equal(score, inserted, splat(INSERT), splat(DELETE)))
            store(scores, best + row, score)
            store(scores, inserting + row, inserted)
            store(scores, deleting + row, deleted)
            store(trace, diagonal * width + row - first, add(flags, move))
            if is_open:
                numbers, last_row = add(load(_LANE_NUMBERS, 0), splat(row)), splat(rows)
                # Reaching the end of the draft earns a little, so that one late error does not clip the pass.
                score = add(score, if_equal(numbers, last_row, splat(_END_BONUS), zero))
                score = if_above(numbers, splat(min(rows, diagonal - 1)), never, score)
                top_rows = if_above(score, tops, numbers, top_rows)
                top_diagonals, tops = if_above(score, tops, splat(diagonal), top_diagonals), _larger(tops, score)
        scores[unsigned(best + first - 1)] = scores[unsigned(deleting + first - 1)] = _NEVER
        if diagonal % _REBASE_EVERY == 0:
            top = _NEVER
            for cell in range(best + first, best + min(first + width, rows + 1)):
                top = max(top, scores[cell])
            for table in (best, last, deleting, inserting):
                for cell in range(table + first - 1, table + first + width):
                    scores[cell] = max(scores[cell] - top, _NEVER) if scores[cell] > _NEVER else _NEVER
        best, last, older, deleting, was_deleting = older, best, last, was_deleting, deleting

    down, over = rows, columns
    if is_open:
        store(scores, 0, tops)
        store(scores, WIDTH, top_rows)
        store(scores, 2 * WIDTH, top_diagonals)
        lane = 0
        for other in range(WIDTH):
            lane = other if scores[other] > scores[lane] else lane
        down, over = widen(scores[WIDTH + lane]), widen(scores[2 * WIDTH + lane] - scores[WIDTH + lane])
    row, column, count, move, continuing = down, over, 0, MATCH, False
    while row or column:
        lane = row - _first_row(row + column, rows, columns, width, slope)
        flags = trace[unsigned((row + column) * width + min(max(lane, 0), width - 1))]
        move = INSERT if not row else DELETE if not column else move if continuing else widen(flags & _MOVE)
        continuing = flags & (4 * move) != 0
        moves[unsigned(count)] = move
        row, column, count = row - (move != INSERT), column - (move != DELETE), count + 1
    for at in range(count // 2):
        moves[at], moves[unsigned(count - 1 - at)] = moves[unsigned(count - 1 - at)], moves[at]
    return count, down, over
