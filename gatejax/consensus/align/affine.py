"""Aligns a stretch of a read to a stretch of its template with affine gap scores, by Gotoh's algorithm.

After `i` template bases (the row) and `j` read bases (the column), let `H` be the best score, and `I` and `D` the best
that end in an insertion and in a deletion. Each table is [len(template) + 1, len(read) + 1], and `H[0, 0]` is 0:

    I[i, j] = max(I[i, j - 1], H[i, j - 1] + OPEN) + EXTEND
    D[i, j] = max(D[i - 1, j], H[i - 1, j] + OPEN) + EXTEND
    H[i, j] = max(H[i - 1, j - 1] + (SAME or DIFFERENT), I[i, j], D[i, j])

An unknown template base scores 0 against any known base. The cells of an anti-diagonal, where row + column is fixed,
do not depend on each other, and are filled 16 at a time.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int16, Int32, UInt8

from gatejax.consensus.molecule import DELETE, INSERT, LENGTH, MATCH, MOVE
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen
from gatejax.kernels.lanes import WIDTH, Lanes
from gatejax.kernels.score_lanes import add, down, if_above, if_equal, load, splat, store, up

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
    """Work space that calls of `fill` share, since most gaps between anchors are too small to allocate for."""

    scores: Int16[np.ndarray, "cells"]
    letters: UInt8[np.ndarray, "letters"]
    trace: UInt8[np.ndarray, "traced"]


@compiled
def space_for(bases: int, band: int) -> Space:
    """Allocates the work space to align two sequences that have this many `bases` together."""
    width = min(band, bases // 2 + WIDTH) + WIDTH
    size = bases + 2 * width + 4
    scores = np.empty(_TABLES * size + WIDTH, np.int16)
    return Space(scores, np.empty(2 * size, np.uint8), np.empty((bases + 1) * width, np.uint8))


@inlined
def _first_row(diagonal: int, rows: int, columns: int, width: int, slope: int) -> int:
    """Returns the first row of the band on an anti-diagonal. `slope` has 24 binary places."""
    centred = min((diagonal * slope >> 24) - width // 2, min(rows, diagonal) + 1 - width)
    return max(centred, diagonal - columns, 0)


@inlined
def _cells(
    template_bases: Lanes, read_bases: Lanes, corner: Lanes, left: Lanes, above: Lanes, inserted: Lanes, deleted: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Returns `H`, `I`, `D` and the trace of 16 cells, from `H` at three neighbours, `I` to the left and `D` above."""
    zero, opening, extending = splat(0), splat(OPEN + EXTEND), splat(EXTEND)
    gain = if_equal(template_bases, splat(UNKNOWN), zero, splat(DIFFERENT))
    matched = add(corner, if_equal(template_bases, read_bases, splat(SAME), gain))
    matched = if_above(matched, splat(_NEVER), matched, splat(_NEVER))
    left, above, inserted, deleted = (
        add(left, opening),
        add(above, opening),
        add(inserted, extending),
        add(deleted, extending),
    )
    flags = add(
        if_above(inserted, left, splat(_MORE_INSERTED), zero), if_above(deleted, above, splat(_MORE_DELETED), zero)
    )
    inserted, deleted = if_above(inserted, left, inserted, left), if_above(deleted, above, deleted, above)
    move, score = (
        if_above(inserted, matched, splat(INSERT), splat(MATCH)),
        if_above(inserted, matched, inserted, matched),
    )
    move, score = if_above(deleted, score, splat(DELETE), move), if_above(deleted, score, deleted, score)
    return score, inserted, deleted, add(flags, move)


