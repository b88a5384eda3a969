"""Holds a ZMW's passes, and their paths through the pair-HMM, in the flat arrays that the kernels work on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int32, Int64, UInt8

from gatejax.consensus.hmm.error_model import PER_BASE, observed
from gatejax.consensus.molecule import DELETE, END, INSERT, LENGTH, MATCH, MOVE, START, Pass, Subread, joined_stretches
from gatejax.dna.sequences import UNKNOWN, Bases
from gatejax.kernels.compiled import compiled, unsigned, widen

MAX_PASSES = 60
MAX_INSERTION = 6  # Longer ones are bursts, and would leave the band.
_PADDED = 32  # The band reads this far past the ends of the observations.
_ZEROS = np.zeros(_PADDED, np.uint8)
_PADDING = Subread(_ZEROS, _ZEROS, _ZEROS), 0, _PADDED
_NO_CIGAR = np.empty((0, 2), np.int32)
_CUT_BIN, _NEAR_BINS, _NOWHERE = 32, np.array([-2, 2]), np.empty((0, 2), np.int64)


class Paths(NamedTuple):
    """A draft, its passes, and each pass's alignment to it as a path through the pair-HMM.

    Each pass is held in its direction of reading: column `j` of a reverse pass is draft base `length - 1 - j`.

    In column `j` a pass emits `observations[entry[j] : entry[j + 1]]`. The last of these matches the template
    base, unless that is `deleted`; the others are insertions before it. Only columns within `span` mean anything.
    """

    draft: Bases
    observations: UInt8[np.ndarray, "emitted"]
    pw: UInt8[np.ndarray, "emitted"]
    ip: UInt8[np.ndarray, "emitted"]
    entry: Int32[np.ndarray, "passes length+1"]
    deleted: UInt8[np.ndarray, "passes length+1"]
    span: Int64[np.ndarray, "passes 2"]
    reverse: Bool[np.ndarray, "passes"]


def best_passes(passes: Sequence[Pass], limit: int = MAX_PASSES) -> list[Pass]:
    """Returns the `limit` longest and cleanest passes, in an order that does not depend on the order given."""

    def rank(pass_: Pass) -> tuple[int, bool, int, bytes, bytes]:
        subread = pass_.subread
        return 2 * pass_.gaps - pass_.span, pass_.reverse, pass_.start, subread.bases.tobytes(), subread.pw.tobytes()

    return sorted(passes, key=rank)[:limit]


def lay_out(draft: Bases, passes: Sequence[Pass]) -> tuple[Paths, Int64[np.ndarray, "ranges 2"]]:
    """Turns the passes into paths along the draft. Also returns the ranges in which the draft seems to lack a stretch.

    Insertions are cut to `MAX_INSERTION` bases. If most passes had one cut in the same place, the draft must lack it.
    Unknown draft bases are filled in from the passes.
    """
    aligned = [(pass_.subread, pass_.offset, pass_.offset + pass_.size) for pass_ in passes]
    joined = joined_stretches([_PADDING, *aligned, _PADDING])
    bases, pw, ip = joined.bases, joined.pw, joined.ip
    entry = np.zeros((len(passes), len(draft) + 1), np.int32)
    span = np.array([(pass_.start, pass_.start + pass_.span) for pass_ in passes], np.int64).reshape(-1, 2)
    reverse = np.array([pass_.reverse for pass_ in passes], bool)
    paths = Paths(draft.copy(), observed(bases, pw, ip), pw, ip, entry, np.zeros(entry.shape, np.uint8), span, reverse)
    cigars = np.concatenate([_NO_CIGAR, *(pass_.cigar for pass_ in passes)], dtype=np.int32)
    cuts = _follow(paths, cigars, np.array([len(pass_.cigar) for pass_ in passes], np.int64))
    if draft.max(initial=0) == UNKNOWN:
        _fill_unknown(paths)
    bins = np.flatnonzero(cuts > max(1, len(passes) / 2))
    return paths, ((bins[:, None] + _NEAR_BINS) * _CUT_BIN).clip(0, len(draft)) if len(bins) else _NOWHERE


@compiled
def _follow(
    paths: Paths, cigars: Int32[np.ndarray, "runs 2"], runs: Int64[np.ndarray, "passes"]
) -> Int64[np.ndarray, "bins"]:
    """Writes each pass's CIGAR, of so many `runs`, as its path. Returns how many passes were cut near each bin.

    What is cut from an insertion is removed from the observations and the kinetics, in place.
    """
    observations, pw, ip, length = paths.observations, paths.pw, paths.ip, len(paths.draft)
    cuts, last_cut = np.zeros(length // _CUT_BIN + 2, np.int64), np.zeros(length // _CUT_BIN + 2, np.int64)
    first_run, source = 0, _PADDED
    for row in range(len(runs)):
        entry, deleted, column = paths.entry[row], paths.deleted[row], paths.span[row, START]
        # Each pass starts where it was put, so that only one with a burst has to be moved.
        entry[column], target, inserted = source, source, 0
        for run in range(first_run, first_run + runs[row]):
            move, count = cigars[unsigned(run), MOVE], widen(cigars[unsigned(run), LENGTH])
            kept = 0 if move == DELETE else count if move == MATCH else min(count, MAX_INSERTION - inserted)
            for at in range(kept if target < source else 0):
                to, of = unsigned(target + at), unsigned(source + at)
                observations[to], pw[to], ip[to] = observations[of], pw[of], ip[of]
            if move == INSERT and kept < count:
                place = (length - column if paths.reverse[row] else column) // _CUT_BIN
                for near in range(place, place + 2):
                    cuts[near], last_cut[near] = cuts[near] + (last_cut[near] <= row), row + 1
            step = widen(move == MATCH)
            for at in range(0 if move == INSERT else count):
                deleted[unsigned(column + at)], entry[unsigned(column + at + 1)] = 1 - step, target + step * (at + 1)
            inserted = inserted + kept if move == INSERT else 0
            column, source, target = column + count * (move != INSERT), source + count * (move != DELETE), target + kept
        first_run += runs[row]
    return cuts


def _fill_unknown(paths: Paths) -> None:
    """Replaces each unknown base of the draft with the one that most passes show there."""
    positions, length = np.flatnonzero(paths.draft == UNKNOWN), len(paths.draft)
    counts = np.zeros((len(positions), 4), np.int64)
    for row, reverse in enumerate(paths.reverse):
        columns, (start, end) = length - 1 - positions if reverse else positions, paths.span[row]
        shown = np.flatnonzero((start <= columns) & (columns < end) & (paths.deleted[row, columns] == 0))
        bases = paths.observations[paths.entry[row, columns[shown] + 1] - 1] // PER_BASE
        counts[shown, 3 - bases if reverse else bases] += 1
    paths.draft[positions] = counts.argmax(1)


def draft_spans(paths: Paths) -> Int64[np.ndarray, "passes 2"]:
    """Returns where each pass starts and ends on the draft."""
    return np.where(paths.reverse[:, None], len(paths.draft) - paths.span[:, ::-1], paths.span)


def coverage_of(paths: Paths) -> Int64[np.ndarray, "length"]:
    """Returns how many passes span each base of the draft."""
    return _coverage(paths.span, paths.reverse, len(paths.draft))


@compiled
def _coverage(
    span: Int64[np.ndarray, "passes 2"], reverse: Bool[np.ndarray, "passes"], length: int
) -> Int64[np.ndarray, "length"]:
    coverage = np.zeros(length + 1, np.int64)
    for row in range(len(span)):
        coverage[length - span[row, END] if reverse[row] else span[row, START]] += 1
        coverage[length - span[row, START] if reverse[row] else span[row, END]] -= 1
    depth = 0
    for position in range(length):
        coverage[position] = depth = depth + coverage[position]
    return coverage[:length]
