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
from gatejax.kernels.compiled import compiled, inlined, widen
from gatejax.kernels.lanes import WIDTH, Lanes
from gatejax.kernels.score_lanes import add, if_above, if_equal, load, splat, store

SAME, DIFFERENT, OPEN, EXTEND = 2, -4, -3, -1  # A gap of k bases scores OPEN + k * EXTEND.
# A cell's trace holds its best last move, and whether an insertion, or a deletion, there continues one.
_MOVE, _MORE_INSERTED, _MORE_DELETED = 3, 4 * INSERT, 4 * DELETE
_NEVER = -20_000
_REBASE_EVERY = 512  # Diagonals. Scores are kept near 0, so that they fit 16 bits.
_TABLES = 6
_END_BONUS = 5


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
        np.empty(_TABLES * size, np.int16), np.empty(2 * size, np.uint8), np.empty((bases + 1) * width, np.uint8)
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
def fill(template: Bases, read: Bases, band: int, space: Space, moves: UInt8[np.ndarray, "room"]) -> int:
    """Aligns two sequences from end to end, writes the moves to `moves`, and returns their number.

    The alignment stays in a band of about `band` cells across, round the straight line between its ends. The cells of
    an anti-diagonal, where row + column is fixed, do not depend on each other, and are filled 16 at a time.
    """
    rows, columns, (scores, letters, trace) = len(template), len(read), space
    width, slope = -(-min(band, min(rows, columns) + 1) // WIDTH) * WIDTH, (rows << 24) // max(rows + columns, 1)
    # Tables go by row, from -1: the best scores of three diagonals, of deletions on two, and of insertions.
    size = rows + width + 2
    best, last, older, deleting, was_deleting, inserting = (
        1,
        size + 1,
        2 * size + 1,
        3 * size + 1,
        4 * size + 1,
        5 * size + 1,
    )
    scores[: _TABLES * size] = _NEVER
    scores[last] = 0
    # The template by row, and then the read backwards, as a diagonal meets it. What lies beyond them reaches no path.
    for row in range(rows):
        letters[row + 1] = template[row]
    for column in range(columns):
        letters[size + columns - 1 - column] = read[column]
    zero, never, opening, extending = splat(0), splat(_NEVER), splat(OPEN), splat(EXTEND)
    for diagonal in range(1, rows + columns + 1):
        first = _first_row(diagonal, rows, columns, width, slope)
        for row in range(first, first + width, WIDTH):
            template_bases, read_bases = load(letters, row), load(letters, size + columns - diagonal + row)
            gain = if_equal(
                template_bases,
                read_bases,
                splat(SAME),
                if_equal(template_bases, splat(UNKNOWN), zero, splat(DIFFERENT)),
            )
            matched = _larger(add(load(scores, older + row - 1), gain), never)
            from_left, from_above = add(load(scores, last + row), opening), add(load(scores, last + row - 1), opening)
            inserted, deleted = load(scores, inserting + row), load(scores, was_deleting + row - 1)
            flags = if_above(inserted, from_left, splat(_MORE_INSERTED), zero)
            flags = add(flags, if_above(deleted, from_above, splat(_MORE_DELETED), zero))
            inserted, deleted = (
                add(_larger(inserted, from_left), extending),
                add(_larger(deleted, from_above), extending),
            )
            score = _larger(matched, _larger(inserted, deleted))
            move = if_equal(score, matched, splat(MATCH), if_equal(score, inserted, splat(INSERT), splat(DELETE)))
            store(scores, best + row, score)
            store(scores, inserting + row, inserted)
            store(scores, deleting + row, deleted)
            store(trace, diagonal * width + row - first, add(flags, move))
        scores[best + first - 1] = scores[deleting + first - 1] = _NEVER
        if diagonal % _REBASE_EVERY == 0:
            top = scores[best + first : best + min(first + width, rows + 1)].max()
            for table in (best, last, deleting, inserting):
                for cell in range(table + first - 1, table + first + width):
                    scores[cell] = max(scores[cell] - top, _NEVER) if scores[cell] > _NEVER else _NEVER
        best, last, older, deleting, was_deleting = older, best, last, was_deleting, deleting

    row, column, count, move, continuing = rows, columns, 0, MATCH, False
    while row or column:
        lane = row - _first_row(row + column, rows, columns, width, slope)
        flags = trace[(row + column) * width + min(max(lane, 0), width - 1)]
        move = INSERT if not row else DELETE if not column else move if continuing else widen(flags & _MOVE)
        continuing = flags & (4 * move) != 0
        moves[count] = move
        row, column, count = row - (move != INSERT), column - (move != DELETE), count + 1
    for at in range(count // 2):
        moves[at], moves[count - 1 - at] = moves[count - 1 - at], moves[at]
    return count


@compiled
def best_end(template: Bases, read: Bases) -> tuple[int, int]:
    """Returns how many template bases and read bases the best alignment from the start of both takes.

    It has no band, so the sequences must be short.
    """
    best, deleting = OPEN + EXTEND * np.arange(len(read) + 1), np.full(len(read) + 1, _NEVER)
    best[0] = top = row_at = column_at = 0
    for row, base in enumerate(template):
        diagonal, inserting, row_top, different = best[0], _NEVER, _NEVER, 0 if base == UNKNOWN else DIFFERENT
        best[0] = score = OPEN + EXTEND * (row + 1)
        for column in range(1, len(read) + 1):
            inserting = max(inserting, score + OPEN) + EXTEND
            deleting[column] = max(deleting[column], best[column] + OPEN) + EXTEND
            score = max(diagonal + (SAME if base == read[column - 1] else different), inserting, deleting[column])
            diagonal, best[column], row_top = best[column], score, max(row_top, score)
        # Reaching the end of the draft earns a little, so that one late error does not clip the pass.
        if row_top + (_END_BONUS if row == len(template) - 1 else 0) > top:
            top, row_at, column_at = row_top, row + 1, widen(best[1:].argmax()) + 1
    return row_at, column_at
