"""Runs the pair-HMM over a stretch of a draft, in a band wide enough to sum over all ways of reading a repeat.

The recurrence is that of `forward_backward`, with tables of [length + 1, lanes]. Before each column there may also be
a burst, of bases at the background rate:

    U[j, i + 1] = A[j, i] starts + U[j, i] goes_on,    and U[j, i] (1 - goes_on) is added to A[j, i].

The band follows the straight line between the ends of a piece. It depends on no earlier alignment, and no insertion is
cut, so a draft of the wrong length gains nothing from having been the draft.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int64, UInt8

from gatejax.consensus.hmm.error_model import (
    AFTER_INSERTION,
    BURST_GOES_ON,
    BURST_STARTS,
    MAX_RUN,
    MOVES_PER_CONTEXT,
    OBSERVATIONS,
    Tables,
    context_at,
    contexts_of,
    strand_contexts,
)
from gatejax.consensus.hmm.pieces import Pieces
from gatejax.consensus.molecule import DELETE, END, INSERT, MATCH, START
from gatejax.dna.sequences import Bases, reverse_complement
from gatejax.kernels.compiled import compiled, inlined

# A matched base gains about a nat over the background. Taking that back changes no ratio, and keeps the far ends of a
# column within the range of a float.
_TILT = 0.4
_RESCALE_EVERY = 8
_NEGLIGIBLE = 1e-7  # Of a column's posterior. Edits are scored over the cells that hold more.
_TINY = 1e-300
# Bases by which a piece's length can differ from the template's, and still widen the band. In a wider one, a column
# would span more than a float can.
_MOST_DRIFT = 250
_LEAST_LLR = -600.0
_FIRST, _LAST, _NEW_START, _NEW_END = range(4)  # The columns of the places that `_splices` returns.


class Edits(NamedTuple):
    """Edits of any length to one template.

    Edit `k` puts `pool[source[k] : source[k] + added[k]]` in place of `removed[k]` bases from `position[k]` on.
    """

    position: Int64[np.ndarray, "edits"]
    removed: Int64[np.ndarray, "edits"]
    added: Int64[np.ndarray, "edits"]
    source: Int64[np.ndarray, "edits"]
    pool: Bases


class _Table(NamedTuple):
    """A forward or backward table.

    Row `j`, lane `k` stands for column `j` after `low[j] + k` observations, in units of `exp(log_scale[j])`.
    """

    weights: Float[np.ndarray, "length+1 lane"]
    log_scale: Float[np.ndarray, "length+1"]


@inlined
def _tilted_moves(tables: Tables, context: int, state: int) -> tuple[float, float, float]:
    """Returns the weights of a match, an insertion and a deletion from a state. Those that emit are tilted."""
    moves, at = tables.moves, MOVES_PER_CONTEXT * context + AFTER_INSERTION * state
    return moves[at + MATCH] * _TILT, moves[at + INSERT] * _TILT, np.float64(moves[at + DELETE])


@inlined
def _advance(
    weights: Float[np.ndarray, "cells"], seen: UInt8[np.ndarray, "cells"], tables: Tables, context: int
) -> None:
    """Takes one step of the recurrence, from `A[j]` to `A[j + 1]`, in place. The last cell only receives."""
    emissions, row = tables.emissions, 2 * context * OBSERVATIONS
    match, insert, delete = _tilted_moves(tables, context, MATCH)
    then_match, then_insert, then_delete = _tilted_moves(tables, context, INSERT)
    matched = inserted = burst = 0.0
    for cell in range(len(weights) - 1):
        emitted, direct = np.uint64(row + 2 * seen[cell]), weights[cell]
        entered, odds = direct + burst * (1 - BURST_GOES_ON), emissions[emitted + np.uint64(INSERT)]
        weights[cell] = matched + entered * delete + inserted * then_delete
        matched = (entered * match + inserted * then_match) * emissions[emitted]
        inserted = entered * (insert * odds) + inserted * (then_insert * odds)
        burst = direct * (BURST_STARTS * _TILT) + burst * (BURST_GOES_ON * _TILT)
    weights[-1] = matched


@inlined
def _retreat(
    weights: Float[np.ndarray, "cells"], seen: UInt8[np.ndarray, "cells"], tables: Tables, context: int
) -> None:
    """Takes one step of the backward recurrence, in place: the transpose of `_advance`."""
    emissions, row = tables.emissions, 2 * context * OBSERVATIONS
    match, insert, delete = _tilted_moves(tables, context, MATCH)
    then_match, then_insert, then_delete = _tilted_moves(tables, context, INSERT)
    further, inserted, burst = weights[-1], 0.0, 0.0
    for cell in range(len(weights) - 2, -1, -1):
        emitted, deleted = np.uint64(row + 2 * seen[cell]), weights[cell]
        matched, odds = further * emissions[emitted], emissions[emitted + np.uint64(INSERT)]
        entered = matched * match + deleted * delete + inserted * (insert * odds)
        weights[cell] = entered + burst * (BURST_STARTS * _TILT)
        inserted = matched * then_match + deleted * then_delete + inserted * (then_insert * odds)
        burst, further = entered * (1 - BURST_GOES_ON) + burst * (BURST_GOES_ON * _TILT), deleted
    weights[-1] = 0


@compiled
def _band(length: int, size: int) -> tuple[Int64[np.ndarray, "length+1"], int]:
    """Returns each column's first cell, and the number of lanes, for `size` observations over `length` columns."""
    reach = 12 + int(0.8 * np.sqrt(length)) + min(abs(size - length - length // 32), _MOST_DRIFT)
    lanes = min(2 * reach + 1, size + 1)
    return np.minimum(np.maximum(np.arange(length + 1) * size // length - reach, 0), size + 1 - lanes), lanes


@compiled
def _fill(
    seen: UInt8[np.ndarray, "size+1"], contexts: UInt8[np.ndarray, "length"], tables: Tables, backwards: bool
) -> _Table:
    """Returns the forward table of one piece, or its backward table."""
    length, size = len(contexts), len(seen) - 1
    low, lanes = _band(length, size)
    table = _Table(np.empty((length + 1, lanes)), np.empty(length + 1))
    weights, log_scale = np.zeros(size + 2), 0.0
    weights[size if backwards else 0] = 1
    for step in range(length + 1):
        column = length - step if backwards else step
        cells = weights[low[column] : low[column] + lanes + 1]
        if backwards and step:
            _retreat(cells, seen[low[column] :], tables, contexts[column])
        if step % _RESCALE_EVERY == 0:
            total = cells.sum() + _TINY
            cells *= 1 / total
            log_scale += np.log(total)
        table.log_scale[column] = log_scale
        for lane in range(lanes):
            table.weights[column, lane] = cells[lane]
        if not backwards and step < length:
            _advance(cells, seen[low[column] :], tables, contexts[column])
    return table


def log_likelihoods(template: Bases, pieces: Pieces, tables: Tables) -> Float[np.ndarray, "pieces"]:
    """Returns each piece's log-likelihood under the template, up to a constant of its own."""
    contexts, results = strand_contexts(template), []
    for (start, end), reverse in zip(pieces.bounds.tolist(), pieces.reverse.tolist(), strict=True):
        weights, log_scale = _fill(pieces.observations[start : end + 1], contexts[int(reverse)], tables, False)
        results.append(np.log(weights[-1, -1] + _TINY) + log_scale[-1])
    return np.array(results)


def strand_llrs(
    template: Bases, pieces: Pieces, tables: Tables, edits: Edits, hopeless: Float[np.ndarray, "edits"]
) -> Float[np.ndarray, "strand edits"]:
    """Returns each strand's log-likelihood ratio for each edit.

    Once both strands' ratios for an edit have fallen under `hopeless`, no more passes are scored for it.
    """
    mirrored = Edits(
        len(template) - edits.position - edits.removed,
        edits.removed,
        edits.added,
        len(edits.pool) - edits.source - edits.added,
        reverse_complement(edits.pool),
    )
    strands = [(template, edits), (reverse_complement(template), mirrored)]
    splices = [(contexts_of(bases), *_splices(bases, on_strand)) for bases, on_strand in strands]
    llrs = np.zeros((2, len(edits.position)))
    # The strands take turns, so that neither gives up on what only the other has.
    turns = np.where(pieces.reverse, np.cumsum(pieces.reverse), np.cumsum(~pieces.reverse))
    present = np.unique(pieces.reverse).astype(int)
    for index in np.argsort(turns, kind="stable"):
        (start, end), strand = pieces.bounds[index], int(pieces.reverse[index])
        live = np.flatnonzero(llrs[present].max(0) > hopeless)
        _add_llrs(pieces.observations[start : end + 1], *splices[strand], tables, live, llrs[strand])
    return llrs


@compiled
def _splices(template: Bases, edits: Edits) -> tuple[Int64[np.ndarray, "edits 4"], UInt8[np.ndarray, "contexts"]]:
    """Returns each edit as the HMM sees it, and the contexts of the new columns.

    In each row of (first, last, start, end), columns [first, last) give way to those of `contexts[start:end]`.
    """
    places = np.empty((len(edits.position), 4), np.int64)
    contexts, size = np.empty(edits.added.sum() + MAX_RUN * len(places), np.uint8), 0
    local = np.empty(edits.added.max() + 2 * MAX_RUN, np.uint8)
    for index, first in enumerate(edits.position):
        added, kept = edits.added[index], first + edits.removed[index]
        before, after = min(first, MAX_RUN), min(len(template) - kept, MAX_RUN)
        for at in range(-before, added + after):
            inside = edits.pool[edits.source[index] + at] if 0 <= at < added else 0
            local[before + at] = (
                template[first + at] if at < 0 else inside if at < added else template[kept + at - added]
            )
        while after and context_at(local, before + added + after - 1) == context_at(template, kept + after - 1):
            after -= 1
        places[index, _FIRST], places[index, _LAST], places[index, _NEW_START] = first, kept + after, size
        for at in range(added + after):
            contexts[size + at] = context_at(local, before + at)
        places[index, _NEW_END] = size = size + added + after
    return places, contexts


@compiled
def _add_llrs(
    seen: UInt8[np.ndarray, "size+1"],
    contexts: UInt8[np.ndarray, "length"],
    places: Int64[np.ndarray, "edits 4"],
    spliced: UInt8[np.ndarray, "contexts"],
    tables: Tables,
    live: Int64[np.ndarray, "live"],
    llrs: Float[np.ndarray, "edits"],
) -> None:
    """Adds one piece's log-likelihood ratio for each live edit to `llrs`, as `edit_scores` computes it."""
    size, (low, lanes) = len(seen) - 1, _band(len(contexts), len(seen) - 1)
    forward, backward = _fill(seen, contexts, tables, False), _fill(seen, contexts, tables, True)
    current = np.log(forward.weights[-1, -1] + _TINY) + forward.log_scale[-1]
    if abs(np.log(backward.weights[0, 0] + _TINY) + backward.log_scale[0] - current) > 0.01:
        return  # The piece fits so badly that its tables have underflowed.
    likely = np.empty((len(low), 2), np.int64)
    for column in range(len(low)):
        least = _NEGLIGIBLE * np.exp(current - forward.log_scale[column] - backward.log_scale[column])
        first, last = 0, lanes - 1
        while first < last and forward.weights[column, first] * backward.weights[column, first] < least:
            first += 1
        while first < last and forward.weights[column, last] * backward.weights[column, last] < least:
            last -= 1
        likely[column, START], likely[column, END] = first, last + 1
    weights = np.empty(size + 2)
    for index in live:
        first, last, start, end = (
            places[index, _FIRST],
            places[index, _LAST],
            places[index, _NEW_START],
            places[index, _NEW_END],
        )
        slack = abs(end - start - last + first) + 1
        lowest, highest = max(likely[first, START] - slack, 0), min(likely[first, END] + slack, lanes)
        origin, count = low[first] + lowest, highest - lowest
        room = min(count + end - start + 2, size + 2 - origin)
        for cell in range(room):
            weights[cell] = forward.weights[first, lowest + cell] if cell < count else 0.0
        for column in range(start, end):
            _advance(weights[:room], seen[origin:], tables, spliced[column])
        total, shift = 0.0, origin - low[last]
        for cell in range(max(-shift, 0), min(room, lanes - shift)):
            total += weights[cell] * backward.weights[last, cell + shift]
        scales = forward.log_scale[first] + backward.log_scale[last] - current
        llrs[index] += np.log(total) + scales if total > 0 else _LEAST_LLR
