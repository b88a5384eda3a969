"""Traces new paths through the pair-HMM's forward tables, and counts what paths do."""

import numpy as np
from jaxtyping import Int64, UInt8

from gatejax.consensus.hmm.error_model import Counts
from gatejax.consensus.hmm.forward_backward import (
    DELETE_A,
    DELETE_S,
    FACTORS,
    FIRST,
    MATCH_A,
    ROOM,
    ROW,
    SIZE,
    SLOTS,
    Band,
    Jobs,
    Weights,
    forward,
    jobs_of,
    own_band,
)
from gatejax.consensus.hmm.paths import Paths
from gatejax.consensus.molecule import DELETE, END, INSERT, MATCH, START
from gatejax.kernels.compiled import compiled, inlined, unsigned, widen
from gatejax.kernels.lanes import WIDTH

_BLOCK = 288  # Longer ranges are traced in blocks, and then again across each seam, where the blocks were pinned.
_SEAM = 12


def retrace(
    paths: Paths,
    contexts: UInt8[np.ndarray, "strand length"],
    weights: Weights,
    ranges: Int64[np.ndarray, "ranges 2"],
    seed: int = 0,
) -> Jobs:
    """Replaces the paths within disjoint ranges: by likely ones if `seed` is 0, else by samples of the posterior.

    Returns jobs that cover each pass's part of the ranges once.
    """
    blocks, seams = _blocks(ranges)
    jobs = jobs_of(paths, blocks)
    seed = _retrace(paths, contexts, weights, own_band(), jobs, seed)
    if len(seams):
        _retrace(paths, contexts, weights, own_band(), jobs_of(paths, seams), seed)
    return jobs


@compiled
def _blocks(
    ranges: Int64[np.ndarray, "ranges 2"],
) -> tuple[Int64[np.ndarray, "blocks 2"], Int64[np.ndarray, "seams 2"]]:
    """Cuts each range into equal blocks of at most `_BLOCK` bases. Also returns a range round each cut."""
    room = len(ranges) + (ranges[len(ranges) - 1, END] // _BLOCK if len(ranges) else 0)
    blocks, seams, count, cuts = np.empty((room, 2), np.int64), np.empty((room, 2), np.int64), 0, 0
    for part in range(len(ranges)):
        start, size = ranges[part, START], ranges[part, END] - ranges[part, START]
        pieces = (size + _BLOCK - 1) // _BLOCK
        for piece in range(pieces):
            blocks[count, START], blocks[count, END] = (
                start + size * piece // pieces,
                start + size * (piece + 1) // pieces,
            )
            seams[cuts, START], seams[cuts, END] = blocks[count, START] - _SEAM, blocks[count, START] + _SEAM
            count, cuts = count + 1, cuts + (piece > 0)
    return blocks[:count], seams[:cuts]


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
def _retrace(
    paths: Paths, contexts: UInt8[np.ndarray, "strand length"], weights: Weights, band: Band, jobs: Jobs, seed: int
) -> int:
    """Rewrites the path of each job by walking back through its forward tables, and returns the next seed."""
    factors, entered, sums = weights.factors, band.entered, band.other
    entry, deleted = paths.entry, paths.deleted
    for job in range(len(jobs)):
        if job % SLOTS == 0:
            forward(paths, contexts, weights, band, jobs[job : job + SLOTS])
        row, start, size = unsigned(jobs[job, ROW]), jobs[job, FIRST], jobs[job, SIZE]
        first, here, origin = entry[row, start], widen(entry[row, start + size]), job % SLOTS * ROOM
        for step in range(size - 1, -1, -1):
            context = widen(band.contexts[unsigned(origin + step)])
            lane, at = min(max(here - band.low[unsigned(origin + step)], 0), WIDTH - 1), FACTORS * context
            cell, emittable = (origin + step) * WIDTH + lane, min(lane, here - first)
            # A move's weight is `share * S` and a term in `A`. Of that, `share * (S - A)` comes of an insertion.
            share, is_deleted = factors[unsigned(at + DELETE_S)], True
            weight = entered[unsigned(cell)] * factors[unsigned(at + DELETE_A)] + sums[unsigned(cell)] * share
            if emittable > 0:
                matched = entered[unsigned(cell - 1)] * factors[unsigned(at + MATCH_A)] + sums[unsigned(cell - 1)]
                is_deleted, seed = choose_second(matched * band.pairs[unsigned(cell)], weight, seed)
                if not is_deleted:
                    weight, share, here, cell, emittable = matched, np.float32(1), here - 1, cell - 1, emittable - 1
            while emittable > 0:
                inserted = share * (sums[unsigned(cell)] - entered[unsigned(cell)])
                is_inserted, seed = choose_second(weight - inserted, inserted, seed)
                if not is_inserted:
                    break
                here, cell, emittable = here - 1, cell - 1, emittable - 1
                weight, share = sums[unsigned(cell)], np.float32(1)
            deleted[row, unsigned(start + step)], entry[row, unsigned(start + step)] = (
                is_deleted,
                here if step else first,
            )
    return seed


@compiled
def count_paths(paths: Paths, contexts: UInt8[np.ndarray, "strand length"], jobs: Jobs, counts: Counts) -> None:
    """Adds the moves and observations of the jobs' paths to `counts`."""
    observations, entry, (moves, emissions) = paths.observations, paths.entry, counts
    for job in range(len(jobs)):
        row, start = unsigned(jobs[job, ROW]), jobs[job, FIRST]
        for column in range(start, start + jobs[job, SIZE]):
            context, state = contexts[unsigned(paths.reverse[row]), unsigned(column)], MATCH
            is_deleted = widen(paths.deleted[row, unsigned(column)])
            closing = entry[row, unsigned(column + 1)] - 1 + is_deleted
            for index in range(entry[row, unsigned(column)], closing):
                moves[context, unsigned(state), INSERT] += 1
                emissions[context, INSERT, observations[unsigned(index)]] += 1
                state = INSERT
            moves[context, unsigned(state), unsigned(DELETE * is_deleted)] += 1
            emissions[context, MATCH, observations[unsigned(closing)]] += 1 - is_deleted