@inlined
def fill(
    template: Bases,
    read: Bases,
    stretches: Stretches,
    band: int,
    is_open: bool,
    space: Space,
    cigar: Int32[np.ndarray, "room 2"],
    runs: int,
) -> tuple[int, int, int, int]:
    """Aligns two stretches, and writes their CIGAR after the first `runs` of `cigar`.

    Returns the new number of runs, and how many bases of the template and of the read it took: all of both or, if the
    alignment `is_open`, those that give the best score. Open stretches must be short enough to need no rebasing.
    Last comes the score, if it is not open.

    The alignment stays in a band of about `band` cells across, round the straight line between its ends.
    """
    (template_start, rows, read_start, columns, way), (scores, letters, trace) = stretches, space
    width = -(-min(band, min(rows, columns) + 1) // WIDTH) * WIDTH
    slope = 1 << 23 if is_open else (rows << 24) // max(rows + columns, 1)
    # The template by row, and then the read backwards, as a diagonal meets it. What lies beyond them reaches no path.
    size, never = rows + width + 2, splat(_NEVER)
    for row in range(rows):
        letters[unsigned(row + 1)] = template[unsigned(template_start + way * row - (way < 0))]
    for column in range(columns):
        letters[unsigned(size + columns - 1 - column)] = read[unsigned(read_start + way * column - (way < 0))]
    taken_rows, taken_columns = rows, columns

    if width == WIDTH and not is_open and rows + columns < _REBASE_EVERY:
        # Most gaps fit one vector, which then stays in a register: memory would double the wait for each diagonal.
        score, first = if_equal(load(_LANE_NUMBERS, 0), splat(0), splat(0), never), 0
        left = above = inserted = deleted = never
        for diagonal in range(1, rows + columns + 1):
            if _first_row(diagonal, rows, columns, WIDTH, slope) > first:
                corner, left, above, inserted, first = left, down(score, never), score, down(inserted, never), first + 1
            else:
                corner, left, above, deleted = above, score, up(score, never), up(deleted, never)
            template_bases, read_bases = load(letters, first), load(letters, size + columns - diagonal + first)
            score, inserted, deleted, flags = _cells(template_bases, read_bases, corner, left, above, inserted, deleted)
            store(trace, diagonal * WIDTH, flags)
        store(scores, 0, score)
        total = widen(scores[rows - first])
    else:
        # Tables go by row, from -1: the best scores of three diagonals, of deletions on two, and of insertions.
        best, last, older = 1, size + 1, 2 * size + 1
        deleting, was_deleting, inserting = 3 * size + 1, 4 * size + 1, 5 * size + 1
        for cell in range(0, _TABLES * size, WIDTH):
            store(scores, cell, never)
        scores[last] = total = 0
        tops = top_rows = top_diagonals = splat(0)  # Of an open alignment: the best cell that each lane has had.
        diagonals = min(rows + columns, 2 * min(rows, columns) + band) if is_open else rows + columns
        for diagonal in range(1, diagonals + 1):
            first = _first_row(diagonal, rows, columns, width, slope)
            for row in range(first, first + width, WIDTH):
                score, inserted, deleted, flags = _cells(
                    load(letters, row),
                    load(letters, size + columns - diagonal + row),
                    load(scores, older + row - 1),
                    load(scores, last + row),
                    load(scores, last + row - 1),
                    load(scores, inserting + row),
                    load(scores, was_deleting + row - 1),
                )
                store(scores, best + row, score)
                store(scores, inserting + row, inserted)
                store(scores, deleting + row, deleted)
                store(trace, diagonal * width + row - first, flags)
                if is_open:
                    numbers = add(load(_LANE_NUMBERS, 0), splat(row))
                    # Reaching the end of the draft earns a little, so that one late error does not clip the pass.
                    score = add(score, if_equal(numbers, splat(rows), splat(_END_BONUS), splat(0)))
                    score = if_above(numbers, splat(min(rows, diagonal - 1)), never, score)
                    top_rows = if_above(score, tops, numbers, top_rows)
                    top_diagonals, tops = (
                        if_above(score, tops, splat(diagonal), top_diagonals),
                        if_above(score, tops, score, tops),
                    )
            scores[unsigned(best + first - 1)] = scores[unsigned(deleting + first - 1)] = _NEVER
            if diagonal % _REBASE_EVERY == 0:
                top = _NEVER
                for cell in range(best + first, best + min(first + width, rows + 1)):
                    top = max(top, scores[cell])
                total += top
                for table in (best, last, deleting, inserting):
                    for cell in range(table + first - 1, table + first + width):
                        scores[cell] = max(scores[cell] - top, _NEVER) if scores[cell] > _NEVER else _NEVER
            best, last, older, deleting, was_deleting = older, best, last, was_deleting, deleting
        total += scores[last + rows]
        if is_open:
            store(scores, 0, tops)
            store(scores, WIDTH, top_rows)
            store(scores, 2 * WIDTH, top_diagonals)
            lane = 0
            for other in range(WIDTH):
                lane = other if scores[other] > scores[lane] else lane
            taken_rows = widen(scores[WIDTH + lane])
            taken_columns = scores[2 * WIDTH + lane] - taken_rows

    row, column, count, move, continuing = taken_rows, taken_columns, runs, -1, False
    while row or column:
        lane = row - _first_row(row + column, rows, columns, width, slope)
        code = trace[unsigned((row + column) * width + min(max(lane, 0), width - 1))]
        step = INSERT if not row else DELETE if not column else move if continuing else widen(code & _MOVE)
        if step != move:
            cigar[unsigned(count), MOVE], cigar[unsigned(count), LENGTH], count, move = step, 0, count + 1, step
        cigar[unsigned(count - 1), LENGTH] += 1
        row, column, continuing = row - (move != INSERT), column - (move != DELETE), code & 4 * move != 0
    for offset in range((count - runs) // 2):
        near, far = unsigned(runs + offset), unsigned(count - 1 - offset)
        for field in (MOVE, LENGTH):
            cigar[near, field], cigar[far, field] = cigar[far, field], cigar[near, field]
    return count, taken_rows, taken_columns, total
